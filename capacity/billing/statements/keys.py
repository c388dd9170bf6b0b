"""The keys by which a statement stores its lines and its pod detail, and sums over them."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Protocol

from msgspec.structs import replace

from capacity.billing.chargeback.external_sort import ExternalSort, Key
from capacity.pricing.lines import CLUSTER_LINES, COMPONENTS, Charge, Line
from capacity.pricing.sources import BILLED, by_preference

LINE_KEYS = ("cluster", "team", "cost-center", "namespace")
DETAIL_KEYS = (*LINE_KEYS, "workload", "pod", "uid", "node")

_SUMMED = (
    "total",
    "unrounded_total",
    "cpu_core_hours",
    "exclusive_cpu_core_hours",
    "memory_gib_hours",
    "gpu_hours",
    "storage_gib_hours",
)


class _Keyed(Protocol):
    @property
    def group(self) -> str: ...

    @property
    def keys(self) -> Mapping[str, str]: ...


def is_cluster_line(line: _Keyed) -> bool:
    """Returns whether a line is `__idle__` or the like, and not a team or label value of that name."""
    return line.group in CLUSTER_LINES and line.keys.keys() <= {"cluster"}


def account_of(line: Line) -> tuple[str, ...]:
    """Returns a line's values of `LINE_KEYS`. A cluster line has its name in place of a namespace."""
    keys = {"namespace": line.group} | line.keys
    return tuple(keys.get(key, "") for key in LINE_KEYS)


def regrouped(lines: Iterable[Line], group_by: tuple[str, ...], *, detail: bool) -> Iterator[Line]:
    """Sums lines by `group_by`, in a chargeback's order and in bounded memory. Nothing is rounded again."""

    def keyed(line: Line) -> tuple[Key, Line]:
        keys = {key: line.keys[key] for key in group_by if key in line.keys}
        place = CLUSTER_LINES.index(line.group) + 1 if is_cluster_line(line) else 0
        group = line.group if place else "/".join(keys.values())
        return (place, *keys.values()), replace(
            line, keys=keys, group=group, charges=line.charges if detail else ()
        )

    with ExternalSort(map(keyed, lines), _plus) as groups:
        yield from (line for _, line in groups)


def _plus(one: Line, other: Line) -> Line:
    return replace(
        one,
        cluster=one.cluster if one.cluster == other.cluster else None,
        estimated=one.estimated or other.estimated,
        costs=_added(one.costs, other.costs),
        extras=_added(one.extras, other.extras),
        corrects=tuple(sorted({*one.corrects, *other.corrects})),
        price_sources=by_preference((*one.price_sources, *other.price_sources)),
        charges=merged((*one.charges, *other.charges)),
        **{name: getattr(one, name) + getattr(other, name) for name in _SUMMED},
    )


def _added(one: Mapping[str, Decimal], other: Mapping[str, Decimal]) -> dict[str, Decimal]:
    return {name: amount + other[name] for name, amount in one.items()}


def merged(charges: Iterable[Charge]) -> tuple[Charge, ...]:
    """Merges the charges that have the same reason and price. Prices from a bill are averaged."""
    sums: dict[Charge, Charge] = {}
    for charge in charges:
        reason = replace(charge, amount=Decimal(0), quantity=None)
        if is_billed := charge.price_source in BILLED:
            reason = replace(reason, price=None)
        if known := sums.get(reason):
            quantity = None if charge.quantity is None else charge.quantity + (known.quantity or 0)
            amount = charge.amount + known.amount
            price = round(amount / quantity, 15) if is_billed and quantity else charge.price
            charge = replace(charge, amount=amount, quantity=quantity, price=price)
        sums[reason] = charge
    return tuple(sorted(sums.values(), key=lambda each: (COMPONENTS.index(each.component), each.resource)))
