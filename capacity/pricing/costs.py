"""Costs before rounding, kept as quantity and price so that each can be explained."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from capacity.accounting.devices import DeviceUnit
from capacity.accounting.resources import CPU, MEMORY, is_gpu
from capacity.pricing.money import FINE, HOUR, priced_unit, to_fine
from capacity.pricing.sources import ESTIMATES, weakest_estimate
from capacity.pricing.terms import Payer

NODE_COMPONENTS = ("cpu", "memory", "gpu", "other")
_OWN_COMPONENTS = (*NODE_COMPONENTS, "storage", "unused_quota")
_OWN_AMOUNTS = ("network", "load_balancer")  # a bill gives these without a quantity


class Account(NamedTuple):
    """A namespace with one payer, or a cluster line such as idle. A viewer sees all of it or none of it."""

    namespace: str
    payer: Payer = Payer()


class Item(NamedTuple):
    """The key of one charge: its component, resource, part and price."""

    component: str
    resource: str
    part: str
    price: int | None = 1  # a fine amount (see `money`) for one unit-second; None if unpriced
    # One of `sources.SOURCES`. A share of another cost has a source only if that cost is an estimate.
    source: str = ""
    is_metered: bool = False  # if False, the quantity is a share of another cost, as a fine amount
    card: str = ""  # for a GPU, the name of the whole card
    size: int = 0  # for a GPU or a DRA device, the cards or devices in one metered unit, times `FINE`
    resource_id: str = ""  # as the cloud's bill names it

    @property
    def estimated(self) -> bool:
        return self.source in ESTIMATES

    @property
    def shared_as(self) -> str:
        """The resource whose idle it shares in. A card is one resource, however it is divided."""
        return self.card or self.resource


Costs = dict[Item, int]  # the quantity of each
Quantities = list[tuple[Item, int]]  # `Costs` in a form that JSON can hold


def node_component(resource: str) -> str:
    if resource in (CPU, MEMORY):
        return resource
    return "gpu" if is_gpu(resource) else "other"


def with_device(item: Item, unit: DeviceUnit | None) -> Item:
    """Says in an item what its metered unit is, if that is a GPU or a DRA device."""
    if unit is None:
        return item
    component = "gpu" if unit.card and item.component in NODE_COMPONENTS else item.component
    size = to_fine(unit.cards or unit.units)
    return item._replace(component=component, resource=unit.resource, card=unit.card, size=size)


def priced_hours(item: Item) -> tuple[Fraction, str]:
    """Returns one metered unit-second in the hours that prices are given for, and the name of those."""
    if item.size:
        return Fraction(item.size, FINE * HOUR), "GPU-hours" if item.card else "unit-hours"
    size, unit = priced_unit(item.resource)
    return Fraction(1, size * HOUR), unit


def add(costs: Costs, item: Item, quantity: int) -> None:
    if quantity:
        costs[item] = costs.get(item, 0) + quantity


def add_all(costs: Costs, others: Costs) -> None:
    for item, quantity in others.items():
        costs[item] = costs.get(item, 0) + quantity


def add_items(costs: Costs, items: Iterable[tuple[Item, int]]) -> None:
    for item, quantity in items:
        costs[item] = costs.get(item, 0) + quantity


def summed_items(parts: Iterable[Iterable[tuple[Item, int]]]) -> Quantities:
    costs: Costs = {}
    for items in filter(None, parts):
        add_items(costs, items)
    return list(costs.items())


def amount_of(costs: Costs) -> int:
    return sum(quantity * item.price for item, quantity in costs.items() if item.price)


def estimate_in(costs: Costs, resource: str = "") -> str:
    """Returns the `source` for a share of these costs, or of their part for one resource."""
    return weakest_estimate(item.source for item in costs if resource in ("", item.shared_as))


def own_amount(costs: Costs) -> int:
    """Returns the cost before shares and surcharges, which is the weight for proportional sharing."""
    return sum(
        quantity * item.price
        for item, quantity in costs.items()
        if item.price and item.component in (_OWN_COMPONENTS if item.is_metered else _OWN_AMOUNTS)
    )


def by_resource(costs: Costs, components: tuple[str, ...] = NODE_COMPONENTS) -> dict[str, int]:
    amounts: dict[str, int] = {}
    for item, quantity in costs.items():
        if item.price and item.component in components:
            amounts[item.shared_as] = amounts.get(item.shared_as, 0) + quantity * item.price
    return amounts
