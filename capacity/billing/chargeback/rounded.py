"""One cluster's month in cents, for everybody. These types are also the format of a `PricedMonth`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from msgspec import Struct

from capacity.billing.chargeback.cluster_month import ClusterMonthCosts
from capacity.pricing.columns import ColumnRounder, round_table
from capacity.pricing.costs import Account, Costs, Quantities, add_all, summed_items
from capacity.pricing.figures import LineAmounts, Numbers, amounts_of, column_sums, figures_of
from capacity.pricing.lines import CLUSTER_LINES, COMPONENTS
from capacity.pricing.money import to_cents
from capacity.pricing.rounding import apportion, round_tree


class DailyCents(Struct, array_like=True, gc=False):
    days: tuple[int, ...] = ()  # the days of the month on which there is a line
    cents: dict[str, list[int]] = {}  # on each of those days, for the components that have any

    @classmethod
    def total(cls, parts: Iterable["DailyCents"]) -> "DailyCents":
        alike: dict[tuple[int, ...], dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
        for part in parts:
            components = alike[part.days]
            for name, cents in part.cents.items():
                components[name].append(cents)
        days = tuple(sorted({*chain.from_iterable(alike)}))
        sums: dict[str, dict[int, int]] = defaultdict(lambda: dict.fromkeys(days, 0))
        for own_days, components in alike.items():
            for name, rows in components.items():
                for day, amount in zip(own_days, column_sums(rows), strict=True):
                    sums[name][day] += amount
        return cls(days, {name: list(each.values()) for name, each in sums.items()})


class RoundedAccount(Struct, array_like=True, gc=False):
    account: Account
    cents: Numbers  # by component
    figures: LineAmounts
    unpriced: Quantities
    daily: DailyCents  # empty unless it was asked for


class RoundedMonth(Struct, array_like=True):
    accounts: list[RoundedAccount]
    other_zones: set[str]  # see `ConsumptionReader`

    def by_payer(self) -> "RoundedMonth":
        """Adds up each payer's namespaces, under an empty name. Nothing is rounded again."""
        groups = defaultdict(list)
        for each in self.accounts:
            is_cluster_line = each.account.namespace in CLUSTER_LINES
            groups[each.account if is_cluster_line else Account("", each.account.payer)].append(each)
        accounts = [
            RoundedAccount(
                account,
                column_sums(each.cents for each in group),
                LineAmounts.total([each.figures for each in group]),
                summed_items(each.unpriced for each in group),
                DailyCents.total(each.daily for each in group),
            )
            for account, group in groups.items()
        ]
        return RoundedMonth(accounts, self.other_zones)


def round_month(monthly: ClusterMonthCosts, *, detail: bool, daily: bool) -> RoundedMonth:
    """Rounds the total once, and hands it down to namespaces and then to those who paid for each."""
    cent = monthly.cent
    costs: dict[Account, Costs] = defaultdict(dict)
    for part in (monthly.opening, *(day.costs for day in monthly.days)):
        for account, items in part.items():
            add_all(costs[account], items)
    figures = {account: figures_of(costs[account], detail=detail) for account in sorted(costs)}
    leaves = [(account, sum(each.amounts)) for account, each in figures.items()]
    total = to_cents(sum(amount for _, amount in leaves), cent)
    totals = list(round_tree({(): total}, lambda: leaves, (0, 1, 2), cent))
    table = round_table(totals, [each.amounts for each in figures.values()], cent)
    accounts = [
        RoundedAccount(
            account,
            tuple(cents),
            each,
            [(item, quantity) for item, quantity in costs[account].items() if item.price is None],
            _divide(cents, _amounts_by_day(monthly, account), cent) if daily else DailyCents(),
        )
        for (account, each), cents in zip(figures.items(), table, strict=True)
    ]
    return RoundedMonth(accounts, monthly.reader.other_zones)


def _amounts_by_day(monthly: ClusterMonthCosts, account: Account) -> dict[int, Sequence[int]]:
    amounts: dict[int, Sequence[int]] = (
        {1: amounts_of(monthly.opening[account])} if account in monthly.opening else {}
    )
    for each in monthly.days:
        if account in each.costs:
            own, day = amounts_of(each.costs[account]), each.day.day
            amounts[day] = column_sums([amounts[day], own]) if day in amounts else own
    return amounts


def _divide(cents: Sequence[int], amounts: Mapping[int, Sequence[int]], cent: int) -> DailyCents:
    """Divides an account's cents among its days, exactly as a report by day does."""
    totals = list(map(sum, amounts.values()))
    columns = ColumnRounder(cents, amounts.values(), cent)
    rows = map(columns.divide, apportion(sum(cents), totals, totals, cent), amounts.values())
    by_component = zip(COMPONENTS, zip(*rows, strict=True), strict=True)
    return DailyCents(tuple(amounts), {name: list(each) for name, each in by_component if any(each)})
