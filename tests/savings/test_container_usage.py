"""Each container's use, from metrics.k8s.io and from a real Prometheus and VictoriaMetrics."""

from datetime import date

import pytest

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.billing.models import OwnershipRule
from capacity.billing.services.rules import rule_save
from capacity.collection.usage import scraped
from capacity.collection.usage.fill import fill_usage
from capacity.history.drop import drop_after
from capacity.history.models import Cluster
from capacity.history.usage.models import UsageDay, WorkloadDay
from capacity.history.usage.write import delete_backfilled, record_samples
from capacity.operations.services.backfill import undo_backfill
from capacity.operations.services.prometheus import set_prometheus
from capacity.prometheus.client import Prometheus
from capacity.prometheus.errors import PartialAnswer, SeveralClusters
from capacity.prometheus.settings import PrometheusSettings
from capacity.savings.findings import slack
from capacity.site.cli import main
from tests.accounts.fixtures import make_team
from tests.savings.metrics_server import metric
from tests.savings.scraped_series import all_series, snapshots
from tests.support.objects import MI, answer, container, pod, rows, second
from tests.support.prometheus import SERVERS, serve

PERIOD = second("10:00"), second("12:00")
OPENCOST = {"window": "2026-03-02T10:00:00Z,2026-03-02T12:00:00Z"}
one_server = pytest.mark.parametrize("server", ["prometheus"], indirect=True)


@pytest.fixture(scope="module")
def servers():
    with serve("prometheus", all_series()) as first, serve("victoria-metrics", all_series()) as other:
        yield dict(zip(SERVERS, (first, other), strict=True))


@pytest.fixture(params=SERVERS)
def server(request, servers, db):
    return servers[request.param]


def fill(server, selector="cluster=prod"):
    with Prometheus(server.settings(selector=selector)) as client:
        return fill_usage(Cluster.objects.get(), client, *PERIOD)


def containers(viewer=OPERATOR):
    found = rows("container-usage", viewer, days="1")
    return {(row["workload"].partition("/")[2], row["container"]): row for row in found}


def pick(row, names):
    return tuple(row[name] for name in names.split())


def sampled(name, cpu, memory="100Mi"):
    return metric(name) | {"containers": [{"name": "main", "usage": {"cpu": cpu, "memory": memory}}]}


@one_server
def test_backfilled_use_and_its_undoing_reach_the_stored_advice(server, django_capture_on_commit_callbacks):
    def is_measured():
        with django_capture_on_commit_callbacks(execute=True):
            return any(row["samples"] for row in rows("recommendations"))

    snapshots("10:00", "12:00")
    assert not is_measured()
    fill(server)
    assert is_measured()
    undo_backfill(OPERATOR, Cluster.objects.get())
    assert not is_measured()


@pytest.mark.parametrize("points", [300_000, 50], ids=["at-once", "in-parts"])
def test_the_past_is_read_for_each_container(server, monkeypatch, points):
    monkeypatch.setattr(scraped, "POINTS_A_QUERY", points)
    snapshots("10:00", "12:00")
    assert fill(server) == 1
    found = containers()
    assert sorted(found) == [
        ("model", "main"),
        ("report", "main"),
        ("web", "main"),
        ("web", "migrate"),
        ("web", "proxy"),
    ]
    web = found["web", "main"]  # one pod at 200m and one at 800m, for 24 slots
    assert pick(web, "samples cpu_p50 cpu_p95 cpu_mean cpu_above_request") == (48, 0.2, 0.8, 0.5, 0.5)
    assert pick(web, "memory_peak oom_kills throttled gpu_mean") == (480 * MI, 2, 0.25, None)
    assert pick(web, "requests limits") == ({"cpu": 0.5, "memory": 256 * MI}, {"cpu": 1, "memory": 512 * MI})
    assert web["coverage"] == pytest.approx(2 / 12, abs=0.001)
    assert pick(found["web", "proxy"], "role cpu_peak oom_kills throttled") == ("sidecar", 0.01, 0, None)
    assert pick(found["web", "migrate"], "role cpu_peak") == ("init", 1.5)
    assert pick(found["report", "main"], "samples cpu_p50 oom_kills") == (4, 1, 1)
    assert found["model", "main"]["gpu_mean"] == 0.6

    shop = rows("usage", namespace="shop")[0]
    assert pick(shop, "samples measured_pods") == (24, 2)
    assert (shop["typical"]["cpu"], shop["peak"]["memory"]) == (1.02, (480 + 100 + 40 + 100) * MI)


@one_server
def test_a_fill_can_be_repeated_and_undone_and_keeps_what_was_sampled(server, metrics):
    metrics.items = [sampled("web-0", "3", "500Mi")]
    snapshots("10:00")
    snapshots("11:57", record=metrics.snapshot)
    snapshots("12:00")
    before = containers(), rows("usage")
    fill(server)
    filled = containers(), rows("usage")
    assert pick(filled[0]["web", "main"], "samples cpu_peak memory_peak") == (48, 0.8, 500 * MI)
    assert filled[1][1]["samples"] == 24
    fill(server)
    assert (containers(), rows("usage")) == filled
    assert delete_backfilled(Cluster.objects.get(), *PERIOD) == 1
    assert (containers(), rows("usage")) == before


@one_server
def test_a_failed_or_mistaken_fill_changes_nothing(server, monkeypatch):
    snapshots("10:00", "12:00")
    fill(server)
    stored = containers()
    with pytest.raises(SeveralClusters):
        fill(server, "")
    assert fill(server, "cluster=prdo") == 0
    read = scraped.read_use

    def fail_late(client, start, end):
        if end > second("11:30"):
            raise PartialAnswer("a store is down")
        return read(client, start, end)

    monkeypatch.setattr(scraped, "POINTS_A_QUERY", 50)
    monkeypatch.setattr(scraped, "read_use", fail_late)
    with pytest.raises(PartialAnswer):
        fill(server, "cluster=test")
    assert containers() == stored


def test_snapshots_and_a_fill_together_read_each_slot_once(server, metrics):
    snapshots("10:00")
    set_prometheus(OPERATOR, Cluster.objects.get(), server.settings(selector="cluster=prod"))
    snapshots("10:56", "11:01", "11:21", record=metrics.snapshot)
    assert pick(containers()["web", "main"], "samples oom_kills") == (12, 1)  # from 10:50 to 11:20
    snapshots("11:40")
    fill(server)
    snapshots("12:01", record=metrics.snapshot)
    web = containers()["web", "main"]
    assert pick(web, "samples oom_kills throttled sources") == (48, 2, 0.25, ["prometheus"])
    assert (rows("usage", namespace="shop")[0]["samples"], metrics.requests) == (24, [])


@one_server
@pytest.mark.parametrize(("prefix", "words"), [("", "no series from cAdvisor"), ("/wrong", "ullage doctor")])
def test_metrics_k8s_io_stands_in_for_a_prometheus_that_fails(server, metrics, prefix, words):
    set_prometheus(OPERATOR, Cluster.objects.get(), PrometheusSettings(server.url + prefix, "cluster=gone"))
    metrics.items = [sampled("web-0", "300m")]
    snapshots("10:00", "10:05", "10:10", record=metrics.snapshot)
    assert pick(containers()["web", "main"], "samples sources") == (3, ["metrics.k8s.io"])
    notice = answer("container-usage").notices[-1]
    assert (words in notice, server.url in notice) == (True, False)


def test_metrics_k8s_io_cannot_tell_of_kills_or_throttling(metrics, admin_client):
    spec = {"containers": [container("c0", "1"), container("c1", "50m")]}
    for clock, cpu in (("10:00", "100m"), ("10:05", "1200m")):
        metrics.items = [metric("web-0", (cpu, "64Mi"), "5m"), metric("web-1", "300m", "7m")]
        metrics.snapshot(clock, *(pod(f"web-{n}", owner="StatefulSet/web", spec=spec) for n in (0, 1)))
    found = containers()
    assert pick(found["web", "c0"], "samples cpu_p50 cpu_peak cpu_above_request") == (4, 0.3, 1.2, 0.25)
    assert pick(found["web", "c0"], "memory_peak oom_kills throttled") == (64 * MI, None, None)
    assert found["web", "c1"]["cpu_mean"] == 0.006
    assert "are unknown" in admin_client.get("/usage/containers/prod/shop/StatefulSet/web/").text


@one_server
def test_the_workload_page_plots_use_against_request_and_limit(server, admin_client):
    snapshots("10:00", "12:00")
    fill(server)
    path = "/usage/containers/prod/shop/StatefulSet/web/"
    assert path in admin_client.get("/workloads/prod/shop/StatefulSet/web/").text
    card = admin_client.get(path)
    cpu, memory = card.context["containers"][0]["charts"]
    assert [float(each.values[0]) for each in cpu.series] == [0.8, 0.8, 0.5, 1]
    assert [each.values[:2] for each in memory.series] == [
        [480 * MI, 200 * MI],
        [256 * MI] * 2,
        [512 * MI] * 2,
    ]
    assert ("killed 2 times" in card.text, "Throttled" in card.text) == (True, True)


@one_server
def test_opencost_gets_usage_and_efficiency(server, admin_client):
    snapshots("10:00", "12:00")
    fill(server)

    def allocations(aggregate):
        return admin_client.get("/allocation", OPENCOST | {"aggregate": aggregate}).json()["data"][0]

    model = allocations("namespace")["ml"]
    assert pick(model, "cpuCoreUsageAverage cpuEfficiency totalEfficiency") == (0.5, 0.5, 0.5)
    assert pick(model, "ramByteUsageAverage gpuUsageAverage gpuEfficiency") == (100 * MI, 1.2, 0.6)
    assert pick(allocations("container")["proxy"], "cpuCoreUsageAverage cpuEfficiency") == (0.02, 0.1)
    # The web pods use 1.02 cores together, and the Job one core for 20 of the 120 minutes.
    assert allocations("namespace")["shop"]["cpuCoreUsageAverage"] == pytest.approx(1.02 + 1 / 6, rel=0.02)


@one_server
@pytest.mark.parametrize(("throttled", "frees"), [(0.1, []), (0.3, ["cpu"])])
def test_no_finding_lowers_what_a_limit_held_back(server, monkeypatch, throttled, frees):
    """web was killed for lack of memory, and throttled in a quarter of its periods."""
    monkeypatch.setattr(slack, "LEAST_SAMPLES", 1)
    monkeypatch.setattr(slack, "THROTTLED", throttled)
    monkeypatch.setattr(slack, "_spare", lambda requests, summary: {"cpu": 500, "memory": 512 * MI})
    snapshots("10:00", "12:00")
    fill(server)
    found = {row["workload"]: list(row["frees"]) for row in rows("findings") if row["kind"] == "slack"}
    assert (found.get("StatefulSet/web", []), found["StatefulSet/model"]) == (frees, ["cpu", "memory"])


@one_server
def test_a_team_sees_only_the_days_that_were_its_own(server):
    snapshots("10:00", "12:00")
    fill(server)
    assert list(containers(Viewer("tenant", "viewer", (Grant(None, "ml"),)))) == [("model", "main")]
    for row in WorkloadDay.objects.filter(namespace="ml"):
        row.pk, row.day, row.first, row.last = None, row.day - 86400, row.first - 86400, row.last - 86400
        row.save()
    team = make_team("research")
    rule_save(OwnershipRule(namespace="ml", team=team, start=date(2026, 3, 2)), actor=OPERATOR)
    viewers = OPERATOR, Viewer("member", "viewer", team_ids=(team.pk,))
    assert [rows("container-usage", each, namespace="ml")[0]["samples"] for each in viewers] == [48, 24]


@one_server
def test_days_are_kept_for_ninety_days_and_go_with_dropped_history(server):
    snapshots("10:00", "12:00")
    fill(server)
    cluster = Cluster.objects.get()
    for days, kept in ((35, (True, True)), (90, (True, False)), (91, (False, False))):
        record_samples(cluster, {second("10:00") + days * 86400: {}})
        assert (WorkloadDay.objects.exists(), UsageDay.objects.exists()) == kept
    fill(server)
    drop_after(cluster, second("10:00"), [])
    assert not WorkloadDay.objects.exists()


@one_server
def test_the_backfill_command_reads_and_undoes_the_use_of_pods_that_ullage_saw(server):
    snapshots("10:00", "12:00")
    flags = ["--prometheus", server.url, "--selector", "cluster=prod", "--from", "2026-03-02T10:00Z"]
    assert main(["backfill", "--cluster", "prod", *flags]) == 0
    assert pick(containers()["web", "main"], "samples oom_kills") == (48, 2)
    assert main(["backfill", "--cluster", "prod", "--undo"]) == 0
    assert containers() == {}
