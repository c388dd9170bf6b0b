"""Multiplies quantities by prices, before anything is shared."""

from collections.abc import Mapping
from datetime import date
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cached_property

from capacity.accounting.consumption import (
    ELIGIBLE,
    PINNED,
    Consumption,
    Meters,
    NamespaceConsumption,
    NodeClass,
)
from capacity.accounting.devices import DeviceUnit
from capacity.accounting.resources import CPU, STORAGE
from capacity.pricing.billed import BilledCosts
from capacity.pricing.costs import NODE_COMPONENTS, Costs, Item, node_component, with_device
from capacity.pricing.money import FINE
from capacity.pricing.price_list import PriceList
from capacity.pricing.sources import by_preference, weakest_estimate
from capacity.pricing.terms import EXCLUSIVE_CPU, Terms


class NodePrices:
    """Prices what is held, or left over, on the nodes of one class."""

    def __init__(self, price_list: PriceList, node: NodeClass) -> None:
        self._price_list = price_list
        self._node = node
        self._items: dict[tuple[str, str], Item | None] = {}

    def costs(self, meters: Mapping[str, Mapping[str, int]], times: int = 1) -> Costs:
        costs: Costs = {}
        for part, amounts in meters.items():
            for resource, quantity in amounts.items():
                try:
                    item = self._items[part, resource]
                except KeyError:
                    item = self._items[part, resource] = self._item(part, resource)
                if item and (held := quantity * times):
                    costs[item] = costs.get(item, 0) + held
        return costs

    def surcharge(self, cpu: Item) -> Item | None:
        """Takes the price of CPUs whose part is `PINNED` or `ELIGIBLE`, and returns their surcharge."""
        if cpu.part == ELIGIBLE and not self._is_static:
            return None
        # These CPUs are in the request already, so only the difference is added.
        above = 0 if self._exclusive is None else self._exclusive - (cpu.price or 0)
        source = "" if self._exclusive is None else self._price_list.rate_source
        return Item("surcharge", EXCLUSIVE_CPU, cpu.part, above, source, is_metered=True)

    @cached_property
    def _is_static(self) -> bool:
        return self._price_list.is_static(self._node)

    @cached_property
    def _exclusive(self) -> int | None:
        return self._price_list.on_node(EXCLUSIVE_CPU, self._node)

    def _item(self, part: str, resource: str) -> Item | None:
        price_list = self._price_list
        price = price_list.on_node(resource, self._node)
        if part not in (PINNED, ELIGIBLE):
            source = "" if price is None else price_list.source_on_node(resource, self._node)
            item = Item(node_component(resource), resource, part, price, source, is_metered=True)
            return with_device(item, price_list.devices(self._node).unit(resource))
        return self.surcharge(Item(CPU, CPU, part, price))


def storage_costs(price_list: PriceList, byte_seconds: Mapping[str, int]) -> Costs:
    costs = {}
    for name, held in byte_seconds.items():
        price = price_list.for_storage(name)
        source = "" if price is None else price_list.rate_source
        costs[Item("storage", STORAGE, name, price, source, is_metered=True)] = held
    return costs


def _unit_of(item: Item) -> DeviceUnit:
    size = Fraction(item.size, FINE)
    return DeviceUnit(item.resource, item.card, "", "whole", size if item.card else Fraction(0), size)


class UnusedQuotaPrices:
    """Prices the unused part of quotas and budgets."""

    def __init__(
        self,
        terms: Terms,
        cluster: str,
        day: date,
        price_list: PriceList,
        used: Consumption,
        billed: BilledCosts,
    ) -> None:
        self._billed = billed
        self._price_list = price_list
        self._used = used
        self._items: dict[str, Item] = {}
        self._tags = sorted(
            (tag for tag in terms.quota_tags if tag.applies(cluster, day)),
            key=lambda tag: tag.precedence,
            reverse=True,
        )
        budgets = sorted(
            (budget for budget in terms.budgets if budget.applies(cluster, day)),
            key=lambda budget: budget.precedence,
        )
        self._budgets = {budget.namespace: budget.millicores for budget in budgets}

    def costs(self, tenant: NamespaceConsumption) -> Costs:
        unused: Meters = {}
        tag = next((tag for tag in self._tags if fnmatchcase(tenant.namespace, tag.namespace)), None)
        if tag:
            unused[tag.key] = dict(tenant.unused_quota.get(tag.key, {}))
        if (budget := self._budgets.get(tenant.namespace)) is not None:
            for amounts in unused.values():
                amounts.pop(CPU, None)
            levels = tenant.cpu_levels.items()
            unused["budget"] = {CPU: sum(max(0, budget - level) * seconds for level, seconds in levels)}
        return {
            self._item(resource)._replace(part=part): quantity
            for part, amounts in unused.items()
            for resource, quantity in amounts.items()
            if quantity
        }

    def _item(self, resource: str) -> Item:
        if resource not in self._items:
            unit = self._average_unit(resource)
            # What a slice is, and so what it costs, depends on the node.
            is_divided = unit is not None and unit.cards != 1
            nodes = (node for node, seconds in self._capacity(resource) if seconds > 0)
            by_node = is_divided or self._price_list.is_outranked_by_list(resource, nodes)
            billed = self._on_billed_nodes(resource)
            # A bill outranks the defaults, and only the nodes know what one of their slices is.
            by_node |= bool(billed) and (
                self._price_list.is_estimate or any(0 < each.size != FINE for each, _ in billed)
            )
            unit = unit or next((_unit_of(each) for each, _ in billed if each.size), None)
            price = None if by_node else self._price_list.for_cluster(resource)
            price, source = (
                self._average(resource) if price is None else (price, self._price_list.rate_source)
            )
            item = Item("unused_quota", resource, "", price, source, is_metered=True)
            self._items[resource] = with_device(item, unit)
        return self._items[resource]

    def _average_unit(self, resource: str) -> DeviceUnit | None:
        """Returns a GPU resource's unit, with its size averaged over the nodes' capacity."""
        units = [
            (unit, seconds)
            for node, seconds in self._capacity(resource)
            if seconds > 0 and (unit := self._price_list.devices(node).unit(resource))
        ]
        if not units:
            return None
        cards = sum(unit.cards * seconds for unit, seconds in units)
        return units[0][0]._replace(cards=Fraction(cards, sum(seconds for _, seconds in units)))

    def _average(self, resource: str) -> tuple[int | None, str]:
        """Returns the average price over the nodes' capacity, for a cluster that is priced node by node."""
        amount = quantity = 0
        sources = set()
        for node, seconds in self._capacity(resource):
            if seconds and (price := self._price_list.on_node(resource, node)) is not None:
                sources.add(self._price_list.source_on_node(resource, node))
                amount += price * seconds
                quantity += seconds
        for item, seconds in self._on_billed_nodes(resource):
            sources.add(item.source)
            amount += (item.price or 0) * seconds
            quantity += seconds
        if not quantity:
            return None, ""
        return amount // quantity, weakest_estimate(sources) or by_preference(sources)[-1]

    def _on_billed_nodes(self, resource: str) -> list[tuple[Item, int]]:
        """Returns the charges that add up to the billed nodes' capacity."""
        return [
            (item, seconds)
            for _, _, items in (*self._billed.held, *self._billed.lines)
            for item, seconds in items
            if item.resource == resource and item.component in NODE_COMPONENTS
        ]

    def _capacity(self, resource: str) -> list[tuple[NodeClass, int]]:
        """Returns the unit-seconds that the nodes of each class had."""
        capacity = {
            key: nodes.reserved.get(resource, 0)
            + nodes.idle.get(resource, 0)
            - nodes.overcommit.get(resource, 0)
            for key, nodes in self._used.nodes.items()
        }
        for tenant in self._used.tenants.values():
            for key, meters in tenant.held.items():
                requests = (amounts for part, amounts in meters.items() if part not in (PINNED, ELIGIBLE))
                capacity[key] += sum(amounts.get(resource, 0) for amounts in requests)
        return [(self._used.nodes[key].node_class, seconds) for key, seconds in capacity.items()]
