"""Which values count while a pod is being resized in place (KEP-1287).

S is the spec, R the status's `resources` and A its `allocatedResources`.

    1.27-1.31  app containers               request max(S, A)     limit S
    1.32       app containers               request max(S, R)     limit max(S, R)
    1.33-1.36  app containers and sidecars  request max(S, R, A)  limit max(S, R)
    1.37       the largest of three pod totals: all S, all A and all R

An Infeasible resize will never happen, so S is left out for the whole pod.
"""

from typing import Literal

from capacity.accounting.pods import Container, Requirements, Shape
from capacity.accounting.resources import Milli, largest

Side = Literal["requests", "limits"]

PER_POD_TOTALS_FROM = 37


def counted(container: Container, side: Side, *, infeasible: bool, minor: int) -> Milli:
    """Returns the requests or limits that count for one container, up to Kubernetes 1.36."""
    spec: Milli = getattr(container, side)
    if minor < 27 or container.role == "init" or (container.role == "sidecar" and minor < 33):
        return spec
    if minor >= 32:
        allocated = container.allocated if minor >= 33 else None
        return _with_status(spec, container.actual, allocated, side, infeasible)
    if side == "limits" or container.allocated is None:
        return spec
    return container.allocated if infeasible else largest([spec, container.allocated])


def counted_pod_level(shape: Shape, side: Side, minor: int) -> Milli:
    """Returns the pod-level requests or limits that count. They can be resized from 1.35."""
    spec: Milli = getattr(shape.pod_level, side) if shape.pod_level else {}
    if minor < 35:
        return spec
    values = _with_status(spec, shape.pod_actual, shape.pod_allocated, side, shape.resize == "Infeasible")
    return {name: values.get(name, 0) for name in spec}


def views(shape: Shape, side: Side, minor: int) -> list[list[Milli]]:
    """Returns each way of reading the containers' values, in container order. The largest total counts."""
    infeasible = shape.resize == "Infeasible"
    if not infeasible and all(each.actual is None and each.allocated is None for each in shape.containers):
        return [[getattr(each, side) for each in shape.containers]]
    if minor < PER_POD_TOTALS_FROM:
        return [[counted(each, side, infeasible=infeasible, minor=minor) for each in shape.containers]]
    spec: list[Milli] = [{} if infeasible else getattr(each, side) for each in shape.containers]
    allocated = [
        each.allocated if side == "requests" and each.allocated is not None else fallback
        for each, fallback in zip(shape.containers, spec, strict=True)
    ]
    actual = [
        getattr(each.actual, side) if each.actual else fallback
        for each, fallback in zip(shape.containers, allocated, strict=True)
    ]
    return [spec, allocated, actual]


def _with_status(
    spec: Milli, actual: Requirements | None, allocated: Milli | None, side: Side, infeasible: bool
) -> Milli:
    if actual is None:
        return spec
    values: list[Milli] = [getattr(actual, side)]
    if side == "requests" and allocated:
        values.append(allocated)
    return largest(values if infeasible else [spec, *values])
