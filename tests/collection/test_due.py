"""When a cluster is due, and who gets to collect it."""

import pytest

from capacity.collection.due import due_clusters, start_attempt
from capacity.history.errors import ClusterBusy
from capacity.history.lease import cluster_lease
from capacity.history.models import Cluster
from capacity.history.schedule import lag

NOW = 1_800_000_000


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("fields", "want"),
    [
        pytest.param({}, True, id="never-tried"),
        pytest.param({"state": "paused"}, False, id="paused"),
        pytest.param({"state": "imported"}, False, id="imported"),
        pytest.param({"last_attempt": NOW - 59}, False, id="inside-the-interval"),
        pytest.param({"last_attempt": NOW - 60}, True, id="interval-over"),
        pytest.param({"last_attempt": NOW + 3600}, True, id="clock-stepped-back"),
        pytest.param({"last_attempt": NOW - 4, "failures": 1}, False, id="just-failed"),
        pytest.param({"last_attempt": NOW - 5, "failures": 1}, True, id="first-retry-is-soon"),
        pytest.param({"last_attempt": NOW - 19, "failures": 3}, False, id="retries-back-off"),
        pytest.param({"last_attempt": NOW - 59, "failures": 4}, False, id="lasting-failure-waits-its-turn"),
        pytest.param({"lease_holder": "a", "lease_expires": NOW + 9}, False, id="being-collected"),
        pytest.param(
            {"lease_holder": "a", "lease_expires": NOW - 1, "last_attempt": NOW - 21}, True, id="killed"
        ),
        pytest.param({"is_pushed": True}, False, id="pushed-is-never-read"),
        pytest.param({"is_pushed": True, "waiting_since": NOW}, True, id="pushed-needs-its-sums"),
        pytest.param(
            {"is_pushed": True, "waiting_since": NOW, "last_attempt": NOW - 5}, False, id="pushed-in-a-burst"
        ),
    ],
)
def test_due(fields, want, monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW)
    Cluster.objects.create(**{"name": "a", "state": "active"} | fields)
    assert bool(due_clusters()) == want


@pytest.mark.django_db
def test_the_cluster_that_has_waited_longest_goes_first(monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW)
    for name, fields in {
        "a-10-s": {"last_attempt": NOW - 70},
        "b-failed-25-s": {"last_attempt": NOW - 30, "failures": 1},
        "c-added-20-s": {"waiting_since": NOW - 20},
        "d-pushed-30-s": {"waiting_since": NOW - 30, "is_pushed": True},
        "e-40-s": {"last_attempt": NOW - 100},
    }.items():
        Cluster.objects.create(name=name, state="active", **fields)
    assert [cluster.name[0] for cluster in due_clusters()] == list("edbca")
    assert start_attempt(due_clusters()[0])
    assert [cluster.name[0] for cluster in due_clusters()] == list("dbca")
    assert Cluster.objects.get(name="e-40-s").last_wait == 40


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        pytest.param({}, None, id="unknown"),
        pytest.param({"waiting_since": NOW - 7}, 7, id="added-and-not-read-yet"),
        pytest.param({"last_attempt": NOW - 10, "last_wait": 2}, 2, id="the-last-wait"),
        pytest.param({"last_attempt": NOW - 100, "last_wait": 2}, 40, id="overdue"),
        pytest.param({"last_attempt": NOW - 100, "state": "paused"}, None, id="paused"),
        pytest.param({"is_pushed": True, "last_success": NOW - 9, "last_wait": 0}, 0, id="pushed-on-time"),
        pytest.param({"is_pushed": True, "last_success": NOW - 90, "last_wait": 0}, 30, id="silent-sender"),
    ],
)
def test_lag(fields, want):
    assert lag(Cluster(**{"state": "active"} | fields), NOW) == want


@pytest.mark.django_db
def test_of_two_workers_that_found_a_cluster_due_only_the_first_starts():
    cluster = Cluster.objects.create(name="a", state="active")
    assert [start_attempt(cluster) for _ in range(2)] == [True, False]


@pytest.mark.django_db
def test_a_lease_has_one_holder_until_it_is_given_back():
    cluster = Cluster.objects.create(name="a")
    with cluster_lease(cluster) as first, pytest.raises(ClusterBusy), cluster_lease(cluster):
        pass
    with cluster_lease(cluster) as second:
        assert cluster.lease_holder == second != first
