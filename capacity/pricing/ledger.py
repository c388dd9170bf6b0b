"""One cluster's costs on one day, shared out but not rounded.

    nodes + claims + other billed costs + fixed sums + surcharges = namespaces + the cluster's own lines

The steps, in order: quantity times price, or what a bill says; markup; unused quota comes out of idle;
idle and reserved are shared, resource by resource; shared namespaces and fixed sums are shared; the invoice.
Every step is linear in a namespace's costs, so `finish` gives a single pod its part by the same rules.
"""

from collections import Counter, defaultdict
from datetime import date
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import NamedTuple

from capacity.accounting.consumption import Consumption
from capacity.pricing.billed import ASSIGNED_PART, CLUSTER_TRAFFIC, WHOLE_CLUSTER, BilledCosts
from capacity.pricing.costs import (
    Account,
    Costs,
    Item,
    add,
    add_all,
    add_items,
    amount_of,
    by_resource,
    estimate_in,
    node_component,
    own_amount,
)
from capacity.pricing.lines import (
    ASSIGNED,
    CLOUD,
    FIXED,
    IDLE,
    INVOICE,
    LOAD_BALANCERS,
    OVERCOMMIT,
    RESERVED,
    UNUSED_QUOTA,
)
from capacity.pricing.metered import NodePrices, UnusedQuotaPrices, storage_costs
from capacity.pricing.money import to_fine
from capacity.pricing.owners import Owners
from capacity.pricing.price_list import PriceList
from capacity.pricing.sources import BILL, weakest_estimate
from capacity.pricing.terms import Method, Payer, Terms

_INVOICE_ITEM = Item("adjustment", "", "invoice")


class Sharing(NamedTuple):
    idle: bool = False  # share idle and reserved among the namespaces
    by_node: bool = False  # within each node class, which the caller has made one node each


class NamespaceCosts(NamedTuple):
    name: str  # in place of a pod's, such as `UNUSED_QUOTA`
    account: Account
    labels: dict[str, str]
    costs: Costs


class _Ratio(NamedTuple):
    amount: int
    weight: int

    def of(self, weight: int) -> int:
        return self.amount * weight // self.weight


class Ledger:
    def __init__(
        self,
        terms: Terms,
        cluster: str,
        day: date,
        used: Consumption,
        billed: BilledCosts,
        month_part: Fraction,
        sharing: Sharing,
    ) -> None:
        """`month_part` is the part of the calendar month that `used` and `billed` cover."""
        self.price_list = PriceList(terms, cluster, day)
        self.owners = Owners(terms, cluster, day)
        self.costs: dict[Account, Costs] = defaultdict(dict)
        # What belongs to no pod is also kept apart, before `finish`, for per-pod reports.
        self.without_pod: list[NamespaceCosts] = []
        self._sharing = sharing
        self._quota_excess: dict[str, _Ratio] = {}
        self._spare: dict[tuple[str, str], list[tuple[Item, _Ratio]]] = defaultdict(list)
        self._given_away: dict[str, Method] = {}
        self._weights: dict[Account, int] = {}
        self._received: dict[Account, Costs] = defaultdict(dict)
        self._adjustments: dict[Account, Costs] = defaultdict(dict)
        self._scale: _Ratio | None = None  # the part by which an invoice changes every line
        markups = (each for each in terms.markups if each.applies(cluster, day))
        markup = max(markups, key=lambda m: m.precedence, default=None)
        self._markup = _Ratio(*(Fraction(markup.percent if markup else 0) / 100).as_integer_ratio())

        own, spare = self._price(used, UnusedQuotaPrices(terms, cluster, day, self.price_list, used, billed))
        self._add_billed(used, billed, own, spare)
        self._take_quota_from_idle(spare)
        self._place_spare(own, spare)
        tenants: dict[Account, Costs] = defaultdict(dict)
        for (account, pool), costs in own.items():
            add_all(tenants[account], self._with_markup_and_spare(costs, pool))
        self._share_namespaces(terms, cluster, day, tenants)
        for fixed in terms.fixed_sums:
            if fixed.applies(cluster, day):
                amount = to_fine(Fraction(fixed.amount) * month_part)
                self._share(Item("shared", "", fixed.name), amount, fixed.method, self._received, FIXED)
        self._share_billed(billed)
        for account, costs in tenants.items():
            self.costs[account] = self._with_shares(account, costs)

    @property
    def total(self) -> int:
        return sum(amount_of(costs) for costs in self.costs.values())

    @property
    def shares_by_node(self) -> bool:
        return self._sharing.by_node

    def adjust(self, amount: int, method: str) -> None:
        """Adds this day's part of the difference from an invoice. Call it once at most."""
        if method == "scale" and (total := self.total):
            self._scale = _Ratio(amount, total)
            for costs in self.costs.values():
                self._add_scaling(costs)
            return
        self._share(_INVOICE_ITEM, amount, method, self._adjustments, INVOICE)
        for account, adjustment in self._adjustments.items():
            add_all(self.costs[account], adjustment)

    def finish(self, account: Account, costs: Costs, class_id: str = WHOLE_CLUSTER) -> Costs:
        """Takes a part of an account's metered costs, such as one pod's, and adds its shares in place."""
        return self._with_shares(account, self._with_markup_and_spare(costs, self._pool(class_id)))

    def _pool(self, class_id: str) -> str:
        return class_id if self._sharing.by_node else WHOLE_CLUSTER

    def _price(
        self, used: Consumption, tags: UnusedQuotaPrices
    ) -> tuple[dict[tuple[Account, str], Costs], dict[tuple[str, str], Costs]]:
        """Returns the metered costs of accounts, and of idle and reserved, keyed by their sharing pool."""
        own: dict[tuple[Account, str], Costs] = defaultdict(dict)
        spare: dict[tuple[str, str], Costs] = defaultdict(dict)
        prices = {key: NodePrices(self.price_list, nodes.node_class) for key, nodes in used.nodes.items()}
        for key, nodes in used.nodes.items():
            add_all(spare[IDLE, self._pool(key)], prices[key].costs({"idle": nodes.idle}))
            add_all(spare[RESERVED, self._pool(key)], prices[key].costs({"reserved": nodes.reserved}))
            if nodes.overcommit:
                offset = prices[key].costs({"overcommit": nodes.overcommit}, -1)
                add_all(self.costs[Account(OVERCOMMIT)], offset)
        for tenant in used.tenants.values():
            account = Account(tenant.namespace, self.owners.payer(tenant.namespace, tenant.labels))
            for key, meters in tenant.held.items():
                add_all(own[account, self._pool(key)], prices[key].costs(meters))
            if tenant.storage:
                add_all(own[account, WHOLE_CLUSTER], storage_costs(self.price_list, tenant.storage))
            if unused := tags.costs(tenant):
                add_all(own[account, WHOLE_CLUSTER], unused)
                self.without_pod.append(NamespaceCosts(UNUSED_QUOTA, account, tenant.labels, unused))
        return own, spare

    def _add_billed(
        self,
        used: Consumption,
        billed: BilledCosts,
        own: dict[tuple[Account, str], Costs],
        spare: dict[tuple[str, str], Costs],
    ) -> None:
        """Adds what a cloud's bill has priced to the results of `_price`."""
        accounts = {
            key: Account(tenant.namespace, self.owners.payer(tenant.namespace, tenant.labels))
            for key, tenant in (used.tenants.items() if billed.held else ())
        }
        for tenant, pool, items in billed.held:
            add_items(own[accounts[tenant], pool], items)
        for line, pool, items in billed.lines:
            add_items(spare[line, pool] if line in (IDLE, RESERVED) else self.costs[Account(line)], items)
        prices = {key: NodePrices(self.price_list, node) for key, node in billed.classes.items()}
        for each in billed.pinned:
            if surcharge := prices[each.class_id].surcharge(each.cpu):
                add(own[accounts[each.tenant], each.pool], surcharge, each.quantity)
        for namespace, labels, items in billed.load_balancers:
            account = Account(namespace, self.owners.payer(namespace, labels))
            add_items(own[account, WHOLE_CLUSTER], items)
            self.without_pod.append(NamespaceCosts(LOAD_BALANCERS, account, labels, dict(items)))

    def _share_billed(self, billed: BilledCosts) -> None:
        traffic = Item("network", "", CLUSTER_TRAFFIC, 1, BILL)
        self._share(traffic, billed.traffic, "proportional", self._received, CLOUD)
        for rule, amount in billed.assigned:
            item = Item("cloud", "", f"{ASSIGNED_PART}{rule.name}", 1, BILL)
            if rule.payer == Payer():
                self._share(item, amount, rule.method, self._received, CLOUD)
            elif amount:
                add(self.costs[Account(ASSIGNED, rule.payer)], item, amount)

    def _take_quota_from_idle(self, spare: dict[tuple[str, str], Costs]) -> None:
        wanted: Counter[str] = Counter()
        for each in self.without_pod:
            wanted.update(by_resource(each.costs, ("unused_quota",)))
        pools = [(costs, by_resource(costs)) for (line, _), costs in spare.items() if line == IDLE]
        for resource, amount in wanted.items():
            idle = sum(amounts.get(resource, 0) for _, amounts in pools)
            if amount > idle:
                self._quota_excess[resource] = _Ratio(amount - idle, amount)
            if idle:
                for costs, amounts in pools:
                    source = estimate_in(costs, resource)
                    item = Item(node_component(resource), resource, "unused_quota", 1, source)
                    add(costs, item, -_Ratio(min(amount, idle), idle).of(amounts.get(resource, 0)))

    def _place_spare(
        self, own: dict[tuple[Account, str], Costs], spare: dict[tuple[str, str], Costs]
    ) -> None:
        """Leaves idle and reserved on their own lines, or records the ratio at which accounts share them."""
        held: dict[str, Counter[str]] = defaultdict(Counter)
        if self._sharing.idle:
            for (_, pool), costs in own.items():
                held[pool].update(by_resource(costs))
        for (line, pool), costs in spare.items():
            for resource, amount in by_resource(costs).items():
                if held[pool][resource]:
                    item = Item(line.strip("_"), resource, "share", 1, estimate_in(costs, resource))
                    self._spare[pool, resource].append((item, _Ratio(amount, held[pool][resource])))
            left = {item: quantity for item, quantity in costs.items() if not held[pool][item.shared_as]}
            if amount_of(left) if self._sharing.idle else left:
                add_all(self.costs[Account(line)], left)

    def _with_markup_and_spare(self, costs: Costs, pool: str) -> Costs:
        # Markup comes before any share, so that the total does not depend on how things are shared.
        if self._markup.amount:
            markup = Item("surcharge", "", "markup", 1, estimate_in(costs))
            add(costs, markup, self._markup.of(amount_of(costs)))
        if self._spare:
            for resource, amount in by_resource(costs).items():
                for item, ratio in self._spare.get((pool, resource), ()):
                    add(costs, item, ratio.of(amount))
        if self._quota_excess:
            for resource, amount in by_resource(costs, ("unused_quota",)).items():
                if excess := self._quota_excess.get(resource):
                    item = Item("surcharge", resource, "quota_above_idle", 1, estimate_in(costs, resource))
                    add(costs, item, excess.of(amount))
                    add(costs, item._replace(component="unused_quota"), -excess.of(amount))
        return costs

    def _share_namespaces(self, terms: Terms, cluster: str, day: date, tenants: dict[Account, Costs]) -> None:
        rules = sorted(
            (rule for rule in terms.shared_namespaces if rule.applies(cluster, day)),
            key=lambda r: r.precedence,
        )
        methods = {
            account.namespace: rule.method
            for rule in rules
            for account in tenants
            if fnmatchcase(account.namespace, rule.namespace)
        }
        self._weights = {
            account: weight
            for account, costs in tenants.items()
            if account.namespace not in methods and (weight := own_amount(costs)) > 0
        }
        if not self._weights:
            return  # with nobody to carry them, shared namespaces keep their costs
        self._given_away = methods
        amounts: Counter[str] = Counter()
        for account, costs in tenants.items():
            if account.namespace in methods:
                amounts[methods[account.namespace]] += amount_of(costs)
        # The item names no namespace, since those who carry it may not be allowed to see them.
        given = (costs for account, costs in tenants.items() if account.namespace in methods)
        item = Item("shared", "", "shared_namespaces", 1, weakest_estimate(map(estimate_in, given)))
        for method, amount in amounts.items():
            self._share(item, amount, method, self._received, FIXED)

    def _share(self, item: Item, amount: int, method: str, shares: dict[Account, Costs], line: str) -> None:
        """Divides an amount among the namespaces that cost something, or else leaves it on `line`."""
        if not amount:
            return
        if method == "separate" or not self._weights:
            add(self.costs[Account(line)], item, amount)
            return
        namespaces: Counter[str] = Counter()
        for account, weight in self._weights.items():
            namespaces[account.namespace] += weight
        everyone = namespaces.total()
        for account, weight in self._weights.items():
            whole = len(namespaces) * namespaces[account.namespace] if method == "even" else everyone
            add(shares[account], item, amount * weight // whole)

    def _with_shares(self, account: Account, costs: Costs) -> Costs:
        if account.namespace in self._given_away:
            add(costs, Item("shared", "", "shared_out", 1, estimate_in(costs)), -amount_of(costs))
            return costs
        if shares := [each[account] for each in (self._received, self._adjustments) if account in each]:
            weight = own_amount(costs)
            for item, amount in (pair for share in shares for pair in share.items()):
                add(costs, item, amount * weight // self._weights[account])
        self._add_scaling(costs)
        return costs

    def _add_scaling(self, costs: Costs) -> None:
        if self._scale:
            add(costs, _INVOICE_ITEM, self._scale.of(amount_of(costs)))
