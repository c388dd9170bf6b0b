"""The values that the API server fills in when a pod is created, before admission."""

from msgspec.structs import replace

from capacity.accounting.footprint import spec_total, supports_pod_level
from capacity.accounting.pods import Container, Requirements, Shape
from capacity.accounting.resources import CPU, MEMORY


def with_defaults(shape: Shape) -> Shape:
    """Fills in missing requests from limits. A pod that the API server has stored comes back equal."""
    containers = tuple(map(_with_requests, shape.containers))
    pod_level = shape.pod_level
    if pod_level and pod_level.limits:
        from_limits = {name: value for name, value in pod_level.limits.items() if supports_pod_level(name)}
        base = spec_total(containers, "requests")
        from_containers = {name: base[name] for name in (CPU, MEMORY) if name in base}
        pod_level = Requirements(from_limits | from_containers | pod_level.requests, pod_level.limits)
    return replace(shape, containers=containers, pod_level=pod_level)


def _with_requests(container: Container) -> Container:
    if container.limits.keys() <= container.requests.keys():
        return container
    return replace(container, requests=container.limits | container.requests)
