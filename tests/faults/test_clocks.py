"""Clocks that step back, under churn. Only the test's own view of time is changed."""

import time

import pytest

from capacity.collection.collect import collect_if_due
from capacity.history.lease import LEASE_SECONDS
from capacity.history.models import Cluster

pytestmark = pytest.mark.slow
DAY = 86400


def test_the_workers_clock_neither_stops_collection_nor_dates_it(make_collector, churn, monkeypatch):
    collector = make_collector(churn.lab.kubeconfig)
    collector.snapshot()
    Cluster.objects.update(lease_holder="killed", lease_expires=int(time.time()) + LEASE_SECONDS)
    churn.go_on()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - DAY)
    collect_if_due(collector.cluster.id)
    assert collector.ledger.last_snapshot > collector.cluster.last_snapshot
    churn.go_on()
    collector.finish(churn)
    assert collector.ledger.coverages() == ["replayed"]


def test_the_servers_clock_never_rewrites_the_past(make_collector, proxy, churn):
    collector = make_collector(proxy.kubeconfig)
    collector.snapshot()
    churn.go_on()
    proxy.clock_offset = -DAY
    assert "clock" in collector.fail()
    proxy.clock_offset = 0
    churn.go_on()
    collector.finish(churn)
    assert collector.ledger.coverages() == ["replayed"]
