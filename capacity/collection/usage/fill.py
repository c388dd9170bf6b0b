"""Reads past use from Prometheus, for the pods that the history has."""

import re
import time
from collections.abc import Callable, Iterator

from capacity.accounting.container_use import SLOT_SECONDS
from capacity.accounting.periods import Period, day_bounds, days
from capacity.collection.usage.scraped import add_scraped, last_whole_slot
from capacity.history.models import Cluster
from capacity.history.times import reporting_zone
from capacity.history.usage.models import UsageDay
from capacity.history.usage.summary import DayUse
from capacity.history.usage.write import (
    oldest_kept,
    record_backfilled_day,
    slots_read_live,
    usage_lock,
)
from capacity.prometheus.client import Prometheus
from capacity.savings.answers.write import forget_answers


def fill_usage(
    cluster: Cluster,
    client: Prometheus,
    start: int,
    end: int,
    progress: Callable[[int], object] | None = None,
) -> int:
    """Stores the use of each day that a period touches, and returns how many days had any.

    Call it after the period's pods are stored. It reads whole days, as far as the history reaches and days
    are kept, and stores each in one transaction. `progress` is then given the day's end, from which an
    interrupted run can go on. Filling a day again changes nothing, and what was measured at the time stays.
    `delete_backfilled` undoes it.
    """
    cluster = Cluster.objects.defer("cursors").get(pk=cluster.pk)
    if cluster.first_snapshot is None or cluster.last_snapshot is None:
        return 0
    known = Period(
        max(
            cluster.first_snapshot - cluster.first_snapshot % SLOT_SECONDS, oldest_kept(cluster.last_snapshot)
        ),
        min(cluster.last_snapshot - cluster.last_snapshot % SLOT_SECONDS, last_whole_slot(int(time.time()))),
    )
    zone, filled = reporting_zone(), 0
    for date, _ in days(*known.within(start, end), zone):
        day = day_bounds(date, zone)
        use = _read_day(cluster, client, day.start, day.within(*known))
        record_backfilled_day(cluster, use)
        forget_answers(cluster)
        filled += bool(use.workloads)
        if progress:
            progress(day.end)
    return filled


def _read_day(cluster: Cluster, client: Prometheus, day: int, period: Period) -> DayUse:
    with usage_lock(cluster) as sampling:  # from here on, no snapshot reads these slots too
        sampling.prometheus_until = max(sampling.prometheus_until or 0, period.end)
        sampling.save(update_fields=["prometheus_until"])
    sampled = UsageDay.objects.filter(cluster=cluster, day=day, is_backfilled=False)
    summed = {
        name: Period(first, last + 1)
        for name, first, last in sampled.values_list("namespace", "first", "last")
    }
    use = DayUse(day)
    for gap in _gaps(slots_read_live(cluster, day), day, period):
        add_scraped(use, cluster, client, gap, summed)
    return use


def _gaps(slots: int, day: int, period: Period) -> Iterator[Period]:
    """Yields the parts of a period whose slots have no bit set."""
    bits = f"{slots:b}"[::-1].ljust((period.end - day) // SLOT_SECONDS, "0")
    for match in re.finditer("0+", bits):
        gap = period.within(day + match.start() * SLOT_SECONDS, day + match.end() * SLOT_SECONDS)
        if gap.seconds:
            yield gap
