import time
from decimal import Decimal

import pytest

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.accounting.periods import day_of, month_bounds
from capacity.accounting.snapshot import Listing
from capacity.billing.chargeback.coverage import Outage
from capacity.billing.chargeback.query import CostQueryError
from capacity.billing.reports import month_to_date
from capacity.billing.reports.chargeback import CHARGEBACK
from capacity.history.times import reporting_zone
from capacity.pricing.terms import Ownership, Payer
from capacity.reporting.options import InvalidQuery
from capacity.reporting.run import parse_query, run_report, run_report_page
from tests.billing.chargeback.world import DAY, HOUR, MARCH, World, team, terms

pytestmark = pytest.mark.django_db


def cluster(name, start=MARCH):
    world = World(start, name)
    world.node("n1", {"cpu": 8})
    world.pod("shop/web", {"cpu": 2})
    world.pod(f"{name}-only/db", {"cpu": 4})
    return world


@pytest.fixture
def worlds():
    return [cluster(name).record(10 * HOUR) for name in ("prod", "test")]


def query_of(pins=None, **params):
    return parse_query(CHARGEBACK, {"from": "2026-03-01"} | params, pins)


def rows(*columns, **params):
    return [
        tuple(row[name] for name in columns)
        for row in run_report(CHARGEBACK, OPERATOR, query_of(**params)).rows
    ]


def test_a_row_names_its_cluster_unless_it_sums_several(worlds):
    assert rows("group", "cluster") == [
        ("prod-only", "prod"),
        ("shop", None),
        ("test-only", "test"),
        ("__idle__", None),
    ]
    assert rows("group", "cluster", group_by="cluster,team") == [
        ("prod/__unallocated__", "prod"),
        ("test/__unallocated__", "test"),
        ("__idle__", "prod"),
        ("__idle__", "test"),
    ]


def test_rows_can_be_searched_and_ordered(worlds):
    found = rows("group", group_by="cluster,pod", search="PROD", ordering="total,-group")
    assert found == [("prod/web",), ("prod/db",)]


def test_pages_hold_still_while_snapshots_arrive(worlds):
    first = run_report_page(CHARGEBACK, OPERATOR, query_of(), offset=0, limit=2)
    worlds[0].pod("aaa/new", {"cpu": 1}, since=11 * HOUR)
    worlds[0].record(20 * HOUR)
    again = run_report_page(CHARGEBACK, OPERATOR, query_of(first.result.pins), offset=1, limit=1)
    assert (again.rows, again.count) == (first.rows[1:], 4)


@pytest.mark.parametrize(
    ("params", "parameter"),
    [
        ({"to": "2026-03-01"}, "to"),
        ({"group_by": "namespace,colour"}, "group_by"),
        ({"group_by": "label:"}, "group_by"),
        ({"group_by": "pod,pod"}, "group_by"),
        ({"idle": "hide"}, "idle"),
    ],
)
def test_a_bad_question_names_its_parameter(params, parameter):
    with pytest.raises(InvalidQuery) as refusal:
        rows(**params)
    assert refusal.value.field == parameter


def test_a_cluster_out_of_scope_looks_like_one_that_does_not_exist(worlds):
    viewer = Viewer("v", "viewer", (Grant(worlds[0].cluster.pk),))
    for name in ("test", "nowhere"):
        with pytest.raises(CostQueryError, match=f"There is no cluster '{name}'"):
            worlds[0].costs(terms(), viewer=viewer, where={"cluster": name})


@pytest.mark.parametrize(
    ("viewer", "totals", "clusters"),
    [
        pytest.param({}, {}, [], id="nothing-granted"),
        pytest.param(
            {"grants": (Grant(namespace="prod-only"),)}, {"prod-only": "2.00"}, ["prod"], id="namespace"
        ),
        pytest.param({"team_ids": (7,)}, {"shop": "1.00"}, ["test"], id="team"),
        pytest.param({"team_ids": (7,), "team_limits": (Grant(namespace="x"),)}, {}, [], id="narrow-token"),
    ],
)
def test_totals_and_coverage_are_scoped_too(worlds, viewer, totals, clusters):
    team(7)
    owned = terms(owners=(Ownership(payer=Payer("web", "", 7), namespace="shop", cluster="test"),))
    viewer = Viewer("v", "viewer", **viewer)
    costs = worlds[0].costs(owned, viewer=viewer)
    assert worlds[0].totals(owned, viewer=viewer) == totals
    assert costs.total == sum(map(Decimal, totals.values()))
    assert [each.cluster for each in costs.coverage] == clusters


def test_coverage_accounts_for_every_second_and_lists_the_outage():
    world = cluster("prod", MARCH + HOUR).record(600)
    world.snapshot(world.start + 660, [], mode="list", coverage="sampled")
    world.snapshot(world.start + 660 + HOUR, [], mode="list", coverage="sampled")
    costs = world.costs(terms(), -HOUR, DAY - HOUR)
    (coverage,) = costs.coverage
    assert (coverage.replayed, coverage.sampled, coverage.missed) == (600, 60, DAY - 660)
    assert coverage.outages == (Outage(world.start + 660, world.start + 660 + HOUR),)
    assert run_report(CHARGEBACK, OPERATOR, query_of(to="2026-03-02")).notices[0] == (
        "Cluster 'prod': 10 min replayed, 1 min sampled, 23 h 49 min missed. "
        "Outages: 2026-03-01T01:11:00Z to 2026-03-01T02:11:00Z."
    )


def test_the_month_so_far_reads_no_pods(monkeypatch, django_assert_max_num_queries):
    monkeypatch.setattr(month_to_date, "load_terms", terms)
    month = month_bounds(day_of(int(time.time()), reporting_zone()), reporting_zone())
    world = cluster("prod", month.start).record(60)
    assert month_to_date.month_to_date(OPERATOR) is None
    world.record(10 * HOUR).record(10 * HOUR + 60)
    with django_assert_max_num_queries(5):
        so_far = month_to_date.month_to_date(OPERATOR)
    assert (so_far.total, so_far.idle, so_far.as_of) == (4, 1, month.start + 10 * HOUR)
    assert so_far.run_rate == Decimal("0.40") * month.seconds / HOUR
    guest = month_to_date.month_to_date(Viewer("g", "viewer", (Grant(namespace="shop"),)))
    assert (guest.total, guest.idle, guest.by_namespace) == (1, None, {("prod", "shop"): 1})


@pytest.mark.parametrize(
    ("since", "until", "beginnings"),
    [
        (0, HOUR, ["Cluster 'prod': no nodes were read"]),
        (0, 3 * HOUR, ["Cluster 'prod': before 2026-03-01T02:00:00Z, no nodes were read"]),
        (2 * HOUR, 3 * HOUR, []),
        (DAY, 2 * DAY, []),
    ],
)
def test_time_without_nodes_is_pointed_out_in_the_periods_that_bill_it(since, until, beginnings):
    world = World()
    for hour, kinds in ((0, ["Pod"]), (2, ["Pod", "Node"]), (3, ["Pod", "Node"])):
        world.snapshot(world.start + hour * HOUR, [Listing(kind=kind, items=[]) for kind in kinds], "import")
    notices = world.costs(terms(), since, until).notices
    assert [notice.partition(", so")[0] for notice in notices] == beginnings
