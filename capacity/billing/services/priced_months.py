"""Prices days and months after collection, so that reports need not. No figure depends on it."""

import time
from collections.abc import Iterable, Sequence

from django.db.models import Max, QuerySet

from capacity.accounting.periods import Period, months
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts, CostInputs, billable_periods
from capacity.billing.chargeback.rounded import round_month
from capacity.billing.chargeback.stored import StoredCosts, pack_day
from capacity.billing.matching.bills import Bills, pack
from capacity.billing.models import PricedDay, PricedMonth
from capacity.billing.terms import load_terms
from capacity.history.database import consistent_read
from capacity.history.lease import atomic_with_timeout
from capacity.history.models import Cluster
from capacity.history.rollup.models import DaySummary
from capacity.history.rollup.read import ExpiredError
from capacity.history.times import reporting_zone
from capacity.pricing.ledger import Sharing


def store_priced_months(cluster_ids: Iterable[int] | None = None, *, seconds: float = float("inf")) -> int:
    """Prices the months that have no current result, newest first, and returns how many results it stored.

    A month has one result with idle apart and one with idle shared. None is begun after `seconds`.
    """
    deadline, count = time.monotonic() + seconds, 0
    clusters = Cluster.objects.all() if cluster_ids is None else Cluster.objects.filter(pk__in=cluster_ids)
    with consistent_read():
        summaries = DaySummary.objects.filter(cluster__in=clusters).values_list("cluster_id")
        if not (summed := {pk: rest for pk, *rest in summaries.annotate(Max("end"), Max("id"))}):
            return 0
        bills = Bills(load_terms())
        stored = StoredCosts(bills)
        stale = _stale(
            clusters.filter(pk__in=summed), {pk: end for pk, (end, _) in summed.items()}, bills, stored
        )
    for inputs in sorted(stale, key=lambda each: (-each.period.start, each.sharing)):
        with consistent_read():
            month, days = _price(inputs, stored)
        count += _save(inputs, month, days, stored.day_key(inputs), summed[inputs.cluster.pk])
        if time.monotonic() > deadline:
            break
    return count


def forget_priced_months() -> None:
    PricedMonth.objects.all().delete()
    PricedDay.objects.all().delete()


def _stale(
    clusters: QuerySet[Cluster], until: dict[int, int], bills: Bills, stored: StoredCosts
) -> list[CostInputs]:
    keys = set(PricedMonth.objects.filter(cluster__in=clusters).values_list("shares_idle", "key"))
    found = list(clusters.defer("cursors"))
    billable = billable_periods(found, until, bills.terms)
    wanted = (
        CostInputs(
            cluster,
            Period(cluster.first_snapshot or 0, until[cluster.pk]),
            month,
            period,
            bills.terms,
            sharing,
            bills,
        )
        for cluster in found
        for month, period in months(*billable[cluster.pk], reporting_zone())
        for sharing in (Sharing(idle=False), Sharing(idle=True))
    )
    return [each for each in wanted if (each.sharing.idle, stored.month_key(each)) not in keys]


def _price(inputs: CostInputs, stored: StoredCosts) -> tuple[PricedMonth, list[PricedDay]]:
    month = PricedMonth(
        cluster=inputs.cluster,
        shares_idle=inputs.sharing.idle,
        start=inputs.period.start,
        key=stored.month_key(inputs),
    )
    try:
        monthly = stored.costs(inputs)
    except ExpiredError:  # the empty result keeps this from being tried again after every snapshot
        return month, []
    rounded = round_month(monthly, detail=False, daily=True)
    month.by_account, month.by_payer = pack(rounded), pack(rounded.by_payer())
    return month, _new_days(inputs, monthly, stored.day_key(inputs))


def _new_days(inputs: CostInputs, monthly: ClusterMonthCosts, key: str) -> list[PricedDay]:
    # An invoice makes each day depend on the whole month, and a day of another zone needs its notice.
    if inputs.invoice or monthly.reader.other_zones:
        return []
    return [
        PricedDay(
            cluster=inputs.cluster,
            shares_idle=inputs.sharing.idle,
            start=each.part.start,
            key=key,
            costs=pack_day(each.costs),
        )
        for each in monthly.days
        if each.ledger and each.observed.end == each.part.end
    ]


def _save(
    inputs: CostInputs, month: PricedMonth, days: list[PricedDay], day_key: str, summed: Sequence[int]
) -> bool:
    """Stores nothing if the history that was priced has been dropped or backfilled meanwhile.

    `summed` has the latest end and the highest id of the summaries that were priced.
    """
    cluster = inputs.cluster
    latest = DaySummary.objects.filter(cluster=cluster, end__gte=summed[0], pk__lte=summed[1])
    with atomic_with_timeout():
        locked = Cluster.objects.select_for_update(no_key=True).filter(
            pk=cluster.pk, revision=cluster.revision
        )
        if not (locked.values_list("pk") and latest.exists()):
            return False
        # What starts inside the month under another key is outdated, or was priced in another zone.
        own = {"cluster": cluster, "shares_idle": month.shares_idle}
        inside = {"start__gte": inputs.period.start, "start__lt": inputs.period.end}
        PricedMonth.objects.filter(**own, **inside).delete()
        PricedDay.objects.filter(**own, **inside).exclude(key=day_key).delete()
        month.save()
        PricedDay.objects.bulk_create(days, ignore_conflicts=True)
    return True
