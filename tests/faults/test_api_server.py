"""Faults of the API server and the way to it, under churn."""

import pytest

from tests.faults import proxy as faults
from tests.faults.churn import Churn

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        pytest.param(faults.status(401), "HTTP 401", id="401"),
        pytest.param(faults.status(403), "HTTP 403", id="403", marks=slow),
        pytest.param(faults.status(429, Retry_After="0"), "HTTP 429", id="429", marks=slow),
        pytest.param(faults.status(500), "HTTP 500", id="500", marks=slow),
        pytest.param(faults.body(b"<html>", 503), "HTTP 503", id="503", marks=slow),
        pytest.param(faults.cut, "was cut", id="cut", marks=slow),
        pytest.param(faults.stall, "timed out", id="stall", marks=slow),
    ],
)
def test_an_outage_that_can_be_replayed_loses_nothing(make_collector, proxy, churn, fault, words):
    collector = make_collector(proxy.kubeconfig, silence=3 if fault is faults.stall else 30)
    collector.snapshot()
    proxy.inject(fault, "pods")
    churn.go_on()
    assert words in collector.fail()
    proxy.heal()
    churn.go_on()
    collector.finish(churn)
    assert collector.ledger.coverages() == ["replayed"]


@pytest.mark.parametrize(
    ("fault", "times", "coverage"),
    [
        pytest.param(faults.end_watch(after=2, code=410), 1, "sampled", id="410"),
        pytest.param(faults.status(403), 1, "sampled", id="403", marks=slow),
        pytest.param(faults.status(401), 1, "replayed", id="401", marks=slow),
        pytest.param(faults.status(429, Retry_After="1"), 2, "replayed", id="429", marks=slow),
        pytest.param(faults.cut, 3, "replayed", id="cut", marks=slow),
        pytest.param(faults.stall, 1, "replayed", id="stall", marks=slow),
    ],
)
def test_a_fault_in_mid_watch(make_collector, proxy, churn, fault, times, coverage):
    collector = make_collector(proxy.kubeconfig)
    collector.snapshot()
    churn.go_on(9)
    proxy.inject(fault, "pods", "watch", times=times)
    collector.snapshot()
    assert (proxy.hits, collector.ledger.coverages()) == (times, [coverage])
    churn.go_on()
    collector.finish(churn)
    assert collector.ledger.coverages()[-1] == "replayed"


@slow
def test_410_in_mid_list_is_an_outage_that_is_reported(make_collector, proxy, churn, monkeypatch):
    collector = make_collector(proxy.kubeconfig)
    collector.snapshot()
    monkeypatch.setattr("capacity.kube.live.client.PAGE_SIZE", len(churn.lab.pods()) + 1)
    churn.go_on(12)
    proxy.inject(faults.status(410), "pods", "watch")
    proxy.inject(faults.status(410), "pods", "continue", times=4)
    assert "HTTP 410" in collector.fail()
    collector.snapshot()
    proxy.heal()
    collector.finish(churn)
    assert (len(proxy.seen("pods", "continue")) > 4, collector.ledger.coverages()) == (
        True,
        ["missed", "replayed"],
    )


@slow
def test_relists_under_churn_lose_nothing(make_collector, proxy, churn, settings):
    settings.ULLAGE_RELIST_INTERVAL = 0
    collector = make_collector(proxy.kubeconfig)
    proxy.inject(faults.after(lambda: churn.go_on(5)), "pods", "list", times=3)
    for _ in range(3):
        collector.snapshot()
    collector.finish(churn)
    assert (len(proxy.seen("pods", "list")), collector.ledger.coverages()) == (4, ["replayed"])


@slow
def test_a_restart_of_the_api_server(make_collector, make_lab):
    lab = make_lab(apiserver_only=True)
    with Churn(lab) as churn:
        collector = make_collector(lab.kubeconfig)
        collector.snapshot()
        churn.go_on(12)
        with churn.paused():
            lab.stop_apiserver()
            assert "Cannot reach" in collector.fail()
            lab.start_apiserver()
        churn.go_on(12)
        collector.snapshot()
        churn.go_on()
        collector.finish(churn)
    assert collector.ledger.coverages() == ["missed", "replayed"]


@slow
def test_another_cluster_under_the_same_name_is_refused(make_collector, make_lab, proxy, churn):
    other = make_lab(apiserver_only=True)
    other.create_pod("default", "stranger")
    collector = make_collector(proxy.kubeconfig)
    collector.snapshot()
    original = proxy.kubeconfig.read_text()
    proxy.kubeconfig.write_text(other.kubeconfig.read_text())
    churn.go_on()
    assert "different cluster" in collector.fail()
    proxy.kubeconfig.write_text(original)
    collector.finish(churn)
    assert collector.ledger.coverages() == ["replayed"]
