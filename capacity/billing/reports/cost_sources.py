"""A period's costs behind one interface, whether they are worked out now or read from a statement."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, Protocol, cast

from accounts.viewer import Viewer
from capacity.billing.chargeback.calculation import Chargeback, chargeback
from capacity.billing.chargeback.coverage import Coverage
from capacity.billing.chargeback.grouping import account_key
from capacity.billing.chargeback.projection import Projection
from capacity.billing.chargeback.query import CostQuery, IdleMode
from capacity.billing.chargeback.rounded import DailyCents, RoundedAccount
from capacity.billing.models import Statement
from capacity.billing.months import bounds, this_month
from capacity.billing.statements.keys import DETAIL_KEYS, is_cluster_line
from capacity.billing.statements.reading import LineSummary, StatementView
from capacity.history.rollup.read import recent_cutoffs
from capacity.pricing.lines import COMPONENTS, Line
from capacity.pricing.money import minor_digits

_ADJUSTMENT = COMPONENTS.index("adjustment")


class LineTotal(NamedTuple):
    """A part of a line that lies in one cluster."""

    cluster: str
    group: str  # see `group_of`
    cents: int
    is_invoiced: bool


class LineDays(NamedTuple):
    """A part of a line that lies in one cluster and month."""

    cluster: str
    group: str
    month: date
    daily: DailyCents


class CostSource(Protocol):
    query: CostQuery
    currency: str
    statement: StatementView | None

    @property
    def coverage(self) -> Sequence[Coverage]: ...

    @property
    def notices(self) -> Sequence[str]: ...

    @property
    def projection(self) -> Projection | None:
        """Only of the month under way."""

    @property
    def cutoff(self) -> int | None:
        """The earliest time after which a cluster has snapshots in the period that are not counted yet."""

    def lines(self) -> Iterable[Line]: ...

    def totals(self, keys: tuple[str, ...], only: str) -> Iterable[LineTotal]:
        """`keys` are among the query's `LINE_KEYS`. `only` selects one cluster line, such as `__idle__`."""

    def days(self, keys: tuple[str, ...], only: str) -> Iterable[LineDays]:
        """Takes the same, and needs a query with `daily`."""


def source_for(
    viewer: Viewer, query: CostQuery, *, live: bool = False, like: CostSource | None = None
) -> CostSource:
    """Returns the statement's costs if it covers the period and the query, else calculated costs.

    Those leave out the last minutes of a cluster that is being collected, until they are summed.
    `like` is a source with the same viewer and filters, whose terms and snapshots are used again.
    """
    statement = Statement.objects.filter(start=query.start, end=query.end).first()
    is_kept = {*query.group_by, *query.where} <= set(DETAIL_KEYS)
    if statement and statement.idle == query.idle and is_kept and not live:
        return _StatementCosts(StatementView(viewer, statement), query)
    if isinstance(like, _CalculatedCosts):
        costs = like.costs.for_query(query)
    else:
        until = {pk: at for pk, at in recent_cutoffs(int(time.time())).items() if at > query.start}
        costs = chargeback(viewer, query, until=until)
    return _CalculatedCosts(query, costs, is_closed=statement is not None)


def group_of(line: Line | LineSummary, keys: tuple[str, ...]) -> str:
    if is_cluster_line(line):
        return f"{line.keys['cluster']}/{line.group}" if "cluster" in keys else line.group
    return "/".join(line.keys[key] for key in keys)


def as_billed(query: CostQuery) -> CostQuery:
    """Returns the query with idle treated as the period's statement treats it, if there is one."""
    closed = Statement.objects.filter(start=query.start, end=query.end).values_list("idle", flat=True).first()
    return replace(query, idle=cast(IdleMode, closed)) if closed else query


class _CalculatedCosts:
    statement: StatementView | None = None

    def __init__(self, query: CostQuery, costs: Chargeback, *, is_closed: bool) -> None:
        self.query, self.costs, self._is_closed = query, costs, is_closed
        self.currency = costs.currency

    @property
    def coverage(self) -> Sequence[Coverage]:
        return self.costs.coverage

    @cached_property
    def notices(self) -> Sequence[str]:
        costs = self.costs
        closed = [] if self._is_closed else costs.closed_notices  # such a page has a notice of its own
        return [*map(str, costs.unpriced), *closed, *costs.notices]

    @cached_property
    def projection(self) -> Projection | None:
        return Projection(self.costs) if (self.query.start, self.query.end) == bounds(this_month()) else None

    @property
    def cutoff(self) -> int | None:
        until = self.costs.until
        ends = {each.pk: min(each.last_snapshot or 0, self.query.end) for each in self.costs.clusters}
        return min((at for pk, at in until.items() if at < ends[pk]), default=None)

    def lines(self) -> Iterator[Line]:
        return self.costs.lines()

    def totals(self, keys: tuple[str, ...], only: str) -> Iterator[LineTotal]:
        for cluster, group, _, each in self._accounts(keys, only):
            yield LineTotal(cluster, group, sum(each.cents), bool(each.cents[_ADJUSTMENT]))

    def days(self, keys: tuple[str, ...], only: str) -> Iterator[LineDays]:
        for cluster, group, month, each in self._accounts(keys, only):
            yield LineDays(cluster, group, month, each.daily)

    def _accounts(self, keys: tuple[str, ...], only: str) -> Iterator[tuple[str, str, date, RoundedAccount]]:
        for inputs, accounts, _ in self.costs.months:
            cluster = inputs.cluster.name
            for each in accounts:
                if only in ("", each.account.namespace):
                    place, values = account_key(cluster, each.account, keys)
                    group = "/".join((*values, each.account.namespace) if place else values)
                    yield cluster, group, inputs.month, each


class _StatementCosts:
    projection: Projection | None = None
    cutoff: int | None = None

    def __init__(self, view: StatementView, query: CostQuery) -> None:
        self._view = view
        self.statement: StatementView | None = view
        self.query = query
        self.currency = view.currency
        self.coverage: Sequence[Coverage] = [
            each for each in view.coverage if query.where.get("cluster", each.cluster) == each.cluster
        ]
        self.notices: Sequence[str] = [each.message for each in view.acknowledged if each.kind == "unpriced"]

    def lines(self) -> Iterator[Line]:
        return self._view.lines(self.query.group_by, self.query.where, detail=self.query.detail)

    def totals(self, keys: tuple[str, ...], only: str) -> Iterator[LineTotal]:
        view = self._view
        for line in filter(view.filter_for(self.query.where), view.visible.values()):
            if only in ("", line.group):
                is_invoiced = bool(Decimal(line.adjustment))
                yield LineTotal(
                    line.keys["cluster"], group_of(line, keys), self._cents(line.total), is_invoiced
                )

    def days(self, keys: tuple[str, ...], only: str) -> Iterator[LineDays]:
        for stored, line in self._view.frozen(self.query.where):
            if only in ("", line.group) and stored.days:
                days = tuple(date.fromisoformat(day).day for day in stored.days)
                cents = {
                    name: [self._cents(Decimal(costs.get(name, 0))) for costs in stored.days.values()]
                    for name in set().union(*stored.days.values())
                }
                yield LineDays(
                    line.keys["cluster"], group_of(line, keys), self._view.month, DailyCents(days, cents)
                )

    def _cents(self, amount: Decimal) -> int:
        return int(amount.scaleb(minor_digits(self.currency)))
