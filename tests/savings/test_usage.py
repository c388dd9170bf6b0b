import random
import statistics
from datetime import date

import pytest

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.accounting.snapshot import Snapshot
from capacity.billing.models import OwnershipRule
from capacity.billing.services.rules import rule_save
from capacity.collection.imports import store_import
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.usage.models import MOST_WORKLOADS, UsageDay
from capacity.history.usage.summary import UsageReading, UsageSummary
from capacity.history.usage.write import record_samples
from capacity.savings import measured
from tests.accounts.fixtures import make_team
from tests.savings.metrics_server import metric
from tests.support.objects import GI, MI, answer, container, pod, record, rows, second
from tests.support.pages import page_text


def web(name, cpu="1", **more):
    return pod(name, cpu=cpu, owner="StatefulSet/web", **more)


def reading(cpu, requests=4000, init_surplus=0):
    return UsageReading(1, {"cpu": cpu, "memory": MI}, {"cpu": requests, "memory": 0}, {"cpu": init_surplus})


def test_typical_peak_and_slack(metrics):
    sized = {"containers": [container(requests={"cpu": "2", "memory": "1Gi"})]}
    for clock, cpu, memory in [
        ("10:00", "100m", "100Mi"),
        ("10:05", "900000u", "256Mi"),
        ("10:10", "2e-1", "0"),
    ]:
        metrics.items = [metric("web-0", (cpu, memory))]
        metrics.snapshot(clock, web("web-0", spec=sized))
    for group_by, workload in [("namespace", None), ("workload", "StatefulSet/web")]:
        (row,) = rows("usage", group_by=group_by)
        assert (row["workload"], row["samples"]) == (workload, 3)
        assert row["typical"] == {"cpu": 0.2, "memory": 100 * MI}
        assert row["peak"] == {"cpu": 0.9, "memory": 256 * MI}
        assert row["slack"] == {"cpu": 1.1, "memory": GI - 256 * MI}
        assert row["monthly_cost"] == "27.70"  # 730 x (1.1 x 0.031611 + 0.75 x 0.004237)


def test_a_cluster_without_pods_does_not_count_as_unmeasured(metrics, admin_client, monkeypatch):
    monkeypatch.setattr("capacity.savings.findings.slack.LEAST_SAMPLES", 1)
    metrics.items = [metric("web-0", "1")]
    metrics.snapshot("10:00", web("web-0"))
    record("10:00", cluster="other")
    assert "not compared with actual use" not in page_text(admin_client, "/findings/")
    record("10:05", web("web-0"), cluster="other")
    assert "not compared with actual use" in page_text(admin_client, "/findings/")


def test_use_is_added_first_and_rounded_last(metrics):
    metrics.items = [metric(f"web-{n}", "100001n", "100000n") for n in range(10)]
    metrics.snapshot("10:00", *(web(f"web-{n}") for n in range(10)))
    assert rows("usage")[0]["peak"]["cpu"] == 0.003  # 2,000,010 nanocores


def test_overhead_is_never_slack(metrics):
    metrics.items = [metric("web-0", "400m")]
    metrics.snapshot("10:00", web("web-0", spec={"overhead": {"cpu": "250m", "memory": "160Mi"}}))
    assert rows("usage")[0]["slack"] == {"cpu": 0.6, "memory": 0}


@pytest.mark.parametrize(
    "other",
    [
        pytest.param(metric("unknown-to-the-snapshot", "5"), id="missing"),
        pytest.param(metric("web-1"), id="no-containers"),
        pytest.param(metric("web-1", "1m", "lots"), id="bad-quantity"),
        pytest.param(metric("web-1", "-1"), id="negative"),
        pytest.param(metric("web-1") | {"containers": [{"name": "c", "usage": {"cpu": "1"}}]}, id="half"),
        pytest.param(metric("web-1") | {"containers": 3}, id="malformed"),
        pytest.param(metric("web-1", "1", at="2026-03-02T09:58:00Z"), id="earlier-pod-of-that-name"),
    ],
)
def test_a_pod_that_was_not_measured_adds_neither_use_nor_requests(metrics, other):
    metrics.items = [metric("web-0", "400m"), other]
    metrics.snapshot("10:00", web("web-0"), web("web-1", "8", created="09:59"))
    (row,) = rows("usage")
    assert (row["pods"], row["measured_pods"]) == (2, 1)
    assert (row["requests"]["cpu"], row["peak"]["cpu"], row["slack"]["cpu"]) == (1, 0.4, 0.6)


def test_requests_that_have_gone_since_the_sample_are_not_slack(metrics):
    metrics.items = [metric("web-0", "100m"), metric("web-1", "100m")]
    metrics.snapshot("10:00", web("web-0"), web("web-1"))
    metrics.snapshot("10:01", web("web-0"))
    assert rows("usage")[0]["slack"]["cpu"] == 0.8


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [(404, None, "Install"), (403, None, "Grant"), (503, None, "Check"), (200, b"<html>", "Check")],
)
def test_without_the_api_use_is_not_measured(metrics, caplog, status, body, advice):
    metrics.status, metrics.body = status, body
    metrics.snapshot("10:00", web("web-0"))
    (row,) = rows("usage")
    assert (row["samples"], row["typical"], row["slack"], row["monthly_cost"]) == (0, None, None, None)
    assert advice in answer("usage").notices[-1]
    assert (Cluster.objects.get().last_error, caplog.text) == ("", "")


def test_one_sample_in_five_minutes(metrics):
    metrics.items = [metric("web-0", "1m")]
    for clock in ["10:00", "10:01", "10:04:59", "10:05", "10:06"]:
        metrics.snapshot(clock, web("web-0"))
    assert len(metrics.requests) == rows("usage")[0]["samples"] == 2


def test_an_import_asks_no_cluster_even_a_connected_one(metrics):
    store_import("prod", Snapshot(at=1, mode="import"), is_now=False)
    assert metrics.requests == []


@pytest.mark.parametrize("chosen", [[], ["lab", "shop"]])
def test_an_account_with_some_namespaces(metrics, chosen):
    Cluster.objects.update(namespaces=chosen)
    metrics.allowed, metrics.items = {"shop"}, [metric("web-0", "5m"), metric("a", "5m", namespace="lab")]
    metrics.snapshot("10:00", web("web-0"), pod("a", "lab"), namespaces=["lab", "shop"])
    assert {row["namespace"]: row["samples"] for row in rows("usage")} == {"lab": 0, "shop": 1}


def test_a_tenant_sees_only_its_own(metrics):
    metrics.items = [metric("web-0", "5m"), metric("a", "5m", namespace="lab")]
    metrics.snapshot("10:00", web("web-0"), pod("a", "lab"))
    tenant = Viewer("tenant", "viewer", (Grant(None, "lab"),))
    assert [(row["namespace"], row["samples"]) for row in rows("usage", tenant)] == [("lab", 1)]


def test_an_old_sample_is_not_the_latest_use(metrics):
    metrics.items = [metric("web-0", "700m")]
    metrics.snapshot("10:00", web("web-0"))
    assert measured.latest_cpu(ClusterView(Cluster.objects.get()), "shop").millicores == 700
    metrics.status = 503
    metrics.snapshot("11:00", web("web-0"))
    view = ClusterView(Cluster.objects.get())
    assert measured.latest_cpu(view, "shop") is None
    assert measured.hourly_cpu(view, "shop") == {second("10:00"): 700, second("11:00"): None}


@pytest.mark.parametrize("seed", range(5))
def test_the_median_of_merged_days_is_within_a_sixteenth(seed):
    rng = random.Random(seed)
    values = [int(rng.lognormvariate(7, 1.5)) for _ in range(2016)]
    days = [UsageSummary(0, reading(0)) for _ in range(7)]
    for n, value in enumerate(values):
        days[n % 7].add(n, reading(value))
    for day in days[1:]:
        days[0].merge(day)
    assert days[0].typical()["cpu"] == pytest.approx(statistics.median_low(values), rel=1 / 16)
    assert (days[0].peak["cpu"], days[0].latest) == (max(values), reading(values[-1]))


def test_summaries_are_bounded_and_expire(db):
    cluster, start = Cluster.objects.create(name="prod"), second("00:00")
    churn = {f"Pod/p{n}": reading(1) for n in range(MOST_WORKLOADS + 50)}
    record_samples(cluster, {start: {"shop": churn | {"": reading(1)}}})
    assert len(UsageDay.objects.get().read_workloads()) == MOST_WORKLOADS
    record_samples(cluster, {start + 36 * 86400: {}})
    assert not UsageDay.objects.exists()


@pytest.mark.parametrize(
    ("samples", "each", "frees"),
    [
        pytest.param(288, reading(500), [{"cpu": 3.5}], id="oversized"),
        pytest.param(287, reading(500), [], id="under-a-day-of-samples"),
        pytest.param(288, reading(2000), [], id="half-used"),
        pytest.param(288, reading(100, init_surplus=3000), [{"cpu": 0.9}], id="init-surplus-counts-once"),
    ],
)
def test_finding(db, samples, each, frees):
    record("10:00", web("web-0", "4"))
    sample = {"shop": {"": each, "StatefulSet/web": each}}
    record_samples(Cluster.objects.get(), {second("10:00") - 300 * n: sample for n in range(samples)})
    assert [row["frees"] for row in rows("findings") if row["kind"] == "slack"] == frees


def test_a_team_does_not_see_use_from_before_it_took_over(db):
    team, today = make_team("sellers"), second("10:00")
    rule_save(OwnershipRule(namespace="shop", team=team, start=date(2026, 3, 2)), actor=OPERATOR)
    record("10:00", web("web-0", "4"))
    samples = {today - 86400: {"shop": {"": reading(3000)}}, today: {"shop": {"": reading(100)}}}
    record_samples(Cluster.objects.get(), samples)
    member = Viewer("member", "viewer", team_ids=(team.pk,))
    assert [rows("usage", viewer)[0]["peak"]["cpu"] for viewer in (OPERATOR, member)] == [3, 0.1]
