"""The prices in force in one cluster on one day."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

from capacity.accounting.consumption import NodeClass
from capacity.accounting.devices import DeclaredGpu, DeviceUnit, NodeDevices
from capacity.accounting.gpu_labels import describes_gpus, is_model
from capacity.accounting.node_cpus import POLICY_LABEL, is_declared_static
from capacity.accounting.resources import CPU, MEMORY, STORAGE
from capacity.pricing.list_prices import unit_prices
from capacity.pricing.money import HOUR, priced_unit, to_fine
from capacity.pricing.node_types import NODE_TYPE_LABELS, NodeType
from capacity.pricing.sources import DEFAULT, LIST_PRICE, NODE_PRICE, RATE
from capacity.pricing.terms import (
    ANY_GPU,
    DEFAULT_CURRENCY,
    EXCLUSIVE_CPU,
    HOURS_PER_MONTH,
    NODE_NAME,
    NodePrice,
    Per,
    Rate,
    Terms,
)

# OpenCost's `configs/default.json`, in US dollars.
DEFAULT_RATES = (
    Rate(resource=CPU, price=Decimal("0.031611"), per="hour"),
    Rate(resource=MEMORY, price=Decimal("0.004237"), per="hour"),
    Rate(resource=ANY_GPU, price=Decimal("0.95"), per="hour"),
    Rate(resource=STORAGE, price=Decimal("0.04"), per="month"),
)
_DEFAULT_PRICES = {rate.resource: rate.price for rate in DEFAULT_RATES}
ANY_NODE = NodeClass()
_WHOLE = Fraction(1)


class _Offer(NamedTuple):
    rate: Rate
    price: int


class PriceList:
    """Looks up prices. Each is a fine amount for one unit-second, or None where no price is set."""

    def __init__(self, terms: Terms, cluster: str, day: date) -> None:
        rates = [rate for rate in terms.rates if rate.applies(cluster, day)]
        node_prices = (each for each in terms.node_prices if each.applies(cluster, day))
        self._node_prices = sorted(node_prices, key=precedence, reverse=True)
        self._listed = {each.node_type: each for each in terms.list_prices if each.applies(cluster, day)}
        self._static = [each.node_labels for each in terms.static_nodes if each.applies(cluster, day)]
        declared = (each for each in terms.gpu_resources if each.applies(cluster, day))
        self._gpu_resources = sorted(declared, key=lambda each: each.precedence)
        # Pricing one node asks for its devices again and again.
        self._latest: tuple[NodeClass | None, NodeDevices] = None, NodeDevices({}, {})
        # The defaults are dollars, and would be a wrong figure under any other currency's name.
        self.is_estimate = not rates and not self._node_prices and terms.currency == DEFAULT_CURRENCY
        self._offers = [
            _Offer(rate, _unit_price(rate.price, rate.per, rate.resource))
            for rate in sorted(DEFAULT_RATES if self.is_estimate else rates, key=precedence, reverse=True)
        ]

    @cached_property
    def node_label_keys(self) -> set[str]:
        """The node labels on which some price depends."""
        selectors = [offer.rate.node_labels for offer in self._offers]
        selectors += [each.node_labels for each in self._node_prices] + self._static
        selectors += [each.node_labels for each in self._gpu_resources]
        return {key for labels in selectors for key in labels}.union(NODE_TYPE_LABELS if self._listed else ())

    def essentials(self, node: NodeClass) -> NodeClass:
        """Returns the class without anything that these prices do not depend on."""
        devices = {name: node.capacity[name] for name in self.devices(node).units}
        keys = (*self.node_label_keys, POLICY_LABEL, *filter(describes_gpus, node.labels if devices else ()))
        labels = {key: node.labels[key] for key in keys if key in node.labels}
        return NodeClass(
            labels, node.capacity if self._node_prices or self._listed else devices, node.serverless
        )

    def devices(self, node: NodeClass) -> NodeDevices:
        """Returns the node's GPUs and DRA devices, as its labels and the administrator describe them."""
        if node is not self._latest[0]:
            declared = {
                each.resource: DeclaredGpu(each.per_card, each.gpu_model)
                for each in self._gpu_resources
                if _selects(each.node_labels, node)
            }
            self._latest = node, NodeDevices(node.labels, node.capacity, declared)
        return self._latest[1]

    def on_node(self, resource: str, node: NodeClass) -> int | None:
        """Prices one unit as Kubernetes counts it, so a slice of a card costs its part of the card."""
        return self._with_source(resource, node)[0]

    def source_on_node(self, resource: str, node: NodeClass) -> str:
        """Returns where the price that `on_node` gives comes from."""
        return self._with_source(resource, node)[1]

    def list_prices_on(self, node: NodeClass) -> dict[str, int]:
        """Returns the list price of each of the node's resources, whether or not a better price exists."""
        if not (self._listed and (listed := self._listed.get(NodeType.of(node.labels)))):
            return {}
        return unit_prices(listed, node, self.devices(node), _DEFAULT_PRICES)

    def is_outranked_by_list(self, resource: str, nodes: Iterable[NodeClass]) -> bool:
        """Returns whether `for_cluster` gives only a default, while one of these nodes has a list price."""
        return self.is_estimate and any(resource in self.list_prices_on(node) for node in nodes)

    @property
    def rate_source(self) -> str:
        """Where the prices of `for_cluster` and `for_storage` come from."""
        return DEFAULT if self.is_estimate else RATE

    def for_cluster(self, resource: str) -> int | None:
        return self._rate(resource, ANY_NODE, self.devices(ANY_NODE).unit(resource))

    def for_storage(self, storage_class: str) -> int | None:
        return self._rate(STORAGE, ANY_NODE, None, storage_class)

    def is_static(self, node: NodeClass) -> bool:
        if node.serverless:
            return False
        return is_declared_static(node.labels) or any(_selects(labels, node) for labels in self._static)

    def _with_source(self, resource: str, node: NodeClass) -> tuple[int | None, str]:
        """Takes the first of a node price, a rate, a list price and a default."""
        devices = self.devices(node)
        if resource != EXCLUSIVE_CPU:
            for whole in self._node_prices:
                if _selects(whole.node_labels, node) and (weights := weights_of(whole, node, devices)):
                    if resource not in weights:
                        return None, NODE_PRICE
                    share = weights[resource] / sum(weights.values())
                    return to_fine(_per_second(whole) * share / node.capacity[resource]), NODE_PRICE
        price = self._rate(resource, node, devices.unit(resource))
        if (price is None or self.is_estimate) and resource in (listed := self.list_prices_on(node)):
            return listed[resource], LIST_PRICE
        return price, self.rate_source

    def _rate(
        self, resource: str, node: NodeClass, unit: DeviceUnit | None, storage_class: str = ""
    ) -> int | None:
        for name, size in priced_names(resource, unit).items():
            for rate, price in self._offers:
                if (
                    rate.resource == name
                    and rate.storage_class in ("", storage_class)
                    and _selects(rate.node_labels, node)
                    and fits_model(rate, unit)
                ):
                    return price * size.numerator // size.denominator
        return None


def priced_names(resource: str, unit: DeviceUnit | None) -> dict[str, Fraction]:
    """Returns the names that can price a resource, best first, and how much of each one unit is."""
    if unit is None:
        return {resource: _WHOLE}
    # The name of a card always means the whole card, also where the node advertises slices under it.
    return {unit.resource: unit.units} | dict.fromkeys((unit.card, ANY_GPU) if unit.card else (), unit.cards)


def fits_model(rate: Rate, unit: DeviceUnit | None) -> bool:
    return not rate.gpu_model or (unit is not None and is_model(rate.gpu_model, unit.model))


def _selects(labels: Mapping[str, str], node: NodeClass) -> bool:
    return labels.items() <= node.labels.items()


def _per_second(priced: Rate | NodePrice) -> Fraction:
    return _divided(priced.price, priced.per)


# Every cluster and day has a price list of its own, and fractions are slow.
@lru_cache(4000)
def _divided(price: Decimal, per: Per) -> Fraction:
    return Fraction(price) / (HOUR * (HOURS_PER_MONTH if per == "month" else 1))


@lru_cache(4000)
def _unit_price(price: Decimal, per: Per, resource: str) -> int:
    return to_fine(_divided(price, per) / priced_unit(resource)[0])


def weights_of(whole: NodePrice, node: NodeClass, devices: NodeDevices) -> dict[str, Fraction]:
    """Returns the price ratio for the resources that the node has, or nothing if all those weights are 0.

    The resources into which cards are divided share the cards' weight, each by the cards that it stands for.
    """
    groups: dict[tuple[str, str], dict[str, Fraction]] = defaultdict(dict)
    for resource, amount in node.capacity.items():
        unit = devices.units.get(resource)
        names = priced_names(resource, unit)
        name = next((name for name in names if name in whole.ratio), None)
        if name and amount > 0:
            groups[name, unit.card if unit else ""][resource] = amount * names[name]
    weights = {
        resource: Fraction(whole.ratio[name]) * size / sum(sizes.values())
        for (name, _), sizes in groups.items()
        for resource, size in sizes.items()
    }
    return weights if any(weights.values()) else {}


def precedence(priced: Rate | NodePrice) -> tuple[bool, int, int, bool, date, Fraction]:
    model, storage_class = (priced.gpu_model, priced.storage_class) if isinstance(priced, Rate) else ("", "")
    selectors = len(priced.node_labels) + bool(model) + bool(storage_class)
    is_one_node = any(key in priced.node_labels for key in (NODE_NAME, "kubernetes.io/hostname"))
    # The price comes last so that the order in which rates were entered never matters.
    since = priced.start or date.min
    return is_one_node, selectors, len(model), bool(priced.cluster), since, _per_second(priced)
