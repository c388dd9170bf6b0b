"""The history of namespaces and quotas at evenly spaced times. The database selects the rows needed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeVar, cast

from django.db.models import F, Q
from django.db.models.lookups import GreaterThan

from capacity.accounting.objects import Quota
from capacity.accounting.quota import quota_used
from capacity.accounting.tally import Tally
from capacity.history import stored
from capacity.history.models import ObjectSpan, TrendPoint
from capacity.history.read import ClusterView
from capacity.inventory.reports.quotas import QuotaKey
from capacity.reporting.scope import ScopedView

T = TypeVar("T")

HOUR = 3600
DAY = 24 * HOUR
_STEPS = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)
_MOST_POINTS = 200


class QuotaSeries(NamedTuple):
    """One quota key at each time, in thousandths. None means unknown, or that it did not exist yet."""

    used: list[int | None]
    hard: list[int | None]


def instants_of(view: ClusterView, days: int, step: int | None = None) -> range:
    """Returns evenly spaced times that end at the view's, within the history that the viewer may see."""
    seconds = min(days * DAY, view.at - (view.cluster.first_snapshot or view.at))
    if view.namespaces is not None and len(view.namespaces) == 1:
        seconds = min(seconds, view.at - visible_from(view, *view.namespaces))
    step = step or next((each for each in _STEPS if seconds <= each * _MOST_POINTS), DAY)
    return range(view.at - seconds // step * step, view.at + 1, step)


def visible_from(view: ClusterView, namespace: str) -> int:
    """Returns when the viewer's access to a namespace began. A team sees nothing from before then."""
    if view.namespaces is None or not isinstance(view, ScopedView):
        return 0
    since = view.visible_since(namespace)
    return view.at if since is None else since


def tallies_at(view: ClusterView, names: Collection[str], instants: range) -> dict[str, list[Tally | None]]:
    """Returns tallies by visible namespace, with None before its first pod. The empty name is the cluster."""
    shown = [name for name in names if (view.shows(name) if name else view.namespaces is None)]
    points = TrendPoint.objects.filter(cluster=view.cluster, namespace__in=shown)
    opening = points.filter(hour__lte=instants[0] - HOUR).last_ids("namespace")
    recent = points.filter(hour__gt=instants[0] - HOUR, at__lte=view.at)
    by_step = recent.annotate(step=(view.at - F("at")) / instants.step).last_ids("namespace", "step")
    changes = defaultdict(list)
    for ids in (opening, by_step):
        latest = TrendPoint.objects.filter(id__in=ids)
        for name, at, data in latest.order_by("hour").values_list("namespace", "at", "data"):
            changes[name].append((at, stored.decode_tally(data)))
    return {
        name: _clipped(_in_force(changes[name], instants), instants, visible_from(view, name))
        for name in shown
    }


def _clipped(values: list[T | None], instants: range, since: int) -> list[T | None]:
    return [value if instant >= since else None for value, instant in zip(values, instants, strict=True)]


def _in_force(changes: list[tuple[int, Tally]], instants: range) -> list[Tally | None]:
    tallies, current, index = [], None, 0
    for instant in instants:
        while index < len(changes) and changes[index][0] <= instant:
            current, index = changes[index][1], index + 1
        tallies.append(current)
    return tallies


def quota_series(view: ClusterView, entries: Sequence[QuotaKey], instants: range) -> list[QuotaSeries]:
    """Returns each key's history. Usage is counted from pods if possible, else it is `status.used`."""
    counted = [entry for entry in entries if entry.is_counted_from_pods]
    tallies = tallies_at(view, {name for entry in counted for name in entry.namespaces}, instants)
    versions = _versions(view, {entry.quota.name for entry in entries}, instants)
    starts = {name: visible_from(view, name) for name in {n for entry in entries for n in entry.namespaces}}
    result = []
    for entry in entries:
        quotas = versions[entry.quota.namespace, entry.quota.name]
        if entry.is_counted_from_pods and all(map(view.shows, entry.namespaces)):
            members = [tallies[name] for name in entry.namespaces]
            used = [_used(entry, (each[n] for each in members)) for n in range(len(instants))]
        elif entry.best_used is None:  # it is shared with namespaces that are out of scope
            used = [None] * len(instants)
        else:
            used = [quota.reported_used.get(entry.key) if quota else None for quota in quotas]
        hard = [quota.hard.get(entry.key) if quota else None for quota in quotas]
        since = max((starts[name] for name in entry.namespaces), default=0)
        used, hard = (_clipped(each, instants, since) for each in (used, hard))
        result.append(QuotaSeries([*used[:-1], entry.best_used], [*hard[:-1], entry.hard]))
    return result


def _used(entry: QuotaKey, tallies: Iterable[Tally | None]) -> int | None:
    amounts = [quota_used(entry.quota, tally.charges, None)[entry.key] or 0 for tally in tallies if tally]
    return sum(amounts) if amounts else None


def _versions(
    view: ClusterView, names: set[str], instants: range
) -> dict[tuple[str, str], list[Quota | None]]:
    """Returns each quota at each time. A busy quota has a span per snapshot, so only those are read."""
    covers_one = Q(GreaterThan(*((view.at - F(edge)) / instants.step for edge in ("start", "end"))))
    spans = ObjectSpan.objects.filter(
        Q(end=None) | Q(end__gt=view.at) | Q(covers_one, end__gt=instants[0]),
        Q() if view.namespaces is None else Q(namespace__in=["", *view.namespaces]),
        cluster=view.cluster,
        kind__in=("ResourceQuota", "ClusterResourceQuota"),
        name__in=names,
        start__lte=view.at,
    )
    versions: dict[tuple[str, str], list[Quota | None]] = defaultdict(lambda: [None] * len(instants))
    for kind, start, end, data in spans.values_list("kind", "start", "end", "data"):
        quota = cast(Quota, stored.decode_object(kind, data))
        for index, instant in enumerate(instants):
            if start <= instant and (end is None or instant < end):
                versions[quota.namespace, quota.name][index] = quota
    return versions
