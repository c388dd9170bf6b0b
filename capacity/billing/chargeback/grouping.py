"""Turns rounded accounts into lines: it divides each account's cents, then filters and sums them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, groupby
from operator import add
from typing import NamedTuple

from msgspec import Struct

from capacity.accounting.periods import Period, day_bounds, day_of
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts, CostInputs
from capacity.billing.chargeback.external_sort import ExternalSort, Key
from capacity.billing.chargeback.parts import parts_of
from capacity.billing.chargeback.query import CostQuery
from capacity.billing.chargeback.rounded import RoundedAccount
from capacity.history.times import reporting_zone
from capacity.pricing.columns import ColumnRounder
from capacity.pricing.costs import Account
from capacity.pricing.figures import LineAmounts, LineKey, column_sums, figures_of, line_of
from capacity.pricing.lines import CLUSTER_LINES, UNALLOCATED, Line
from capacity.pricing.money import cent_of
from capacity.pricing.rounding import round_tree


class ShownMonth(NamedTuple):
    """The accounts of one cluster and month that the viewer may see and the query selects."""

    inputs: CostInputs
    accounts: list[RoundedAccount]
    costs: Callable[[], ClusterMonthCosts]  # works them out again if they were not kept


class _Row(Struct, frozen=True, gc=False):
    figures: LineAmounts
    cents: list[int]
    cluster: str | None

    def plus(self, other: "_Row") -> "_Row":
        return _Row(
            self.figures.plus(other.figures),
            list(map(add, self.cents, other.cents)),
            self.cluster if self.cluster == other.cluster else None,
        )


def account_values(cluster: str, account: Account) -> dict[str, str]:
    return {
        "cluster": cluster,
        "namespace": account.namespace,
        "team": account.payer.team or UNALLOCATED,
        "cost-center": account.payer.cost_center or UNALLOCATED,
    }


def lines_of(months: Sequence[ShownMonth], query: CostQuery, currency: str) -> Iterator[Line]:
    found = _whole_accounts(months, query) if query.is_by_account else _rows(months, query, cent_of(currency))
    with ExternalSort(found, _Row.plus) as rows:
        for (place, values, start, end), row in rows:
            if place:
                group, keys = CLUSTER_LINES[place - 1], dict(zip(("cluster",), values, strict=False))
            else:
                group, keys = "/".join(values), dict(zip(query.group_by, values, strict=True))
            heading = LineKey(group, keys, row.cluster, start, end)
            yield line_of(heading, row.figures, row.cents, currency, detail=query.detail)


def account_key(cluster: str, account: Account, keys: Sequence[str]) -> tuple[int, tuple[str, ...]]:
    """Returns 0 and the values of `ACCOUNT_KEYS` or, for a cluster line, its place and its cluster."""
    if account.namespace in CLUSTER_LINES:
        return CLUSTER_LINES.index(account.namespace) + 1, (cluster,) if "cluster" in keys else ()
    named = account_values(cluster, account)
    return 0, tuple([named[key] for key in keys])


def _whole_accounts(months: Sequence[ShownMonth], query: CostQuery) -> Iterator[tuple[Key, _Row]]:
    groups: dict[Key, list[RoundedAccount]] = defaultdict(list)
    clusters: dict[Key, str | None] = {}
    for inputs, accounts, _ in months:
        cluster, period = inputs.cluster.name, _period(query, inputs, 0)
        for each in accounts:
            groups[key := account_key(cluster, each.account, query.group_by) + period].append(each)
            if clusters.setdefault(key, cluster) != cluster:
                clusters[key] = None
    for key, group in groups.items():
        if len(group) == 1:
            yield key, _Row(group[0].figures, group[0].cents, clusters[key])
        else:
            figures = LineAmounts.total([each.figures for each in group])
            yield key, _Row(figures, column_sums([each.cents for each in group]), clusters[key])


def _rows(months: Sequence[ShownMonth], query: CostQuery, cent: int) -> Iterator[tuple[Key, _Row]]:
    keys = query.pod_keys
    entries = [(month.inputs, each) for month in months for each in month.accounts]
    with (
        ExternalSort(_leaves(months, query), LineAmounts.plus) as leaves,
        # Rounding reads the leaves several times over, and needs only their sums.
        ExternalSort(((path, sum(figures.amounts)) for path, figures in leaves), add) as amounts,
    ):
        roots = {(index,): sum(entry.cents) for index, (_, entry) in enumerate(entries)}
        depths = range(1, len(keys) + 2 + (query.step == "day"))
        ahead = groupby(leaves, lambda leaf: leaf[0][0])
        current = None
        for (path, figures), cents in zip(
            leaves, round_tree(roots, amounts.__iter__, depths, cent), strict=True
        ):
            inputs, entry = entries[path[0]]
            if entry is not current:
                current = entry
                columns = ColumnRounder(entry.cents, (each.amounts for _, each in next(ahead)[1]), cent)
                named = account_values(inputs.cluster.name, entry.account)
            row = _Row(figures, columns.divide(cents, figures.amounts), inputs.cluster.name)
            named.update(zip(keys, path[1:], strict=False))
            period = _period(query, inputs, path[-1])
            if entry.account.namespace in CLUSTER_LINES:
                yield account_key(inputs.cluster.name, entry.account, query.group_by) + period, row
            elif all(named[key] == value for key, value in query.where.items()):
                yield (0, tuple(named[key] for key in query.group_by), *period), row


def _leaves(months: Sequence[ShownMonth], query: CostQuery) -> Iterator[tuple[Key, LineAmounts]]:
    """Yields amounts keyed by the account's number, the values of the pod keys and, if asked for, the day."""
    numbers = count()
    for month in months:
        indexes = {each.account: next(numbers) for each in month.accounts}
        for part in parts_of(month.costs(), indexes, query.pod_keys):
            day = (part.at,) if query.step == "day" else ()
            yield (indexes[part.account], *part.values, *day), figures_of(part.costs, detail=query.detail)


def _period(query: CostQuery, inputs: CostInputs, at: int) -> Period:
    if query.step == "day":
        zone = reporting_zone()
        return day_bounds(day_of(at, zone), zone).within(query.start, query.end)
    return inputs.period if query.step == "month" else Period(query.start, query.end)
