"""Works out how much of a period was observed, and how completely."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from django.conf import settings
from msgspec import Struct

from accounts.viewer import Viewer
from capacity.accounting.periods import Period
from capacity.history import models
from capacity.history.backfill.coverage import NOT_BACKFILLED
from capacity.history.record.coverage import OUTAGE_INTERVALS, is_sparse


class Outage(Struct, frozen=True):
    """A period in which snapshots were due but not taken. Pods that lived wholly inside it are not billed."""

    start: int
    end: int
    cause: str = ""


class Coverage(Struct, frozen=True):
    """A period's seconds by how they were observed. The four counts add up to its elapsed part."""

    cluster: str
    replayed: int  # every change to a pod was seen
    sampled: int  # a pod that lived wholly between two snapshots may be missing
    missed: int  # outages, and the time before the first snapshot and after the last
    outages: tuple[Outage, ...] = ()  # between snapshots
    since: int | None = None  # the first snapshot; nothing before it is billed
    until: int | None = None  # the last; nothing after it is billed
    sparse: int = 0  # the part of `sampled` whose snapshots were hours or more apart
    sparse_snapshots: int = 0  # how many snapshots that part rests on
    backfilled: int = 0  # rebuilt from kube-state-metrics
    unknowns: tuple[str, ...] = ()  # what the backfill could not tell
    unfilled: tuple[Outage, ...] = ()  # between backfilled time and the snapshots; nothing is billed for it

    @property
    def backfill_notice(self) -> str:
        return backfill_notice(self.cluster, self.backfilled)


def backfill_notice(cluster: str, seconds: int) -> str:
    return f"Cluster {cluster!r}: {seconds / 3600:,.2f} hours are backfilled from Prometheus."


def coverages_of(
    viewer: Viewer, clusters: Sequence[models.Cluster], period: Period, until: Mapping[int, int], now: int
) -> list[Coverage]:
    """Reads all the clusters in one query. `until` has the last instant that is counted, by cluster id."""
    by_id = {each.pk: each for each in clusters}

    def of(pk: int, periods: Iterable[models.CoveragePeriod]) -> Coverage:
        return _coverage(by_id[pk], periods, period, until.get(pk), now, with_causes=viewer.sees_cluster(pk))

    rows = models.CoveragePeriod.objects.filter(cluster__in=by_id, end__gt=period.start, start__lt=period.end)
    ordered = rows.order_by("cluster_id", "end").iterator()
    found = {pk: of(pk, periods) for pk, periods in groupby(ordered, lambda each: each.cluster_id)}
    return [found.get(pk) or of(pk, ()) for pk in by_id]


def _coverage(
    cluster: models.Cluster,
    periods: Iterable[models.CoveragePeriod],
    period: Period,
    until: int | None,
    now: int,
    *,
    with_causes: bool,
) -> Coverage:
    seconds: Counter[str] = Counter()
    outages: list[Outage] = []
    unfilled: list[Outage] = []
    unknowns: dict[str, None] = {}
    sparse = inner_snapshots = 0
    edges: set[int] = set()
    for each in periods:
        # A snapshot may have arrived since the cluster was read.
        part = period.within(each.start, min(each.end, until or each.start))
        seconds[each.coverage] += part.seconds
        unknowns |= dict.fromkeys(each.unknowns if each.unknowns and part.seconds else ())
        if each.cause == NOT_BACKFILLED and part.seconds:
            unfilled.append(Outage(part.start, part.end))
        elif each.coverage == models.CoveragePeriod.Coverage.MISSED and part.seconds:
            outages.append(Outage(part.start, part.end, each.cause if with_causes else ""))
        if is_sparse(each) and part.seconds:
            sparse += part.seconds
            edges |= {each.start, each.end}
            # Only earlier releases joined sparse steps in one row. Their snapshots count as evenly spaced.
            inner_snapshots += max(0, each.snapshots - 1) * part.seconds // (each.end - each.start)
    replayed, sampled = (
        seconds[models.CoveragePeriod.Coverage.REPLAYED],
        seconds[models.CoveragePeriod.Coverage.SAMPLED],
    )
    backfilled = seconds[models.CoveragePeriod.Coverage.BACKFILLED]
    passed = period.within(period.start, _passed_until(cluster, now)).seconds
    # The time between a cut-off and the last snapshot is not counted, but it was not missed either.
    passed -= period.within(until or 0, cluster.last_snapshot or 0).seconds if until else 0
    return Coverage(
        cluster.name,
        replayed,
        sampled,
        passed - replayed - sampled - backfilled,
        tuple(outages),
        cluster.first_snapshot,
        until,
        sparse,
        len(edges) + inner_snapshots,
        backfilled,
        tuple(unknowns),
        tuple(unfilled),
    )


def _passed_until(cluster: models.Cluster, now: int) -> int:
    """Returns when elapsed time ends: at the last snapshot if the next is not overdue or none will come."""
    if (last := cluster.last_snapshot) is None:
        return now
    is_awaited = now - last <= OUTAGE_INTERVALS * settings.ULLAGE_SNAPSHOT_INTERVAL
    return last if is_awaited or cluster.state == models.Cluster.State.REMOVED else now
