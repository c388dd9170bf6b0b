"""Pages query all clusters together."""

import time
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.alerts.checks import CHECKS
from capacity.alerts.models import Rule
from capacity.billing.models import OwnershipRule
from capacity.billing.services.rules import rule_save
from capacity.collection.post_snapshot import after_snapshot
from capacity.history.models import Cluster
from tests.accounts.fixtures import make_team, make_user, signed_in
from tests.support.objects import claim, container, node, pod, quota, record, rows, second, stamp, thing

pytestmark = pytest.mark.django_db

PAGES = [
    "/",
    "/?part=findings",
    "/?part=monthly",
    "/?part=cost",
    "/findings/",
    "/api/v1/findings/",
    "/metrics",
    "/namespaces/",
    "/quotas/",
    "/nodes/",
    "/capacity/",
    "/alerts/",
]


def add_clusters(numbers):
    for n in numbers:
        objects = [node(), claim(size=f"{n + 1}Gi", phase="Bound")]
        for name in ("shop", "lab"):
            spec = {"initContainers": [container("setup", f"{n + 2}")]}
            hard = {"requests.cpu": "8", "requests.storage": "9Gi"}
            objects += [thing("Namespace", name), pod(namespace=name, spec=spec), quota(hard, namespace=name)]
        record("08:00", *objects, cluster=f"c{n}")
        record("10:00", *objects, cluster=f"c{n}")
        Cluster.objects.filter(name=f"c{n}").update(
            revision=n % 2, state="active", last_success=int(time.time())
        )
        after_snapshot(Cluster.objects.get(name=f"c{n}"))


def queries(work, *args):
    with CaptureQueriesContext(connection) as captured:
        work(*args)
    return len(captured)


@pytest.fixture
def just_after_the_snapshots(monkeypatch):
    """So that the clusters have a cost this month."""
    monkeypatch.setattr(time, "time", lambda: second("10:00:30"))


def test_six_clusters_take_as_many_queries_as_two(admin_client, just_after_the_snapshots):
    def read(path):
        assert admin_client.get(path).status_code == 200

    def check(kind):
        list(CHECKS[kind].run(Rule(kind=kind), Decimal(10)))

    def counts():
        read("/")
        kinds = ("quota", "stale-collection", "lost-agents", "saved-sizes")
        return {path: queries(read, path) for path in PAGES} | {kind: queries(check, kind) for kind in kinds}

    add_clusters(range(2))
    few = counts()
    add_clusters(range(2, 6))
    assert counts() == few
    assert admin_client.get("/metrics").text.count("ullage_namespace_month_cost{") == 6 * 2


def test_a_team_members_second_visit_takes_as_many_queries_too(
    just_after_the_snapshots, django_capture_on_commit_callbacks
):
    team = make_team("shop")
    rule_save(OwnershipRule(namespace="sh*", team=team), actor=OPERATOR)
    client = signed_in(make_user("member", [team]))

    def read(path):
        with django_capture_on_commit_callbacks(execute=True):
            assert client.get(path).status_code == 200

    def counts():
        paths = [path for path in PAGES if path != "/nodes/"]
        for path in paths:
            read(path)
        return {path: queries(read, path) for path in paths}

    add_clusters(range(2))
    few = counts()
    add_clusters(range(2, 6))
    assert counts() == few
    assert {row["namespace"] for row in client.get("/api/v1/findings/").json()["results"]} == {"shop"}


@pytest.mark.parametrize("report", ["namespaces", "quotas", "nodes", "capacity", "claims"])
def test_clusters_that_are_read_together_give_the_rows_of_each_alone(report):
    add_clusters(range(3))
    # This pod has outlasted its deletion, so its quota no longer counts it.
    deleted = {"deletionTimestamp": stamp("10:00:10"), "deletionGracePeriodSeconds": 5}
    record("10:01", pod("late", meta=deleted), replay=True, cluster="c1")
    one, two, three = Cluster.objects.values_list("pk", flat=True)
    mixed = Viewer("mixed", "viewer", (Grant(one, "lab"), Grant(two, "shop"), Grant(three)))
    for viewer in (OPERATOR, mixed):
        alone = [row for n in range(3) for row in rows(report, viewer, cluster=f"c{n}")]
        assert alone
        assert rows(report, viewer) == alone
