"""Stores what the bills charge to each day, so that reports need not work it out. Nothing depends on it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date

from django.db import IntegrityError

from capacity.accounting.periods import Period, day_of
from capacity.billing.chargeback.billed_days import BilledReader
from capacity.billing.matching.bills import Bills
from capacity.billing.matching.inventory import observed
from capacity.billing.models import BilledDay, BillExtents, BillVersion
from capacity.billing.services.priced_months import forget_priced_months, store_priced_months
from capacity.billing.terms import load_terms
from capacity.history.database import consistent_read
from capacity.history.models import Cluster
from capacity.history.rollup.read import ConsumptionReader, ExpiredError, Stretch, summed_stretches
from capacity.history.times import reporting_zone
from capacity.pricing.price_list import PriceList

# After one snapshot, no further day is begun once this long has been spent on them.
SECONDS_AFTER_SNAPSHOT = 20
PRICING_SECONDS = 5  # the same for months


def store_after_snapshot(cluster: Cluster) -> None:
    """The months come second, since they are priced from what the bills charge."""
    store_billed_days([cluster.pk], seconds=SECONDS_AFTER_SNAPSHOT)
    store_priced_months([cluster.pk], seconds=PRICING_SECONDS)


def store_billed_days(cluster_ids: Iterable[int] | None = None, *, seconds: float = float("inf")) -> int:
    """Prices the days that have no current result, newest first, and returns how many."""
    if not BillVersion.objects.exists():
        return 0
    bills = Bills(load_terms())
    wanted = None if cluster_ids is None else set(cluster_ids)
    stale = [
        each
        for cluster in bills.clusters
        if wanted is None or cluster.pk in wanted
        for each in _stale(bills, cluster)
    ]
    deadline, count = None, 0
    # All the clusters' days of one month come together, so that each bill is matched once.
    for reader, stretch, label_keys in sorted(stale, key=lambda each: each[1].period, reverse=True):
        # Its history may have been dropped or expired meanwhile.
        with suppress(IntegrityError, ExpiredError):
            with consistent_read():
                day = reader.to_store(_day(stretch), stretch, label_keys)
            day.save()
            count += 1
        deadline = deadline or time.monotonic() + seconds  # the first day also waits for the matching
        if time.monotonic() > deadline:
            break
    for extents in bills.unstored:
        with suppress(IntegrityError):
            extents.save()
    if count:
        BillExtents.objects.filter(version__is_current=False).delete()
    return count


def forget_billed_days() -> None:
    """Forgets the priced months too. Dropped history may be replaced, and no key would tell the two apart."""
    BilledDay.objects.all().delete()
    BillExtents.objects.all().delete()
    forget_priced_months()


def _stale(bills: Bills, cluster: Cluster) -> Iterator[tuple[BilledReader, Stretch, set[str]]]:
    seen = observed(cluster)
    since = min((each.start for each in bills.terms.bills), default=seen.end)
    reader = ConsumptionReader(cluster, seen, Period(0, 0), with_levels=False)  # it is handed each summary
    billed = BilledReader(bills, cluster, reader, by_node=False)
    keys = dict(BilledDay.objects.filter(summary__cluster=cluster).values_list("summary_id", "key"))
    for stretch in summed_stretches(cluster, since):
        label_keys = PriceList(bills.terms, cluster.name, _day(stretch)).node_label_keys
        if stretch.summary and not billed.is_stored(stretch, label_keys, keys.get(stretch.summary.pk)):
            yield billed, stretch, label_keys


def _day(stretch: Stretch) -> date:
    return day_of(sum(stretch.period) // 2, reporting_zone())
