"""Sums a line's unrounded amounts, and builds the `Line` from them."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from operator import add

from msgspec import Struct

from capacity.accounting.resources import CPU, MEMORY, STORAGE
from capacity.pricing.billed import AveragePrices
from capacity.pricing.costs import (
    NODE_COMPONENTS,
    Costs,
    Item,
    Quantities,
    add_items,
    priced_hours,
    summed_items,
)
from capacity.pricing.lines import COMPONENTS, EXTRAS, Charge, Line
from capacity.pricing.money import (
    FINE,
    HOUR,
    cent_of,
    from_cents,
    priced_unit,
    to_cents,
    to_decimal,
)
from capacity.pricing.sources import BILLED, ESTIMATES, by_preference
from capacity.pricing.terms import ANY_GPU, EXCLUSIVE_CPU

Numbers = tuple[int, ...]

_COLUMN = {name: index for index, name in enumerate(COMPONENTS)}
_EXTRA = {name: index for index, name in enumerate(EXTRAS)}
_HOURS = (CPU, EXCLUSIVE_CPU, MEMORY, ANY_GPU, STORAGE)
# How many of each of `LineAmounts.seconds` make an hour of what is priced.
UNIT_SECONDS = tuple(HOUR * (FINE if name == ANY_GPU else priced_unit(name)[0]) for name in _HOURS)
_NONE = Decimal(0)
_HOURS_OF_COMPONENT = {"cpu": 0, "surcharge": 1, "memory": 2, "gpu": 3, "storage": 4}


class LineAmounts(Struct, frozen=True, array_like=True, gc=False):
    """It holds tuples because a report by pod makes millions, and the garbage collector skips those."""

    amounts: Numbers  # fine amounts, in the order of `COMPONENTS`
    extras: Numbers  # fine amounts, in the order of `EXTRAS`
    seconds: Numbers  # unit-seconds, in the order of `_HOURS`; for GPUs, card-seconds times `FINE`
    sources: frozenset[str]  # of the prices
    items: tuple[tuple[Item, int], ...]  # all of them if detail was asked for, else only corrections

    @property
    def estimated(self) -> bool:
        return not ESTIMATES.isdisjoint(self.sources)

    def plus(self, other: "LineAmounts") -> "LineAmounts":
        return LineAmounts(
            tuple(map(add, self.amounts, other.amounts)),
            tuple(map(add, self.extras, other.extras)),
            tuple(map(add, self.seconds, other.seconds)),
            self.sources if other.sources <= self.sources else self.sources | other.sources,
            tuple(summed_items((self.items, other.items))) if other.items else self.items,
        )

    def times(self, factor: int) -> "LineAmounts":
        return LineAmounts(
            tuple([each and each * factor for each in self.amounts]),
            tuple([each * factor for each in self.extras]) if any(self.extras) else self.extras,
            tuple([each * factor for each in self.seconds]),
            self.sources,
            self.items and tuple((item, quantity * factor) for item, quantity in self.items),
        )

    @classmethod
    def total(cls, parts: Sequence["LineAmounts"]) -> "LineAmounts":
        return cls(
            column_sums([each.amounts for each in parts]),
            column_sums([each.extras for each in parts]),
            column_sums([each.seconds for each in parts]),
            frozenset().union(*[each.sources for each in parts]),
            tuple(summed_items([each.items for each in parts])),
        )


def column_sums(rows: Iterable[Sequence[int]]) -> Numbers:
    return tuple(map(sum, zip(*rows, strict=True)))


def amounts_of(costs: Costs) -> list[int]:
    """Returns the `amounts` of `figures_of` alone."""
    amounts = [0] * len(COMPONENTS)
    for item, quantity in costs.items():
        amounts[_COLUMN[item.component]] += quantity * (item.price or 0)
    return amounts


def figures_of(costs: Costs, *, detail: bool = False) -> LineAmounts:
    amounts, extras, seconds = [0] * len(COMPONENTS), [0] * len(EXTRAS), [0] * len(_HOURS)
    sources = set()
    items: Quantities = []
    for item, quantity in costs.items():
        amount = quantity * (item.price or 0)
        amounts[_COLUMN[item.component]] += amount
        sources.add(item.source)
        if item.is_metered and item.component in _HOURS_OF_COMPONENT:
            size = (item.size or FINE) if item.component == "gpu" else 1
            seconds[_HOURS_OF_COMPONENT[item.component]] += quantity * size
        if item.part in _EXTRA and item.component in NODE_COMPONENTS:
            extras[_EXTRA[item.part]] += amount
        if detail or item.component == "correction":
            items.append((item, quantity))
    return LineAmounts(tuple(amounts), tuple(extras), tuple(seconds), frozenset(sources), tuple(items))


class LineKey(Struct, frozen=True, gc=False):
    group: str
    keys: dict[str, str]
    cluster: str | None
    start: int
    end: int


def line_of(heading: LineKey, figures: LineAmounts, cents: Numbers, currency: str, *, detail: bool) -> Line:
    cent, zero = cent_of(currency), from_cents(0, currency)

    def money(cents: int) -> Decimal:
        return from_cents(cents, currency) if cents else zero

    cpu, exclusive, memory, gpu, storage = (
        to_decimal(seconds, unit) if seconds else _NONE
        for seconds, unit in zip(figures.seconds, UNIT_SECONDS, strict=True)
    )
    return Line(
        group=heading.group,
        keys=heading.keys,
        cluster=heading.cluster,
        period_start=heading.start,
        period_end=heading.end,
        currency=currency,
        estimated=figures.estimated,
        total=money(sum(cents)),
        unrounded_total=to_decimal(sum(figures.amounts)),
        costs=dict(
            zip(COMPONENTS, [from_cents(each, currency) if each else zero for each in cents], strict=True)
        ),
        extras={
            name: money(to_cents(amount, cent)) if amount else zero
            for name, amount in zip(EXTRAS, figures.extras, strict=True)
        },
        cpu_core_hours=cpu,
        exclusive_cpu_core_hours=exclusive,
        memory_gib_hours=memory,
        gpu_hours=gpu,
        storage_gib_hours=storage,
        corrects=corrected_months(figures),
        charges=charges_of(dict(figures.items)) if detail else (),
        price_sources=by_preference(figures.sources),
    )


def corrected_months(figures: LineAmounts) -> tuple[str, ...]:
    return tuple(sorted({item.part for item, _ in figures.items if item.component == "correction"}))


def charges_of(costs: Costs) -> tuple[Charge, ...]:
    def order(item: Item) -> tuple[int, str, bool, str, int, str]:
        column = _COLUMN[item.component]
        return column, item.resource, not item.is_metered, item.part, item.price or 0, item.source

    averaged: AveragePrices[None] = AveragePrices()
    merged: Costs = {}
    for item, quantity in costs.items():
        if item.is_metered and item.source in BILLED:  # a bill has another price for every node and hour
            averaged.add(None, item._replace(price=0), quantity, quantity * (item.price or 0))
        else:
            merged[item] = quantity
    for _, items in averaged:
        add_items(merged, items)
    return tuple(_charge(item, merged[item]) for item in sorted(merged, key=order))


def _charge(item: Item, quantity: int) -> Charge:
    amount = to_decimal(quantity * (item.price or 0))
    origin = item.estimated, item.source, item.resource_id
    if not item.is_metered:
        return Charge(item.component, item.resource, item.part, amount, None, "", None, *origin)
    numerator, denominator, unit, price = _hourly(item)
    hours = to_decimal(quantity * numerator, denominator)
    return Charge(item.component, item.resource, item.part, amount, hours, unit, price, *origin)


@lru_cache(4000)
def _hourly(item: Item) -> tuple[int, int, str, Decimal | None]:
    """Returns the fraction of `priced_hours`, their name, and the price of one."""
    each, unit = priced_hours(item)
    price = (
        None if item.price is None else to_decimal(item.price * each.denominator, FINE * each.numerator, 15)
    )
    return each.numerator, each.denominator, unit, price
