"""A monthly cost is 730 hours of the chargeback."""

import random
from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from capacity.accounting.consumption import PodResources
from capacity.accounting.exclusive import Pinning
from capacity.accounting.footprint import footprint
from capacity.accounting.pods import Container, Owner, Pod, Shape
from capacity.billing.chargeback import monthly
from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.history.models import PodSpan
from capacity.history.read import ClusterView
from capacity.history.stored import encode
from capacity.pricing.costs import NODE_COMPONENTS
from capacity.pricing.lines import EXTRAS
from capacity.pricing.terms import (
    NODE_NAME,
    Budget,
    FixedSum,
    Invoice,
    Markup,
    NodePrice,
    Ownership,
    Payer,
    QuotaTag,
    SharedNamespace,
    StaticNodes,
    Terms,
)
from tests.billing.chargeback.world import HOUR, World, milli, rate, terms
from tests.billing.fixtures import set_rate
from tests.support.objects import rows

pytestmark = pytest.mark.django_db

MONTH = 730 * HOUR
TYPE = "node.kubernetes.io/instance-type"
CENT = Decimal("0.01")


def guaranteed(cpu):
    size = milli({"cpu": cpu, "memory": "1Gi"})
    return Shape((Container("app", requests=size, limits=size),))


@pytest.fixture
def priced(monkeypatch):
    return lambda prices: monkeypatch.setattr(monthly, "load_terms", lambda: prices)


def steady_cluster(rng):
    world = World()
    kinds = [{}, {"spot": "true"}, {"ullage/cpu-manager-policy": "static"}, {"type": "virtual-kubelet"}]
    for number, labels in enumerate(kinds * 2):
        size = {"cpu": rng.choice([8, 16]), "memory": "64Gi", "gpu": number % 2}
        world.node(f"n{number}", size, labels=labels | {TYPE: rng.choice("ab")})
    world.quota("shop", {"cpu": 90})
    world.claim("shop/data", "9Gi")
    for number in range(40):
        requests = {"cpu": f"{rng.randrange(900)}m", "memory": f"{rng.randrange(900)}M", "gpu": number // 36}
        containers = [Container("app", requests=milli(requests))]
        containers += [Container("setup", "init", milli({"cpu": "1"}))] * rng.randrange(2)
        containers += [Container("proxy", "sidecar", milli({"cpu": "70m"}))] * rng.randrange(2)
        mixed = Shape(tuple(containers), overhead=milli({"cpu": rng.choice([0, "250m"])}))
        world.pod(
            f"{rng.choice(['shop', 'blog', 'kube-system'])}/pod-{number}",
            shape=guaranteed(2) if number % 3 == 0 else mixed,
            node=rng.choice([*(f"n{each}" for each in range(8)), "", "never-seen"]),
            annotations=rng.choice([{}, {"CapacityProvisioned": "4vCPU 8GB"}]),
            claims=rng.choice([(), ("data",)]),
            deployment=rng.choice([None, "web", "api"]),
        )
    world.record(MONTH, summed=False)
    PodSpan.objects.filter(name="pod-0").update(pinning=encode(Pinning({"app": (2, 3)})))
    return world


def any_rules(rng):
    def some(*rules):
        return tuple(rule for rule in rules if rng.random() < 0.7)

    ratio = {"cpu": Decimal(3), "memory": Decimal(1)}
    return Terms(
        rates=some(
            rate("cpu", "0.0317"),
            rate("cpu", "0.011", node_labels={"spot": "true"}),
            rate("cpu", "0.4", node_labels={NODE_NAME: "n4"}),
            rate("cpu", "9", cluster="another"),
            rate("cpu-exclusive", "0.093"),
            rate("memory", "3.1", "month"),
            rate("*/gpu", "0.95"),
            rate("storage", "0.04", "month"),
        ),
        node_prices=some(NodePrice(price=Decimal("0.77"), per="hour", ratio=ratio, node_labels={TYPE: "a"})),
        static_nodes=some(StaticNodes(node_labels={TYPE: "b"})),
        owners=some(Ownership(payer=Payer("retail"), namespace="shop")),
        shared_namespaces=some(SharedNamespace(namespace="kube-system")),
        fixed_sums=some(FixedSum(name="support", amount=Decimal(700))),
        markups=some(Markup(percent=Decimal("7.5"))),
        quota_tags=some(QuotaTag()),
        budgets=some(Budget(namespace="blog", millicores=50_000)),
        invoices=some(Invoice(cluster="prod", month=date(2026, 3, 1), amount=Decimal(999), method="scale")),
    )


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 8))])
def test_a_steady_clusters_monthly_cost_is_730_hours_of_its_chargeback(seed, priced):
    rng = random.Random(seed)
    world = steady_cluster(rng)
    for prices in (any_rules(rng), any_rules(rng), replace(any_rules(rng), rates=(), node_prices=())):
        priced(prices)
        lines = world.lines(prices, group_by=("namespace", "workload"), idle="share", detail=True)
        overhead = {(row["namespace"], row["group"]): row for row in rows("overhead", group_by="workload")}
        for row in rows("workloads"):
            line = lines.get(f"{row['namespace']}/{row['workload']}")
            charges = [
                each
                for each in (line.charges if line else ())
                if each.component in NODE_COMPONENTS or each.resource == "cpu-exclusive"
            ]
            assert_same(row, charges)
            assert_same(overhead[row["namespace"], row["workload"]], [c for c in charges if c.part in EXTRAS])


def assert_same(row, charges):
    amount = sum(each.amount for each in charges)
    unpriced = {each.resource for each in charges if each.price is None}
    assert set(row["unpriced"]) == unpriced
    if unpriced and not amount:
        assert row["monthly_cost"] is None
    else:
        assert abs(Decimal(str(row["monthly_cost"])) - amount) <= CENT / 2 + Decimal("1e-9")


def test_a_static_nodes_rule_makes_the_monthly_cost_exclusive(priced):
    world = World()
    world.node("n1", {"cpu": 8, "memory": "8Gi"})
    world.pod("ran/du", shape=guaranteed(4))
    world.record(HOUR)
    priced(Terms(rates=(rate("cpu", "1"), rate("cpu-exclusive", "3")), static_nodes=(StaticNodes(),)))
    assert [(row["monthly_cost"], row["unpriced"]) for row in rows("workloads")] == [("8760.00", ["memory"])]


def test_a_workload_without_a_price_has_no_monthly_cost(priced, admin_client):
    world = World()
    for name in "ab":
        world.node(name, {"cpu": 4}, labels={TYPE: name})
        world.pod(f"shop/on-{name}", {"cpu": 1}, node=name)
    world.record(HOUR)
    priced(Terms(rates=(rate("cpu", "1", node_labels={TYPE: "a"}),)))
    assert [row["monthly_cost"] for row in rows("workloads")] == ["730.00", None]
    assert "No rate or node price covers all the cpu here" in admin_client.get("/workloads/").text
    assert "No price for cpu" in admin_client.get("/nodes/prod/b/").text


def test_a_pod_whose_node_has_just_gone_keeps_its_price(priced):
    world = World()
    world.node("n1", {"cpu": 4}, labels={"spot": "true"}, until=HOUR)
    world.pod("shop/web", {"cpu": 1})
    world.record(2 * HOUR)
    priced(terms(rate("cpu", "0.01", node_labels={"spot": "true"})))
    assert rows("workloads")[0]["monthly_cost"] == "7.30"


def test_planned_pods_and_claims_are_priced_on_their_nodes(priced):
    world = World()
    world.node("n1", {"cpu": 4}, labels={"spot": "true"})
    prices = MonthlyPrices(ClusterView(world.record(HOUR).cluster))
    spot, storage = rate("cpu", "0.01", node_labels={"spot": "true"}), rate("storage", "0.10", "month")
    priced(terms(spot, storage, rate("cpu-exclusive", "0.1")))

    def planned(shape, node, pins=False):
        return prices.of_planned_pods(PodResources(shape, footprint(shape)), 1, node, pins=pins)

    fpga = Shape((Container("app", requests=milli({"cpu": 1, "example.com/fpga": 1})),))
    cost = MonthlyCost.total(
        [planned(guaranteed(1), ""), planned(fpga, "n1"), prices.of_claims({"": 10 << 30})]
    )
    assert (cost.amount, cost.estimated, cost.unpriced) == (Decimal("44.80"), False, {"example.com/fpga"})
    assert planned(guaranteed(1), "n1", pins=True).amount == 73


def test_the_init_container_of_a_daemonset_is_the_top_saving():
    world = World()
    greedy = Shape((Container("setup", "init", milli({"cpu": 2})), Container("app", requests={"cpu": 5})))
    for number in range(10):
        world.node(f"n{number}", {"cpu": 4})
        fields = {"namespace": "system", "name": f"agent-{number}", "node": f"n{number}", "phase": "Running"}
        world.add("Pod", Pod, shape=greedy, owner=Owner("DaemonSet", "agent"), **fields)
    world.pod("shop/web", node="n0", shape=greedy)
    world.record(HOUR)
    set_rate("cpu", "0.05")
    assert [(row["workload"], row["monthly_saving"]) for row in rows("findings")] == [
        ("DaemonSet/agent", "728.18"),  # 10 x 1.995 cores x 0.05 x 730
        ("Pod/web", "72.82"),
    ]
