"""What a cloud's bill charges to one cluster in a part of a day, before any sharing.

None of it depends on rates or owners, so it is stored and used again until a bill or the history changes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from capacity.accounting.consumption import NodeClass
from capacity.pricing.costs import Item, Quantities
from capacity.pricing.terms import Assignment

K = TypeVar("K", bound=Hashable)

WHOLE_CLUSTER = ""  # the pool in which idle is shared, unless it is shared node by node
# The `part` of the charges that are not metered.
APPORTIONED = "apportioned"
CLUSTER_TRAFFIC = "cluster_traffic"
ASSIGNED_PART = "assigned:"  # followed by the name of the rule
BILLED_LATE = "billed_late"
NO_PODS = "no_pods"
NOT_JOINED = "not_in_cluster"


class PinnedCpus(NamedTuple):
    """Exclusive CPUs on billed nodes. Their surcharge depends on a rate, so the ledger works it out."""

    tenant: str
    pool: str
    class_id: str
    cpu: Item  # the billed price of these CPUs, with the part `pinned` or `eligible`
    quantity: int


class BilledCosts(Struct, omit_defaults=True):
    held: list[tuple[str, str, Quantities]] = []  # by a key of `Consumption.tenants`, and by pool
    lines: list[tuple[str, str, Quantities]] = []  # by one of the cluster's own lines, and by pool
    pinned: list[PinnedCpus] = []
    classes: dict[str, NodeClass] = {}  # of `pinned`
    load_balancers: list[tuple[str, dict[str, str], Quantities]] = []  # by namespace and its labels
    traffic: int = 0  # that the bill gives to the cluster, and to no one node
    assigned: list[tuple[Assignment, int]] = []

    def extend(self, other: "BilledCosts") -> None:
        self.held += other.held
        self.lines += other.lines
        self.pinned += other.pinned
        self.classes |= other.classes
        self.load_balancers += other.load_balancers
        self.traffic += other.traffic
        self.assigned += other.assigned


class AveragePrices(Generic[K]):
    """Sums quantities that have many prices, and gives each sum its average price.

    Without this, a namespace would have a charge for every node and hour.
    """

    def __init__(self) -> None:
        self._sums: dict[K, dict[Item, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))

    def add(self, key: K, item: Item, quantity: int, amount: int) -> None:
        """Takes an item whose price is 0, or None if it is to stay unpriced."""
        sums = self._sums[key][item]
        sums[0] += quantity
        sums[1] += amount

    def __iter__(self) -> Iterator[tuple[K, Quantities]]:
        for key, items in self._sums.items():
            priced = [
                (item if item.price is None else item._replace(price=amount // quantity), quantity)
                for item, (quantity, amount) in items.items()
                if quantity
            ]
            yield key, priced
