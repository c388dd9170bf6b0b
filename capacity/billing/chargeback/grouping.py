"""Turns rounded accounts into lines: it divides each account's cents, then filters and sums them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from operator import add
from typing import NamedTuple

from capacity.accounting.periods import Period, day_bounds, day_of
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts, CostInputs
from capacity.billing.chargeback.external_sort import ExternalSort, Key, Spool
from capacity.billing.chargeback.parts import parts_of
from capacity.billing.chargeback.query import CostQuery
from capacity.billing.chargeback.rounded import RoundedAccount
from capacity.history.times import reporting_zone
from capacity.pricing.columns import ColumnRounder
from capacity.pricing.costs import Account
from capacity.pricing.figures import LineAmounts, LineKey, Numbers, column_sums
from capacity.pricing.lines import CLUSTER_LINES, UNALLOCATED
from capacity.pricing.money import cent_of
from capacity.pricing.rounding import round_tree


class ShownMonth(NamedTuple):
    """The accounts of one cluster and month that the viewer may see and the query selects."""

    inputs: CostInputs
    accounts: list[RoundedAccount]
    costs: Callable[[], ClusterMonthCosts]  # works them out again if they were not kept


LineSum = tuple[LineKey, LineAmounts, Numbers]  # what `line_of` takes
_Row = tuple[LineAmounts, Numbers, str | None]  # with the cents, and the cluster if there is only one


def _plus(one: _Row, other: _Row) -> _Row:
    return one[0].plus(other[0]), tuple(map(add, one[1], other[1])), one[2] if one[2] == other[2] else None


def account_values(cluster: str, account: Account) -> dict[str, str]:
    return {
        "cluster": cluster,
        "namespace": account.namespace,
        "team": account.payer.team or UNALLOCATED,
        "cost-center": account.payer.cost_center or UNALLOCATED,
    }


def sums_of(months: Sequence[ShownMonth], query: CostQuery, currency: str) -> Iterator[LineSum]:
    found = _whole_accounts(months, query) if query.is_by_account else _rows(months, query, cent_of(currency))
    with ExternalSort(found, _plus) as rows:
        for (place, values, start, end), (figures, cents, cluster) in rows:
            if place:
                group, keys = CLUSTER_LINES[place - 1], dict(zip(("cluster",), values, strict=False))
            else:
                group, keys = "/".join(values), dict(zip(query.group_by, values, strict=True))
            yield LineKey(group, keys, cluster, start, end), figures, cents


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
            yield key, (group[0].figures, group[0].cents, clusters[key])
        else:
            figures = LineAmounts.total([each.figures for each in group])
            yield key, (figures, column_sums([each.cents for each in group]), clusters[key])


def _rows(months: Sequence[ShownMonth], query: CostQuery, cent: int) -> Iterator[tuple[Key, _Row]]:
    """Hands each account's cents down to its leaves, and yields those that the query selects."""
    entries = [(month.inputs, each) for month in months for each in month.accounts]
    rounders = [ColumnRounder(each.cents, (), cent) for _, each in entries]
    with ExitStack() as files:
        leaves: Spool[tuple[Key, LineAmounts]] = files.enter_context(Spool())
        # Rounding reads the leaves several times over, and needs only their sums.
        amounts: Spool[tuple[Key, int]] = files.enter_context(Spool())
        with ExternalSort(_leaves(months, query), LineAmounts.plus) as ordered:
            for leaf in ordered:
                path, figures = leaf
                leaves.append(leaf)
                amounts.append((path, sum(figures.amounts)))
                rounders[path[0]].expect(figures.amounts)
        roots = {(index,): sum(entry.cents) for index, (_, entry) in enumerate(entries)}
        depths = range(1, len(query.pod_keys) + 2 + (query.step == "day"))
        rounded = round_tree(
            roots, amounts.__iter__, depths, cent, lambda level: files.enter_context(Spool(level))
        )
        current = None
        for (path, figures), cents in zip(leaves, rounded, strict=True):
            if path[0] != current:
                current = path[0]
                inputs, entry = entries[current]
                key_of, columns = _line_keys(query, inputs, entry.account), rounders[current]
            by_column = columns.divide(cents, figures.amounts)
            if key := key_of(path):
                yield key, (figures, tuple(by_column), inputs.cluster.name)


def _line_keys(query: CostQuery, inputs: CostInputs, account: Account) -> Callable[[Key], Key | None]:
    """Returns a function that gives the key of a leaf's line, or None if the filters leave the leaf out."""
    cluster, by_day, whole = (
        inputs.cluster.name,
        query.step == "day",
        _period(query, inputs, inputs.period.start),
    )
    own = account_key(cluster, account, query.group_by) if account.namespace in CLUSTER_LINES else None
    named = account_values(cluster, account)
    # A leaf's path follows the account's values. It starts with the account's number.
    opening, names = tuple(named.values()), [*named, "", *query.pod_keys]
    shown = [names.index(key) for key in query.group_by]
    filters = [(names.index(key), value) for key, value in query.where.items()]

    def key_of(path: Key) -> Key | None:
        start, end = _period(query, inputs, path[-1]) if by_day else whole
        if own:
            return *own, start, end
        values = opening + path
        for place, value in filters:
            if values[place] != value:
                return None
        return 0, tuple(map(values.__getitem__, shown)), start, end

    return key_of


def _leaves(months: Sequence[ShownMonth], query: CostQuery) -> Iterator[tuple[Key, LineAmounts]]:
    numbers = count()
    for month in months:
        yield from parts_of(month.costs(), {each.account: next(numbers) for each in month.accounts}, query)


def _period(query: CostQuery, inputs: CostInputs, at: int) -> Period:
    if query.step == "day":
        zone = reporting_zone()
        return day_bounds(day_of(at, zone), zone).within(query.start, query.end)
    return inputs.period if query.step == "month" else Period(query.start, query.end)
