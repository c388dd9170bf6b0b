"""All the rates and billing rules of a chargeback, as one plain value.

`Terms` survives `msgspec.json` unchanged and is frozen into statements, so fields are only ever added.
Dates are days of the reporting zone: `start` is included, `end` is not, and None is open.
Clusters are named, and an empty `cluster` means every cluster.
"""

from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Literal

from msgspec import Struct

from capacity.accounting import consumption
from capacity.pricing.node_types import NodeType
from capacity.pricing.patterns import PatternIndex

Per = Literal["hour", "month"]
Method = Literal["proportional", "even"]

HOURS_PER_MONTH = 730
DEFAULT_CURRENCY = "USD"

# Priced resources that are not Kubernetes resource names.
EXCLUSIVE_CPU = "cpu-exclusive"
ANY_GPU = "*/gpu"  # each card that has no price under its own name
# Selects one node by name wherever node labels select nodes.
NODE_NAME = consumption.NODE_NAME


class Dated(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cluster: str = ""
    start: date | None = None
    end: date | None = None

    def applies(self, cluster: str, day: date) -> bool:
        return (
            self.cluster in ("", cluster)
            and (self.start is None or self.start <= day)
            and (self.end is None or day < self.end)
        )


class Rate(Dated, frozen=True, kw_only=True):
    """The price of one core, GiB, GPU card or unit.

    The rate with the most selectors (node labels, a GPU model or a storage class) wins, then one that names
    the cluster, then the latest `start`. So a new rate replaces an older one with the same selectors, which
    needs no `end`.
    """

    resource: str
    price: Decimal
    per: Per
    node_labels: dict[str, str] = {}
    storage_class: str = ""
    gpu_model: str = ""  # whole words of the model's name


class NodePrice(Dated, frozen=True, kw_only=True):
    """The price of each whole node that matches. It replaces all rates there except `cpu-exclusive`."""

    price: Decimal
    per: Per
    # Weights by resource, such as cpu 3, memory 1. Those that a node lacks are left out.
    ratio: dict[str, Decimal]
    node_labels: dict[str, str] = {}


class ListPrice(Dated, frozen=True, kw_only=True):
    """A cloud's public price for an hour of one type of node. It prices whatever has no rate there."""

    node_type: NodeType
    price: Decimal | None = None  # for the whole node; None where the cloud prices its parts
    is_upper_bound: bool = False  # it is the on-demand price, for a spot node
    core_price: Decimal | None = None
    gib_price: Decimal | None = None
    gpu_price: Decimal | None = None
    # The size that is billed at those prices. None stands for the node's capacity.
    cores: Decimal | None = None
    gib: Decimal | None = None


class StaticNodes(Dated, frozen=True, kw_only=True):
    """Declares that nodes run the static CPU policy, so eligible CPUs count as pinned without a report."""

    node_labels: dict[str, str] = {}


class GpuResource(Dated, frozen=True, kw_only=True):
    """Declares that a resource is a GPU, and how many of its units make one card."""

    resource: str
    per_card: int = 1
    gpu_model: str = ""  # for nodes whose labels do not name it
    node_labels: dict[str, str] = {}

    @property
    def precedence(self) -> tuple[int, str, date, int, str]:
        return len(self.node_labels), self.cluster, self.start or date.min, self.per_card, self.gpu_model


class Payer(Struct, frozen=True, omit_defaults=True, order=True):
    team: str = ""
    cost_center: str = ""
    team_id: int = 0  # the `accounts.Team` whose members may see the cost; 0 for none


class Ownership(Dated, frozen=True, kw_only=True):
    """Who pays for the namespaces that match both `namespace` and `labels`.

    An exact name beats labels, and labels beat a pattern. Then more labels win, then the longer pattern,
    then a rule that names the cluster, then the latest `start`.
    """

    payer: Payer
    namespace: str = "*"  # a name, or a pattern with `*` and `?`
    labels: dict[str, str] = {}
    # Namespace labels whose values name the team and the cost centre, where `payer` leaves them empty.
    # The rule matches only namespaces that carry them.
    team_label: str = ""
    cost_center_label: str = ""


class SharedNamespace(Dated, frozen=True, kw_only=True):
    """Marks namespaces whose cost is divided among the other namespaces."""

    namespace: str  # a name or a pattern
    method: Method = "proportional"

    @property
    def precedence(self) -> tuple[int, str, date, str]:
        return len(self.namespace.replace("*", "")), self.cluster, self.start or date.min, self.method


class FixedSum(Dated, frozen=True, kw_only=True):
    """A sum for each calendar month, which accrues by the second in each cluster that it applies to."""

    name: str
    amount: Decimal
    method: Method | Literal["separate"] = "proportional"


class Markup(Dated, frozen=True, kw_only=True):
    """A percentage on a namespace's cost before shares. One that names the cluster wins, then the latest."""

    percent: Decimal

    @property
    def precedence(self) -> tuple[str, date, Decimal]:
        return self.cluster, self.start or date.min, self.percent


class QuotaTag(Dated, frozen=True, kw_only=True):
    """Charges namespaces for the quota that they leave unused."""

    namespace: str = "*"  # a name or a pattern
    key: Literal["requests", "limits"] = "requests"

    @property
    def precedence(self) -> tuple[int, str, date, str]:
        return len(self.namespace.replace("*", "")), self.cluster, self.start or date.min, self.key


class Budget(Dated, frozen=True, kw_only=True):
    """A pooled namespace's CPU budget, billed like unused quota and in place of its CPU quota."""

    namespace: str
    millicores: int

    @property
    def precedence(self) -> tuple[str, date, int]:
        return self.cluster, self.start or date.min, self.millicores


class Invoice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a cluster really cost in a month. The month's total becomes this amount."""

    cluster: str
    month: date  # its first day
    amount: Decimal
    method: Method | Literal["separate", "scale"] = "separate"
    reference: str = ""  # the supplier's number for it


class Correction(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An amendment of a closed month. It is booked at the start of `month`, and never shared."""

    cluster: str
    month: date  # its first day
    corrects: date  # the first day of the closed month
    namespace: str  # or one of the cluster's own lines, such as `__idle__`
    amount: Decimal  # whole cents
    payer: Payer = Payer()


class Assignment(Dated, frozen=True, kw_only=True):
    """Charges the rows of a cloud's bill that match nothing in any cluster. It always names a cluster.

    The rule with the most selectors wins, then the one with the most tags, then the latest `start`.
    """

    name: str
    tags: dict[str, str] = {}
    account: str = ""
    service: str = ""
    category: str = ""  # empty for any usage, which leaves out tax, credits and commitments
    payer: Payer = Payer()  # if empty, the cluster's namespaces share it by `method`
    method: Method | Literal["separate"] = "separate"

    @property
    def precedence(self) -> tuple[int, int, date, str, str]:
        selectors = len(self.tags) + sum(map(bool, (self.account, self.service, self.category)))
        return selectors, len(self.tags), self.start or date.min, self.name, self.cluster


class ReconcileOnly(Dated, frozen=True, kw_only=True):
    """Keeps a cluster at its own prices. Its bills are still matched, and assignments still charged."""


class CloudBill(Struct, frozen=True, kw_only=True):
    """The version of a cloud's bill that a calculation uses. Times are Unix seconds."""

    id: int  # of the stored version that gives the amortised costs
    name: str
    month: date  # its first day
    version: int
    is_final: bool
    is_amortised: bool
    start: int
    reaches: int  # the end of its latest usage
    horizon: int  # the end of its rows, or the time of its import if that is earlier
    accounts: tuple[str, ...]


class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    currency: str = DEFAULT_CURRENCY  # ISO 4217; every amount here is in it
    rates: tuple[Rate, ...] = ()
    node_prices: tuple[NodePrice, ...] = ()
    list_prices: tuple[ListPrice, ...] = ()
    static_nodes: tuple[StaticNodes, ...] = ()
    gpu_resources: tuple[GpuResource, ...] = ()
    owners: tuple[Ownership, ...] = ()
    team_ids: dict[str, int] = {}  # by name, for teams that a `team_label` names
    former_team_ids: dict[str, int] = {}  # by the names that teams had before they were renamed
    shared_namespaces: tuple[SharedNamespace, ...] = ()
    fixed_sums: tuple[FixedSum, ...] = ()
    markups: tuple[Markup, ...] = ()
    quota_tags: tuple[QuotaTag, ...] = ()
    budgets: tuple[Budget, ...] = ()
    invoices: tuple[Invoice, ...] = ()
    corrections: tuple[Correction, ...] = ()
    bills: tuple[CloudBill, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    reconcile_only: tuple[ReconcileOnly, ...] = ()

    @cached_property
    def owner_patterns(self) -> PatternIndex:
        """Every cluster and day of a calculation shares this."""
        return PatternIndex([rule.namespace for rule in self.owners])
