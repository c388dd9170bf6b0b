"""Keeps the daily summaries up to date with the snapshots."""

import time
from zoneinfo import ZoneInfo

from django.db import IntegrityError
from django.db.models import QuerySet

from capacity.accounting.periods import day_bounds, day_of, days
from capacity.history.lease import atomic_with_timeout
from capacity.history.models import Cluster
from capacity.history.rollup.assets import measure_assets
from capacity.history.rollup.measure import measure
from capacity.history.rollup.models import DaySummary, pack_assets
from capacity.history.rollup.node_hours import measure_nodes
from capacity.history.times import reporting_zone

# Summing reads every pod that is running, so it waits until there is this much to add, or a day ends.
LEAST_SECONDS = 15 * 60
# A snapshot that is dated years ahead must not make thousands of summaries.
MOST_AHEAD = 2 * 86_400
# After one snapshot, no further day is finished once this long has been spent on them.
FINISHING_SECONDS = 5


def summed_until(cluster: Cluster) -> int | None:
    """Returns the time at which the summaries end. Spans that end after it are still needed."""
    return _newest_first(cluster).values_list("end", flat=True).first()


def roll_up(cluster: Cluster, *, to_the_end: bool = False) -> None:
    """Sums the time since the last summary. Call it outside a transaction, as often as you like.

    Only a backfill changes what lies before the last snapshot, so two workers can only find the same sums.
    Each write is conditional, and the worker that loses stops. `to_the_end` also sums the last few minutes.
    """
    fields = ("first_snapshot", "last_snapshot", "expired_before", "revision")
    stored = Cluster.objects.only(*fields).get(pk=cluster.pk)
    if stored.first_snapshot is None or stored.last_snapshot is None:
        return
    zone = reporting_zone()
    summaries = _newest_first(cluster).defer("sums", "cpu_levels", "node_hours", "assets")
    latest = summaries.first()
    if latest and latest.zone != zone.key:
        # The reporting zone changed. Days that still have their spans are summed again; the others stay.
        summaries.exclude(zone=zone.key).filter(start__gte=stored.expired_before or 0).delete()
        latest = summaries.first()
    until = min(stored.last_snapshot, int(time.time()) + MOST_AHEAD)
    for day, part in days(latest.end if latest else stored.first_snapshot, until, zone):
        if part.end < day_bounds(day, zone).end and part.seconds < LEAST_SECONDS and not to_the_end:
            return
        if latest and latest.zone == zone.key and day_of(latest.start, zone) == day:
            latest = _extend(stored, latest, part.end)
        else:
            latest = _begin(stored, zone, *part)
        if latest is None:
            return


def finish_days(cluster: Cluster, *, before: int | None = None) -> None:
    """Measures each day that has ended once more, and adds its `node_hours` and `assets`.

    This also rebuilds the summaries of an earlier release, newest first and a few at a time. With `before`,
    it finishes every day that starts earlier, however long that takes, so that their spans may go.
    """
    if (until := summed_until(cluster)) is None:
        return
    zone = reporting_zone()
    expired_before = Cluster.objects.values_list("expired_before", flat=True).get(pk=cluster.pk)
    unfinished = _newest_first(cluster).filter(
        assets=None, start__gte=expired_before or 0, end__lte=day_bounds(day_of(until, zone), zone).start
    )
    if before is not None:
        unfinished = unfinished.filter(start__lt=before)
    deadline = time.monotonic() + FINISHING_SECONDS
    for pk, start, end in list(unfinished.values_list("pk", "start", "end")):
        columns = finished_columns(cluster, start, end)
        # Spans expire only after this has been written, so a worker that was overtaken changes nothing.
        DaySummary.objects.filter(pk=pk, end=end, assets=None).update(**columns)
        if before is None and time.monotonic() > deadline:
            return


def finished_columns(cluster: Cluster, start: int, end: int) -> dict[str, object]:
    """Measures all that the summary of a day holds once the day has ended."""
    day = DaySummary().pack(measure(cluster, start, end)).pack_nodes(measure_nodes(cluster, start, end))
    assets = pack_assets(measure_assets(cluster, start, end))
    return {"sums": day.sums, "cpu_levels": day.cpu_levels, "node_hours": day.node_hours, "assets": assets}


def _newest_first(cluster: Cluster) -> QuerySet[DaySummary]:
    return DaySummary.objects.filter(cluster=cluster).order_by("-start")


def _begin(cluster: Cluster, zone: ZoneInfo, start: int, end: int) -> DaySummary | None:
    summary = DaySummary(cluster=cluster, zone=zone.key, start=start, end=end)
    summary.pack(measure(cluster, start, end))
    try:
        with atomic_with_timeout():
            if not _reaches(cluster, end):
                return None
            summary.save()
    except IntegrityError:
        return None
    return summary


def _extend(cluster: Cluster, seen: DaySummary, end: int) -> DaySummary | None:
    unchanged = DaySummary.objects.filter(pk=seen.pk, end=seen.end)
    if (summary := unchanged.first()) is None:
        return None
    used = summary.unpack(with_levels=True)
    used.add(measure(cluster, summary.end, end))
    summary.pack(used).end = end
    with atomic_with_timeout():
        if _reaches(cluster, end) and unchanged.update(
            end=end, sums=summary.sums, cpu_levels=summary.cpu_levels
        ):
            return summary
    return None


def _reaches(cluster: Cluster, end: int) -> bool:
    """Locks the cluster's row, and checks that the history just measured has not changed meanwhile."""
    rows = Cluster.objects.select_for_update(no_key=True).filter(pk=cluster.pk, last_snapshot__gte=end)
    return bool(rows.filter(revision=cluster.revision).values_list("pk"))
