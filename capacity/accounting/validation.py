"""The API server's own checks of a pod's resources, which come after defaulting."""

from collections.abc import Iterator

from capacity.accounting.footprint import spec_total, supports_pod_level
from capacity.accounting.pods import Container, Requirements, Shape
from capacity.accounting.resources import CPU, EPHEMERAL_STORAGE, MEMORY, is_extended, is_hugepages
from capacity.accounting.spelling import spell_milli


def resource_errors(shape: Shape) -> list[str]:
    errors = [f"container {each.name} {problem}" for each in shape.containers for problem in _problems(each)]
    if not any(each.role == "app" for each in shape.containers):
        errors.append("the pod has no containers")
    if shape.pod_level:
        problems = (*_problems(shape.pod_level), *_pod_level_problems(shape, shape.pod_level))
        errors += [f"the pod {problem}" for problem in problems]
    return errors


def _problems(part: Container | Requirements) -> Iterator[str]:
    stated = part.limits | part.requests
    for name, amount in stated.items():
        limit = part.limits.get(name)
        if "/" not in name and name not in (CPU, MEMORY, EPHEMERAL_STORAGE) and not is_hugepages(name):
            yield f"names {name}, which is not a container resource"
        elif min(amount, limit or 0) < 0:
            yield f"has a negative amount of {name}"
        elif is_extended(name) and amount % 1000:
            yield f"asks for a fraction of {name}"
        elif (is_extended(name) or is_hugepages(name)) and limit != amount:
            yield f"must have a {name} limit equal to its request"
        elif limit is not None and amount > limit:
            yield f"requests {spell_milli(name, amount)} {name}, above its limit {spell_milli(name, limit)}"
    if any(map(is_hugepages, stated)) and CPU not in stated and MEMORY not in stated:
        yield "asks for huge pages without cpu or memory"


def _pod_level_problems(shape: Shape, pod_level: Requirements) -> Iterator[str]:
    for name in pod_level.limits | pod_level.requests:
        if not supports_pod_level(name):
            yield f"sets {name}, which only a container may"
    for name, needed in spec_total(shape.containers, "requests").items():
        if pod_level.requests.get(name, needed) < needed:
            yield f"requests less {name} than its containers' {spell_milli(name, needed)}"
    for container in shape.containers:
        for name, limit in container.limits.items():
            if container.role == "app" and pod_level.limits.get(name, limit) < limit:
                yield f"has a lower {name} limit than its container {container.name}"
