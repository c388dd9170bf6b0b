"""When a cluster is due, and who gets to collect it."""

import pytest

from capacity.collection.due import due_clusters, start_attempt
from capacity.history.errors import ClusterBusy
from capacity.history.lease import cluster_lease
from capacity.history.models import Cluster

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
    ],
)
def test_due(fields, want, monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW)
    Cluster.objects.create(**{"name": "a", "state": "active"} | fields)
    assert due_clusters().exists() == want


@pytest.mark.django_db
def test_of_two_workers_that_found_a_cluster_due_only_the_first_starts():
    cluster = Cluster.objects.create(name="a", state="active")
    assert [start_attempt(cluster, after=None) for _ in range(2)] == [True, False]


@pytest.mark.django_db
def test_a_lease_has_one_holder_until_it_is_given_back():
    cluster = Cluster.objects.create(name="a")
    with cluster_lease(cluster) as first, pytest.raises(ClusterBusy), cluster_lease(cluster):
        pass
    with cluster_lease(cluster) as second:
        assert cluster.lease_holder == second != first
