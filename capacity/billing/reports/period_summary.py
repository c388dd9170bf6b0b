"""The figures of the chargeback page: a period's most expensive lines, their sums, and the trend."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from msgspec import structs

from accounts.viewer import Viewer
from capacity.accounting.periods import day_of, days
from capacity.billing.chargeback.coverage import Coverage
from capacity.billing.chargeback.query import CostQuery
from capacity.billing.chargeback.rounded import DailyCents
from capacity.billing.months import bounds, previous_month
from capacity.billing.reports.comparison import MonthCosts, why_not_comparable
from capacity.billing.reports.cost_sources import CostSource, as_billed, source_for
from capacity.billing.statements.keys import LINE_KEYS, is_cluster_line, merged
from capacity.history.times import reporting_zone
from capacity.pricing.figures import column_sums
from capacity.pricing.lines import COMPONENTS, IDLE, Charge, Line
from capacity.pricing.money import from_cents

Amounts = dict[str, Decimal]
ByDay = dict[str, dict[date, Decimal]]


def _amounts() -> Amounts:
    return defaultdict(Decimal)


@dataclass
class PeriodTotals:
    """One page of lines, most expensive first and cluster lines last, with the sums of all lines."""

    lines: list[Line] = field(default_factory=list)
    count: int = 0
    total: Decimal = Decimal(0)
    costs: Amounts = field(default_factory=_amounts)
    idle: Decimal | None = None
    estimated: bool = False
    price_sources: set[str] = field(default_factory=set)
    charges: tuple[Charge, ...] = ()


@dataclass(frozen=True)
class CostTrend:
    """Daily and projected costs, keyed by the `group` of a line."""

    days: list[date]
    by_group: ByDay
    by_component: ByDay
    run_rate: Amounts | None  # the current month's projected cost, at the rate so far
    last_month: Amounts | None = None  # None without costs, or where the months cannot be compared
    last_observed: Decimal | None = None  # the share of last month that was observed
    not_comparable: str = ""  # the reason, if last month has costs and is left out
    invoiced_alike: bool = True  # whether the same clusters' totals come from invoices in both months
    last_idle: str = ""  # how last month's figures treat idle

    @property
    def ended(self) -> Decimal:
        """Returns last month's cost of the groups that have no cost in this period."""
        last = self.last_month or {}
        return sum((last[group] for group in last.keys() - self.by_group.keys()), Decimal(0))


def month_of(query: CostQuery) -> date | None:
    """Returns the period's month if the period is exactly one calendar month, else None."""
    month = day_of(query.start, reporting_zone()).replace(day=1)
    return month if bounds(month) == (query.start, query.end) else None


def period_totals(source: CostSource, offset: int, limit: int, *, only: str = "") -> PeriodTotals:
    """Sums the lines and keeps one page. `only` selects one cluster line, such as `__idle__`."""
    sums = PeriodTotals()

    def shown(charge: Charge) -> Charge:
        """Many pods would have a charge for each node and volume, so only one pod's name them."""
        is_listed = (
            not charge.resource_id
            or charge.component == "load_balancer"
            or only
            or "pod" in source.query.where
        )
        return charge if is_listed else structs.replace(charge, resource_id="")

    def counted() -> Iterator[Line]:
        for line in source.lines():
            if only in ("", line.group):
                sums.count += 1
                sums.total += line.total
                sums.estimated |= line.estimated
                sums.price_sources.update(line.price_sources)
                sums.charges = merged((*sums.charges, *map(shown, line.charges)))
                for name, cost in line.costs.items():
                    sums.costs[name] += cost
                if line.group == IDLE and is_cluster_line(line):
                    sums.idle = (sums.idle or 0) + line.total
                yield line

    first = heapq.nsmallest(offset + limit, counted(), key=lambda line: (is_cluster_line(line), -line.total))
    sums.lines = first[offset:]
    return sums


def cost_trend(viewer: Viewer, source: CostSource, *, only: str = "") -> CostTrend | None:
    """Returns the cost by day, or None if the query filters by pod. The query must have `daily`."""
    query = source.query
    if not query.where.keys() <= set(LINE_KEYS):
        return None
    keys = query.group_by if set(query.group_by) <= set(LINE_KEYS) else ()
    parts: dict[tuple[str, date], list[DailyCents]] = defaultdict(list)
    run_rate, month_costs, projection = _amounts(), MonthCosts(source), source.projection
    for cluster, group, month, daily in source.days(keys, only):
        parts[group, month].append(daily)
        month_costs.add(cluster, is_invoiced=any(daily.cents.get("adjustment", ())))
        if projection:
            so_far, corrections = sum(map(sum, daily.cents.values())), sum(daily.cents.get("correction", ()))
            run_rate[group] += projection.total(cluster, so_far, corrections)
    by_group, by_component = _by_day(parts, source.currency)
    trend = CostTrend(
        days=[day for day, _ in days(query.start, query.end, reporting_zone())],
        by_group=by_group,
        by_component=by_component,
        run_rate={name: from_cents(round(cents), source.currency) for name, cents in run_rate.items()}
        if projection
        else None,
    )
    if whole_month := month_of(query):
        return _compared(trend, month_costs, _month_before(viewer, source, whole_month, keys), keys, only)
    return trend


def _by_day(parts: Mapping[tuple[str, date], list[DailyCents]], currency: str) -> tuple[ByDay, ByDay]:
    """Takes the parts of each group and month, and returns their costs by group and by component."""
    by_group: ByDay = defaultdict(dict)
    components: dict[str, Counter[date]] = {name: Counter() for name in COMPONENTS}
    for (group, month), own in parts.items():
        daily = DailyCents.total(own)
        dates = [month.replace(day=day) for day in daily.days]
        totals = column_sums([[0] * len(dates), *daily.cents.values()])
        by_group[group] |= {
            day: from_cents(cents, currency) for day, cents in zip(dates, totals, strict=True)
        }
        for name, column in daily.cents.items():
            components[name].update(dict(zip(dates, column, strict=True)))
    return by_group, {
        name: {day: from_cents(cents, currency) for day, cents in each.items()}
        for name, each in components.items()
    }


def _month_before(viewer: Viewer, source: CostSource, month: date, keys: tuple[str, ...]) -> CostSource:
    start, end = bounds(previous_month(month))
    earlier = replace(source.query, start=start, end=end, group_by=keys, detail=False, daily=False)
    return source_for(viewer, as_billed(earlier), like=source)


def _compared(
    trend: CostTrend, month: MonthCosts, source: CostSource, keys: tuple[str, ...], only: str
) -> CostTrend:
    """Adds last month's costs from `source` to the trend, or else the reason why they are left out."""
    totals: dict[str, int] = defaultdict(int)
    earlier = MonthCosts(source)
    for cluster, group, cents, is_invoiced in source.totals(keys, only):
        totals[group] += cents
        earlier.add(cluster, is_invoiced=is_invoiced)
    if not totals:
        return trend
    if reason := why_not_comparable(month, earlier):
        return replace(trend, not_comparable=reason)
    return replace(
        trend,
        last_month={group: from_cents(cents, source.currency) for group, cents in totals.items()},
        last_observed=observed_share(source.coverage),
        last_idle=source.query.idle,
        invoiced_alike=month.invoiced == earlier.invoiced,
    )


def observed_share(coverage: Sequence[Coverage]) -> Decimal | None:
    """Returns the share of the elapsed time that was replayed, sampled closely or backfilled."""
    seen = sum(each.replayed + each.sampled + each.backfilled - each.sparse for each in coverage)
    passed = sum(each.replayed + each.sampled + each.backfilled + each.missed for each in coverage)
    return Decimal(seen) / passed if passed else None
