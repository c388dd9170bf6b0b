"""This month's cost so far, from the daily summaries alone, so that any page can show it."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from django.db.models import Max

from accounts.viewer import Viewer
from capacity.accounting.periods import day_of, midnight, month_bounds
from capacity.billing.chargeback.calculation import Chargeback, clusters_for
from capacity.billing.chargeback.projection import Projection
from capacity.billing.chargeback.query import CostQuery
from capacity.billing.models import Statement
from capacity.billing.statements.reading import StatementView, Where
from capacity.billing.terms import load_terms
from capacity.history.rollup.models import DaySummary
from capacity.history.rollup.update import LEAST_SECONDS
from capacity.history.times import reporting_zone
from capacity.pricing.figures import column_sums
from capacity.pricing.lines import CLUSTER_LINES, COMPONENTS, IDLE
from capacity.pricing.money import from_cents

ByNamespace = dict[tuple[str, str], Decimal]  # by cluster and namespace


@dataclass(frozen=True)
class MonthToDate:
    total: Decimal
    currency: str
    estimated: bool
    as_of: int  # the latest instant that is counted
    idle: Decimal | None  # None where the viewer may not see it
    run_rate: Decimal  # the month's projected cost, at the rate so far
    read_namespaces: Callable[[], ByNamespace]
    overdue_from: int | None = None  # where a cluster's sums end, if they are further behind than usual

    @cached_property
    def by_namespace(self) -> ByNamespace:
        """It is read only when asked for, since a total needs far less."""
        return self.read_namespaces()


def month_to_date(
    viewer: Viewer, cluster: str = "", namespace: str = "", at: int | None = None
) -> MonthToDate | None:
    """Returns this month's cost from the daily summaries, without reading pods, or None if there are none.

    With `at`, it is the cost of that instant's month, over the days that had ended by then.
    """
    zone, now = reporting_zone(), int(time.time())
    month = month_bounds(day_of(now if at is None else min(at, now), zone), zone)
    clusters = clusters_for(viewer, cluster)
    if at is not None and (statement := Statement.objects.filter(start=month.start, end=month.end).first()):
        where = {key: value for key, value in (("cluster", cluster), ("namespace", namespace)) if value}
        return _billed(StatementView(viewer, statement), where, day_of(at, zone))
    summaries = DaySummary.objects.filter(cluster__in=clusters, zone=zone.key, start__range=month)
    summaries = summaries if at is None else summaries.filter(end__lte=at)
    summed = dict(summaries.values_list("cluster_id").annotate(Max("end")))
    clusters = [each for each in clusters if each.pk in summed]
    if not clusters:
        return None
    where = {"namespace": namespace} if namespace else {}
    query = CostQuery(start=month.start, end=month.end, group_by=("cluster",), where=where)
    result = Chargeback(viewer, query, load_terms(), clusters, until=summed)
    projection, projected, idle = Projection(result), Decimal(0), 0
    for inputs, accounts, _ in result.months:
        cents = column_sums(each.cents for each in accounts)
        projected += projection.total(inputs.cluster.name, sum(cents), cents[COMPONENTS.index("correction")])
        idle += sum(sum(each.cents) for each in accounts if each.account.namespace == IDLE)
    sees_idle = not namespace and any(viewer.sees_cluster(each.pk) for each in clusters)
    return MonthToDate(
        total=result.total,
        currency=result.currency,
        estimated=result.estimated,
        as_of=max(summed.values()),
        overdue_from=min(
            (
                summed[each.pk]
                for each in clusters
                if (each.last_snapshot or 0) - summed[each.pk] > 2 * LEAST_SECONDS
            ),
            default=None,
        ),
        idle=from_cents(idle, result.currency) if sees_idle else None,
        run_rate=from_cents(round(projected), result.currency),
        read_namespaces=lambda: _by_namespace(result.with_query(group_by=("cluster", "namespace"))),
    )


def _by_namespace(result: Chargeback) -> ByNamespace:
    cents: Counter[tuple[str, str]] = Counter()
    for inputs, accounts, _ in result.months:
        for each in accounts:
            if each.account.namespace not in CLUSTER_LINES:
                cents[inputs.cluster.name, each.account.namespace] += sum(each.cents)
    return {key: from_cents(cents[key], result.currency) for key in sorted(cents)}


def _billed(view: StatementView, where: Where, before: date) -> MonthToDate | None:
    """Adds up the days of a closed month as they were billed, whatever the rates are now."""
    by_namespace: ByNamespace = defaultdict(Decimal)
    totals, idle, whole_month = [], [], Decimal(0)
    for line, day, costs in view.days(where):
        amount = sum(costs.values(), Decimal(0))
        whole_month += amount
        if day < before:
            totals.append(amount)
            if "namespace" in line.keys:
                by_namespace[line.keys["cluster"], line.keys["namespace"]] += amount
            elif line.group == IDLE:
                idle.append(amount)
    if not totals:
        return None
    return MonthToDate(
        total=sum(totals, Decimal(0)),
        currency=view.currency,
        estimated=view.estimated,
        as_of=midnight(before, reporting_zone()),
        idle=sum(idle, Decimal(0)) if idle else None,
        run_rate=whole_month,
        read_namespaces=lambda: dict(by_namespace),
    )
