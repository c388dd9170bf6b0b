"""The work that a page or a snapshot does is counted here; the benchmarks time it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from capacity.collection.post_snapshot import after_snapshot
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.record import sums
from tests.support.objects import node, pod, quota, record

pytestmark = pytest.mark.django_db


def build(name, size):
    """`size` nodes and namespaces, and three pods in each."""
    pods = [pod(f"web-{n}", f"team-{n % size}", f"{n + 1}m", node=f"n{n % size}") for n in range(3 * size)]
    quotas = [quota({"cpu": "9"}, namespace=f"team-{n}") for n in range(size)]
    record("10:00", *pods, *quotas, *(node(f"n{n}") for n in range(size)), cluster=name)
    after_snapshot(Cluster.objects.get(name=name))


def queries(work, argument):
    with CaptureQueriesContext(connection) as captured:
        work(argument)
    return len(captured)


@pytest.fixture
def clusters():
    build("small", 2)
    build("large", 70)


def test_a_page_makes_as_many_queries_for_a_large_cluster(clusters, viewer_client):
    def read(path):
        assert viewer_client.get(path).status_code == 200

    read("/")
    for path in ("/?cluster={}", "/namespaces/?cluster={}", "/namespaces/{}/team-1/", "/pods/?cluster={}"):
        small, large = (queries(read, path.format(name)) for name in ("small", "large"))
        assert small == large, path


def test_a_snapshot_writes_and_asks_by_its_changes(clusters):
    def change(name):
        gone = [(pod("web-0", "team-0", "1m", node="n0"), "10:00:30")]
        written = record("10:01", pod("new", "team-1", "5", node="n1"), gone=gone, replay=True, cluster=name)
        assert written.rows_written == 2

    assert queries(change, "small") == queries(change, "large")


def test_sums_are_the_same_when_shapes_are_forgotten_on_the_way(monkeypatch):
    monkeypatch.setattr(sums, "_MOST_KEYS", 2)
    for clock, extra in (("10:00", 0), ("10:01", 1)):
        record(clock, *(pod(f"web-{n}", cpu=str(n % 5 + extra), node="ab"[n % 2]) for n in range(10)))
    view = ClusterView(Cluster.objects.get())
    assert view.tally().requests == {"cpu": 30_000}
    assert [each.requests for each in view.node_tallies().values()] == [{"cpu": 15_000}] * 2
