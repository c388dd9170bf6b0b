"""A pod's effective requests and limits, with the reason for each.

For every resource name on its own, and separately for requests and limits:

    running   = app containers + sidecars
    init peak = the largest of (an ordinary init container + the sidecars listed before it)
    base      = max(running, init peak)
    effective = the pod-level value if there is one, else base; plus overhead

Overhead is added to a limit only where there is one. This is `PodRequests` and `PodLimits` of
k8s.io/component-helpers (KEP-753, KEP-688, KEP-2837).

The scheduler and the quota controller have shared that code since 1.27 (kubernetes#115367). Before, the
scheduler rounded each container up to a byte, and quota added overhead to every limit.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from capacity.accounting import resize
from capacity.accounting.pods import Container, Shape, Value
from capacity.accounting.qos import qos_class
from capacity.accounting.quantity import ceil_div
from capacity.accounting.resources import (
    CPU,
    MEMORY,
    Milli,
    Units,
    difference,
    is_hugepages,
    largest,
    to_units,
    total,
)
from capacity.accounting.versions import BASELINE_MINOR, LAST_PATCH

SHARED_RULES_FROM = 27
# The releases that brought a fix, as minor and patch. Every later minor version has it too.
_NODES_COUNT_INIT_FROM = {16: 10, 17: 6, 18: 3}  # kubernetes#89222
_QUOTA_COUNTS_OVERHEAD_FROM = {18: 17, 19: 9, 20: 5}  # kubernetes#99600


class Breakdown(Value, frozen=True):
    """Parts that add up to the effective value exactly."""

    containers: Units = {}
    sidecars: Units = {}
    init_surplus: Units = {}
    pod_level: Units = {}
    overhead: Units = {}


class Footprint(Value, frozen=True):
    qos: str
    requests: Units = {}
    limits: Units = {}
    breakdown: Breakdown = Breakdown()
    limit_breakdown: Breakdown = Breakdown()
    # What quota charges, which is never rounded.
    exact_requests: Milli = {}
    exact_limits: Milli = {}
    # For each resource with an init surplus, the init container that causes it.
    request_causes: dict[str, str] = {}
    limit_causes: dict[str, str] = {}
    # Resources for which some running container has no limit: their limits count for quota but cap nothing.
    unbounded: tuple[str, ...] = ()


class _Stages(NamedTuple):
    """Running totals: each includes the one before."""

    apps: Milli
    running: Milli
    base: Milli
    causes: dict[str, str]


class _Effective(NamedTuple):
    exact: Milli
    rounded: Units
    breakdown: Breakdown
    causes: dict[str, str]


def footprint(shape: Shape, minor: int = BASELINE_MINOR, patch: int = LAST_PATCH) -> Footprint:
    if minor >= SHARED_RULES_FROM:
        return _shared_footprint(shape, minor)
    scheduled = _in_whole_bytes(shape)
    if not _has_fix(_NODES_COUNT_INIT_FROM, minor, patch):
        apps = tuple(each for each in scheduled.containers if each.role != "init")
        scheduled = replace(scheduled, containers=apps)
    overhead = shape.overhead if _has_fix(_QUOTA_COUNTS_OVERHEAD_FROM, minor, patch) else {}
    charged = _shared_footprint(replace(shape, overhead={}), minor)
    return replace(
        _shared_footprint(scheduled, minor),
        qos=charged.qos,
        exact_requests=total([charged.exact_requests, overhead]),
        exact_limits=total([charged.exact_limits, overhead]),
    )


def _has_fix(releases: dict[int, int], minor: int, patch: int) -> bool:
    return minor >= min(releases) and patch >= releases.get(minor, 0)


def _in_whole_bytes(shape: Shape) -> Shape:
    def rounded(amounts: Milli) -> Milli:
        return {
            name: value if name == CPU else 1000 * ceil_div(value, 1000) for name, value in amounts.items()
        }

    containers = tuple(
        replace(each, requests=rounded(each.requests), limits=rounded(each.limits))
        for each in shape.containers
    )
    return replace(shape, containers=containers, overhead=rounded(shape.overhead))


def _shared_footprint(shape: Shape, minor: int) -> Footprint:
    requests, limits = _effective(shape, "requests", minor), _effective(shape, "limits", minor)
    return Footprint(
        qos=qos_class(shape, minor),
        requests=requests.rounded,
        limits=limits.rounded,
        breakdown=requests.breakdown,
        limit_breakdown=limits.breakdown,
        exact_requests=requests.exact,
        exact_limits=limits.exact,
        request_causes=requests.causes,
        limit_causes=limits.causes,
        unbounded=tuple(name for name in (CPU, MEMORY) if not _is_bounded(shape, name)),
    )


def spec_total(containers: Sequence[Container], side: resize.Side) -> Milli:
    """Returns `base` (see the module's formula) from the spec alone, ignoring any resize status."""
    return _stages(containers, [getattr(container, side) for container in containers]).base


def supports_pod_level(name: str, minor: int = BASELINE_MINOR) -> bool:
    return name in (CPU, MEMORY) or (minor >= 33 and is_hugepages(name))


def _effective(shape: Shape, side: resize.Side, minor: int) -> _Effective:
    stages = _largest_view([_stages(shape.containers, view) for view in resize.views(shape, side, minor)])
    effective = chosen = stages.base
    if shape.pod_level:
        pod_level = resize.counted_pod_level(shape, side, minor)
        effective = chosen = stages.base | {
            name: value for name, value in pod_level.items() if supports_pod_level(name, minor)
        }
    if shape.overhead:
        overhead = {
            name: value for name, value in shape.overhead.items() if side == "requests" or chosen.get(name)
        }
        effective = total([chosen, overhead])
    # Rounding the running totals, not the parts, keeps the parts adding up to the rounded whole.
    exact, rounded = stages.apps, to_units(stages.apps)
    parts = [rounded]
    for step in (stages.running, stages.base, chosen, effective):
        if step == exact:
            parts.append({})
        else:
            before, exact, rounded = rounded, step, to_units(step)
            parts.append(difference(rounded, before))
    effective = {name: value for name, value in effective.items() if value}
    return _Effective(effective, rounded, Breakdown(*parts), stages.causes)


def _stages(containers: Sequence[Container], values: Sequence[Milli]) -> _Stages:
    apps: Milli = {}
    sidecars: Milli = {}
    peaks: dict[str, tuple[int, str]] = {}
    for container, value in zip(containers, values, strict=True):
        if container.role == "init":
            for name, amount in (total([sidecars, value]) if sidecars else value).items():
                if name not in peaks or amount > peaks[name][0]:
                    peaks[name] = (amount, container.name)
        else:
            sums = apps if container.role == "app" else sidecars
            for name, amount in value.items():
                sums[name] = sums.get(name, 0) + amount
    running = total([apps, sidecars]) if sidecars else apps
    if not peaks:
        return _Stages(apps, running, running, {})
    base = largest([running, {name: amount for name, (amount, _) in peaks.items()}])
    causes = {name: cause for name, (amount, cause) in peaks.items() if amount > running.get(name, 0)}
    return _Stages(apps, running, base, causes)


def _largest_view(views: list[_Stages]) -> _Stages:
    """Returns, for each resource, the stages of the view with the largest `base`."""
    if len(views) == 1:
        return views[0]
    result = _Stages({}, {}, {}, {})
    for name, amount in largest(view.base for view in views).items():
        view = next(view for view in views if view.base.get(name) == amount)
        result.apps[name] = view.apps.get(name, 0)
        result.running[name] = view.running.get(name, 0)
        result.base[name] = amount
        if name in view.causes:
            result.causes[name] = view.causes[name]
    return result


def _is_bounded(shape: Shape, name: str) -> bool:
    if shape.pod_level and shape.pod_level.limits.get(name):
        return True
    return all(container.limits.get(name) for container in shape.containers if container.role != "init")
