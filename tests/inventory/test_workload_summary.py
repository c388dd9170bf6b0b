"""Stored summaries must answer exactly as the pods do, however they were brought up to date."""

import random
from datetime import date
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.billing.models import Rate
from capacity.history.drop import drop_after
from capacity.history.models import Cluster, PodSize, WorkloadRow
from capacity.history.read import ClusterView
from capacity.inventory import quota_digest
from capacity.inventory.search import search
from capacity.inventory.workload_rows import workload_rows
from capacity.inventory.workload_summary import changed, prices, store
from capacity.inventory.workload_summary.read import leading_workloads, priced_views
from tests.support.gpus import GPU, resource_claim, resource_slice
from tests.support.objects import (
    answer,
    claim,
    container,
    decode,
    node,
    owned,
    pod,
    quota,
    record,
    rows,
    second,
    stamp,
    thing,
)

pytestmark = pytest.mark.django_db

KINDS = ("Pod", "Node", "Namespace", "ResourceQuota", "Deployment", "ReplicaSet", "StatefulSet", "Event")
KINDS += ("PersistentVolumeClaim", "ResourceClaim", "ResourceSlice")
TENANT = Viewer("tenant", "viewer", (Grant(namespace="n1"),))


def summarise():
    for cluster in Cluster.objects.all():
        store.store_workloads(cluster)
        quota_digest.store_digest(cluster)


def view():
    return ClusterView(Cluster.objects.get(name="prod"))


def rate(price, resource="cpu", **fields):
    Rate.objects.create(resource=resource, price=Decimal(price), per="month", **fields)


def costs(**params):
    return [(row["workload"], row["monthly_cost"]) for row in rows("workloads", **params)]


def random_object(rng, clock):
    namespace, app, place = f"n{rng.randrange(3)}", rng.choice(["api", "Web", "db"]), rng.choice("abc")
    refusal = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "no"}
    match rng.randrange(18):
        case 0 | 1:
            return node(place, meta={"labels": {"pool": rng.choice(["dear", "cheap"])}})
        case 2:
            hard = {rng.choice(["cpu", "pods", "requests.storage", f"requests.{GPU}"]): rng.choice("0489")}
            return quota(hard, rng.choice("xy"), namespace, scopes=rng.choice([[], ["NotBestEffort"]]))
        case 3:
            kind = rng.choice(["Deployment", "StatefulSet"])
            return thing(kind, app, namespace, spec={"replicas": rng.randrange(4)})
        case 4:
            status = {"conditions": rng.choice([[], [refusal]])}
            return owned(thing("ReplicaSet", f"{app}-1", namespace, status=status), f"Deployment/{app}")
        case 5:
            subject = {"kind": "StatefulSet", "name": app}
            return thing("Event", app, namespace, involvedObject=subject, message="exceeded quota")
        case 6:
            return rng.choice([claim(app, rng.choice("12"), namespace), thing("Namespace", namespace + app)])
        case 7:
            holders = [pod(f"p{number}", namespace) for number in rng.sample(range(6), 2)]
            held = resource_claim(app, [f"gpu-{rng.randrange(2)}"], holders, namespace=namespace)
            return rng.choice([held, held, resource_slice(2)])
    leaving = {"deletionTimestamp": stamp(clock), "deletionGracePeriodSeconds": 90}
    requests = {"cpu": rng.choice(["250m", "1", "2"]), "memory": rng.choice(["1Gi", "2Gi"])}
    return pod(
        f"p{rng.randrange(6)}",
        namespace,
        node=rng.choice([place, place, place, ""]),
        phase=rng.choice(["Running"] * 5 + ["Succeeded"]),
        spec={"containers": [container(requests=requests, limits=rng.choice([None, requests]))]},
        owner=rng.choice([f"Deployment/{app}", f"StatefulSet/{app}", None]),
        meta=rng.choice([{}, {}, leaving]),
    )


def churn(seed, steps, cluster="prod"):
    """Stores a list and then replays, and yields after each."""
    rng, alive = random.Random(seed), {}
    for step in range(steps):
        clock = f"{10 + step // 60}:{step % 60:02}"
        new = [random_object(rng, clock) for _ in range(rng.randrange(4) if step else 40)]
        new = {(each["kind"], decode(each).uid): each for each in new}
        gone = [(alive.pop(key), None) for key in list(alive) if key not in new and rng.random() < 0.04]
        alive |= new
        fields = {"mode": "replay" if step else "list", "replay": step > 0, "cluster": cluster}
        record(clock, *new.values(), kinds=KINDS, gone=gone, **fields)
        yield


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_updates_end_where_a_fresh_count_does(seed, monkeypatch):
    monkeypatch.setattr(store, "_PODS_AT_ONCE", 4)
    rate(10)
    rate(30, node_labels="pool=dear")
    rate(500, GPU)
    for _ in churn(seed, 30):
        afresh = quota_digest.digest_of(view())
        summarise()
        assert quota_digest.digest_of(view()) == afresh
        assert priced_views([view()])
        assert leading_workloads(view(), [], None) == list(workload_rows(view()))
        assert sum(PodSize.objects.values_list("pods", flat=True)) == view().tally().pods


def test_each_page_is_a_slice_of_the_whole_sorted_list():
    rate(10)
    for cluster in ("prod", "late"):
        list(churn(cluster, 1, cluster))
    orderings = {
        "workloads": ["monthly_cost", "requests.cpu", "pods", "workload", "workload.name", "wanted,pods"],
        "pods": ["requests.cpu", "limits.memory", "exclusive_cpus", "name", "node", "qos", "phase,name"],
    }
    cases = [
        (name, viewer, sign + ordering)
        for name in orderings
        for ordering in orderings[name]
        for viewer, sign in ((OPERATOR, "-"), (OPERATOR, ""), (TENANT, "-"))
    ]
    wholes = [list(answer(name, viewer, ordering=ordering).rows) for name, viewer, ordering in cases]
    for cluster in Cluster.objects.exclude(name="late"):
        store.store_workloads(cluster)
    for (name, viewer, ordering), whole in zip(cases, wholes, strict=True):
        result = answer(name, viewer, ordering=ordering)
        assert len(result.rows) == len(whole)
        assert result.page(1, 3) == whole[1:4], (name, ordering)


def test_a_page_of_workloads_reads_no_pod_and_names_what_has_no_price():
    rate(10)
    record("10:00", node(), pod("a", cpu="1"), pod("b", cpu="3"), pod("c", cpu={"cpu": "2", GPU: "1"}))
    summarise()
    with CaptureQueriesContext(connection) as queries:
        result = answer("workloads", ordering="-monthly_cost")
        assert [row["monthly_cost"] for row in result.page(0, 1)] == ["30.00"]
    assert not any("history_podspan" in each["sql"] for each in queries)
    assert any(GPU in notice or "GPU" in notice for notice in result.notices)
    assert costs(search="/B") == [("Pod/b", "30.00")]


def test_a_new_rate_or_snapshot_shows_at_once_and_the_past_stays():
    rate(10)
    record("10:00", node(), pod(cpu="2"))
    summarise()
    Rate.objects.update(price=20)
    assert costs() == [("Pod/web", "40.00")]
    summarise()
    streamed = answer("workloads")
    record("10:01", pod(cpu="3"), replay=True)
    assert costs() == [("Pod/web", "60.00")]
    summarise()
    assert costs(at=stamp("10:00")) == [("Pod/web", "40.00")]
    assert [row["monthly_cost"] for row in streamed.rows] == ["40.00"]


def test_a_summary_lasts_until_a_dated_rate_begins(monkeypatch):
    rate(10)
    rate(20, start=date(2026, 3, 4))
    record("10:00", node(), pod())
    monkeypatch.setattr(prices.time, "time", lambda: second("10:00"))
    summarise()
    monkeypatch.setattr(prices.time, "time", lambda: second("10:00") + 86_400)
    assert priced_views([view()])
    monkeypatch.setattr(prices.time, "time", lambda: second("10:00") + 2 * 86_400)
    assert costs() == [("Pod/web", "20.00")]


def test_a_pod_loses_the_price_of_its_gone_node_when_that_is_forgotten(monkeypatch):
    for module in (changed.__name__, "capacity.history.rollup.cluster_timeline"):
        monkeypatch.setattr(f"{module}.MEMORY_SECONDS", 120)
    rate(10)
    rate(30, node_labels="pool=dear")
    dear = node(meta={"labels": {"pool": "dear"}})
    record("10:00", dear, pod())
    summarise()
    for clock, gone, cost in (
        ("10:01", [(dear, None)], "30.00"),
        ("10:02", [], "30.00"),
        ("10:03", [], "10.00"),
    ):
        record(clock, gone=gone, replay=True)
        summarise()
        assert costs() == [("Pod/web", cost)]


def test_a_replica_that_is_replaced_on_another_node_rewrites_no_row():
    old = pod("web-1", owner="Deployment/web")
    record("10:00", node("a"), node("b"), old)
    summarise()
    before = list(WorkloadRow.objects.values_list("id", flat=True))
    record("10:01", pod("web-2", node="b", owner="Deployment/web"), gone=[(old, None)], replay=True)
    summarise()
    assert priced_views([view()])
    assert list(WorkloadRow.objects.values_list("id", flat=True)) == before


def test_a_missed_update_and_dropped_history_leave_no_stale_row():
    record("10:00", pod("a"))
    summarise()
    record("10:01", pod("b"), replay=True)
    record("10:02", pod("c"), replay=True)
    summarise()
    assert [name for name, _ in costs()] == ["Pod/a", "Pod/b", "Pod/c"]
    drop_after(Cluster.objects.get(), second("10:00"), ())
    record("10:02", pod("d"), replay=True)
    summarise()
    assert [name for name, _ in costs()] == ["Pod/a", "Pod/d"]


@pytest.mark.parametrize(("name", "column"), [("workloads", "workload"), ("pods", "name")])
def test_sizes_beyond_64_bits_keep_their_order(name, column):
    def huge(name, namespace, count):
        asking = [container(f"c{n}", {"memory": "7Ei"}) for n in range(count)]
        return pod(name, namespace, spec={"containers": asking})

    record("10:00", huge("less", "a", 2), huge("more", "b", 3), pod())
    summarise()
    [first] = answer(name, ordering="-requests.memory").page(0, 1)
    assert first[column].endswith("more")
    assert first["requests"]["memory"] > 2**64


def test_search_finds_the_shortest_names_with_and_without_a_summary():
    running = [pod(f"p{n}", owner=f"Deployment/shop-{n:02}") for n in range(25)]
    idle = [
        thing("Deployment", name, "shop", spec={"replicas": 0}) for name in ("SHOP", "shop-!!", "shop-long")
    ]
    record("10:00", *running, pod("again", owner="Deployment/shop-00"), *idle)
    names = ["SHOP", "shop-!!", *(f"shop-{n:02}" for n in range(18))]
    for _ in range(2):
        found = search([view()], "Shop")
        assert [match.name for match in found["workloads"].shown] == [f"Deployment/{name}" for name in names]
        assert found["workloads"].has_more
        assert [match.name for match in found["namespaces"].shown] == ["shop"]
        summarise()
