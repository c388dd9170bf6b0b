"""Deletes a cluster's history after an instant, as if the later snapshots had never been taken."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet

from capacity.accounting.node_cpus import NODE_CPUS
from capacity.accounting.tally import Tally
from capacity.history import stored
from capacity.history.database import batches
from capacity.history.errors import OutOfHistory
from capacity.history.expire import drop_unused_values
from capacity.history.models import (
    Cluster,
    CoveragePeriod,
    FirstSync,
    Level,
    ObjectSpan,
    PodSpan,
    TrendPoint,
)
from capacity.history.models.spans import OPEN
from capacity.history.nodes.models import LatestReport
from capacity.history.record.coverage import OUTAGE_INTERVALS, is_snapshot
from capacity.history.record.sums import recount_tallies
from capacity.history.rollup.models import DaySummary
from capacity.history.summaries import forget_summaries
from capacity.history.times import format_time
from capacity.history.usage.models import Sampling, UsageDay, WorkloadDay
from capacity.history.usage.write import SAMPLE_SECONDS


class Drop(NamedTuple):
    """Says what dropping would delete."""

    until: int  # the last snapshot now
    keep_until: int | None  # the last afterwards; None if nothing stays
    snapshots: int
    pod_records: int
    other_records: int
    reopened_records: int  # that a later snapshot had ended
    usage_days: int


def last_kept(cluster: Cluster, after: int, imports: Collection[int]) -> int | None:
    """Returns where history ends without the snapshots after an instant, or None if none is left.

    That is the last snapshot up to `after`. The times of close snapshots are not stored, so among them it
    is `after` itself. `imports` are the times of imported snapshots.
    """
    if cluster.first_snapshot is None or after < cluster.first_snapshot:
        return None
    period = cluster.stretches.filter(start__lte=after, end__gt=after).first()
    if period is None:
        return cluster.last_snapshot
    if period.gap:  # a backfill rebuilt every instant of it
        return after
    if not period.snapshots:  # the start of an outage, whose end was backfilled
        return period.start
    if period.snapshots == 1:
        return period.start
    spacing = (period.end - period.start) / period.snapshots
    is_close = spacing <= OUTAGE_INTERVALS * settings.ULLAGE_SNAPSHOT_INTERVAL
    known = _known_snapshots(period, imports)
    if is_close and len(known) < period.snapshots:
        return after
    return max((at for at in known if at <= after), default=period.start)


def plan_drop(cluster: Cluster, keep_until: int | None, imports: Collection[int]) -> Drop:
    assert cluster.last_snapshot is not None
    cut = _cut(keep_until)
    summed_from = _summaries(cluster, cut).order_by("start").values_list("start", flat=True).first()
    if (
        cluster.expired_before
        and min(cut, cut if summed_from is None else summed_from) < cluster.expired_before
    ):
        raise OutOfHistory(
            f"The records of cluster {cluster.name!r} before {format_time(cluster.expired_before)} have "
            "expired, so its history cannot end there. Give a later time."
        )
    periods = cluster.stretches.filter(end__gt=cut)
    pods, others = _spans(cluster)
    return Drop(
        until=cluster.last_snapshot,
        keep_until=keep_until,
        snapshots=sum(each.snapshots - _kept(each, cut, imports) for each in periods)
        + (keep_until is None and is_snapshot(cluster, cluster.first_snapshot)),
        pod_records=_begun(pods, cut).count(),
        other_records=_begun(others, cut).count(),
        reopened_records=sum(_ended(spans, cut).exclude(_begins(cut)).count() for spans in (pods, others)),
        usage_days=_usage(cluster, cut).values("day").distinct().count(),
    )


def drop_after(cluster: Cluster, keep_until: int | None, imports: Collection[int]) -> None:
    """Deletes what `plan_drop` counts. The caller holds the cluster's lease, and its row in a transaction."""
    cut = _cut(keep_until)
    _cut_coverage(cluster, cut, imports)  # before the trend, which tells when snapshots were taken
    _restore_sums(cluster, keep_until)
    for spans in _spans(cluster):
        _begun(spans, cut).delete()  # first, because an object may have only one open span
        _ended(spans, cut).update(end=None, ends_late=False)
    drop_unused_values(cluster)
    FirstSync.objects.filter(cluster=cluster, since__gt=cut).delete()
    forget_summaries(cluster)
    _summaries(cluster, cut).delete()
    _usage(cluster, cut).delete()
    WorkloadDay.objects.filter(cluster=cluster, last__gt=cut).delete()
    is_later = Q(slot__gt=cut // SAMPLE_SECONDS) | Q(prometheus_until__gt=cut)
    Sampling.objects.filter(is_later, cluster=cluster).delete()
    _forget_reports(cluster, cut)
    _rewind(cluster, keep_until)


def _cut(keep_until: int | None) -> int:
    return -1 if keep_until is None else keep_until


def _spans(cluster: Cluster) -> tuple[QuerySet[Any], QuerySet[Any]]:
    return PodSpan.objects.filter(cluster=cluster), ObjectSpan.objects.filter(cluster=cluster)


def _begins(cut: int) -> Q:
    # An edge that is marked late was written by the snapshot after the one at its second.
    return Q(start__gt=cut) | Q(start=cut, starts_late=True)


def _begun(spans: QuerySet[Any], cut: int) -> QuerySet[Any]:
    return spans.filter(OPEN | Q(end__gte=cut), _begins(cut))


def _ended(spans: QuerySet[Any], cut: int) -> QuerySet[Any]:
    return spans.filter(end__gte=cut).exclude(end=cut, ends_late=False)


def _summaries(cluster: Cluster, cut: int) -> QuerySet[DaySummary]:
    return DaySummary.objects.filter(cluster=cluster, end__gt=cut)


def _usage(cluster: Cluster, cut: int) -> QuerySet[UsageDay]:
    """Selects each day with a later sample. A day's samples are merged, so it goes whole."""
    return UsageDay.objects.filter(cluster=cluster, last__gt=cut)


def _known_snapshots(period: CoveragePeriod, imports: Collection[int]) -> set[int]:
    points = TrendPoint.objects.filter(cluster_id=period.cluster_id, at__gt=period.start, at__lte=period.end)
    imported = (at for at in imports if period.start < at <= period.end)
    return {period.end, *imported, *points.values_list("at", flat=True).distinct()}


def _kept(period: CoveragePeriod, cut: int, imports: Collection[int]) -> int:
    """Counts a period's snapshots up to the cut. Those whose times are unknown count as evenly spaced."""
    if period.start >= cut or period.gap:
        return 0
    known = _known_snapshots(period, imports)
    if len(known) == period.snapshots:
        return max(1, sum(at <= cut for at in known))
    return max(1, period.snapshots * (cut - period.start) // (period.end - period.start))


def _cut_coverage(cluster: Cluster, cut: int, imports: Collection[int]) -> None:
    cluster.stretches.filter(start__gte=cut).delete()
    if period := cluster.stretches.filter(end__gt=cut).first():
        period.snapshots, period.end = _kept(period, cut, imports), cut
        period.save()


def _restore_sums(cluster: Cluster, keep_until: int | None) -> None:
    """Counts the tallies at the cut from the spans, and makes the trend end in them."""
    encoded, nothing = recount_tallies(cluster, keep_until), stored.encode(Tally())
    cut = _cut(keep_until)
    points, hour = TrendPoint.objects.filter(cluster=cluster), cut - cut % 3600
    # An hour has one point, so in the hour of the cut a later snapshot may have replaced an earlier one's.
    replaced = list(points.filter(hour=hour, at__gt=cut).values_list("namespace", flat=True))
    points.filter(at__gt=cut).delete()
    for name in replaced:
        data = encoded.get((Level.NAMESPACE.value if name else Level.CLUSTER.value, name), nothing)
        before = points.filter(namespace=name).order_by("-hour").values_list("data", flat=True).first()
        if data != (before or nothing):
            TrendPoint.objects.create(cluster=cluster, namespace=name, hour=hour, at=cut, data=data)


def _forget_reports(cluster: Cluster, cut: int) -> None:
    """Deletes the reports that later snapshots carried, and has the next snapshot match the rest again."""
    reports = LatestReport.objects.filter(cluster=cluster)
    reports.filter(is_posted=False, heard__gt=cut).delete()
    reports.update(joined="")
    reporting = ObjectSpan.objects.filter(cluster=cluster, kind=NODE_CPUS).current()
    for names in batches(reporting.values_list("name", flat=True)):
        reports.filter(node__in=names).update(joined="dropped")  # no digest, and not stale either


def _rewind(cluster: Cluster, keep_until: int | None) -> None:
    cluster.last_snapshot = keep_until
    # Without cursors the next snapshot lists everything, so nothing is replayed onto the older state.
    cluster.cursors, cluster.notices, cluster.failed_steps = {}, [], {}
    if (cluster.last_listed or 0) > _cut(keep_until):
        cluster.last_listed = None
    if keep_until is None:
        cluster.first_snapshot, cluster.last_success, cluster.version, cluster.uid = None, None, "", ""
    elif cluster.state == Cluster.State.IMPORTED and cluster.last_listed is None:
        # The dropped files may have been another cluster's.
        own = ObjectSpan.objects.filter(cluster=cluster, kind="Namespace", uid=cluster.uid)
        cluster.uid = cluster.uid if own.exists() else ""
    cluster.save()
