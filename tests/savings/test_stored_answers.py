"""Stored findings and costs are what the calculation gives, or else say which snapshot they are about."""

import time
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.billing.models import OwnershipRule, Rate
from capacity.billing.services.rules import rule_save
from capacity.collection.post_snapshot import after_snapshot
from capacity.dashboard.monthly_cost import CLUSTER_COST
from capacity.history.drop import drop_after
from capacity.history.models import Cluster
from capacity.operations.reports.metrics import samples
from capacity.reporting.scope import ScopedView
from capacity.savings.answers import answer as stored_answer
from capacity.savings.answers import keys
from capacity.savings.answers.read import read_answers
from capacity.savings.answers.write import forget_answers
from capacity.savings.models import StoredAnswer
from capacity.savings.snoozes import snooze_save
from capacity.site.cli import main
from tests.accounts.fixtures import make_user, signed_in
from tests.planners import test_cheaper_type as cheaper_type
from tests.savings.measured_use import measure
from tests.savings.test_recommendations import deployment, main_of, store
from tests.support.objects import answer, container, node, pod, record, rows, second, stamp

pytestmark = pytest.mark.django_db

WEB = "Deployment/web"


def snapshot(clock, init="3"):
    """The pod's init container holds `init` less one core. The cluster has two pods."""
    spec = {"initContainers": [container("setup", init)]}
    record(clock, node(), pod(spec=spec, owner=WEB), pod("other", "lab"))
    Cluster.objects.update(last_success=int(time.time()))
    after_snapshot(Cluster.objects.get())
    assert Cluster.objects.get().failed_steps == {}


def set_cpu_rate(price, **fields):
    rule_save(Rate(resource="cpu", price=Decimal(price), per="hour", **fields), actor=OPERATOR)


def savings(viewer=OPERATOR, **params):
    return [row["monthly_saving"] for row in rows("findings", viewer, **params)]


def reads_pods(work):
    with CaptureQueriesContext(connection) as queries:
        work()
    return any("history_podspan" in each["sql"] and "shape_id" in each["sql"] for each in queries)


@pytest.fixture
def priced():
    """A core costs 73.00 a month."""
    set_cpu_rate("0.10")


@pytest.fixture
def large(priced, monkeypatch):
    monkeypatch.setattr(stored_answer, "LARGE_PODS", 1)
    Cluster.objects.create(name="prod", state="active")
    snapshot("10:00")


@pytest.fixture
def committing(django_capture_on_commit_callbacks):
    """Runs a read, and then what follows its commit."""

    def run(work, *args, **params):
        with django_capture_on_commit_callbacks(execute=True):
            return work(*args, **params)

    return run


def test_a_small_clusters_findings_are_stored_after_each_snapshot(priced):
    Cluster.objects.create(name="prod", state="active")
    for clock, init, saving in (("10:00", "3", "146.00"), ("10:01", "4", "219.00")):
        snapshot(clock, init)
        assert [(row["monthly_saving"], row["as_of"]) for row in rows("findings")] == [(saving, stamp(clock))]
        assert not reads_pods(savings)
    assert savings(at=stamp("10:00")) == ["146.00"]


def test_a_changed_rate_shows_at_once_and_is_stored_without_a_snapshot(priced, committing, admin_client):
    snapshot("10:00")
    set_cpu_rate("0.20", start=date(2026, 1, 1))
    rule_save(Rate(resource="memory", price=Decimal(0), per="hour"), actor=OPERATOR)
    assert committing(savings) == ["292.00"]
    assert not reads_pods(savings)
    assert "2,336" in admin_client.get("/?part=monthly").text  # 16 cores at 146.00


def test_a_rate_that_starts_tomorrow_shows_tomorrow(priced, monkeypatch):
    set_cpu_rate("0.20", start=timezone.localdate() + timedelta(days=1))
    snapshot("10:00")
    assert savings() == ["146.00"]
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert savings() == ["292.00"]


def test_a_snooze_shows_at_once(priced):
    snapshot("10:00")
    snooze_save(OPERATOR, cluster="prod", namespace="shop", workload=WEB, container="setup", reason="Needed")
    assert savings() == []


@pytest.mark.parametrize("change", [{"revision": 1}, {"name": "renamed"}, {"expired_before": 1}])
def test_a_change_to_the_history_outdates_the_answer(priced, change):
    snapshot("10:00")
    Cluster.objects.update(**change)
    assert reads_pods(savings)


def test_another_release_does_not_use_the_answer(priced, monkeypatch):
    snapshot("10:00")
    monkeypatch.setattr(keys, "source_digest", lambda: "another")
    assert reads_pods(savings)


def test_dropped_history_takes_its_findings_with_it(priced):
    snapshot("10:00")
    snapshot("11:00", "4")
    drop_after(Cluster.objects.get(), second("10:00"), ())
    assert savings() == ["146.00"]
    snapshot("11:00", "5")
    assert savings() == ["292.00"]


def test_dropping_a_whole_history_leaves_no_answer_behind(priced):
    snapshot("10:00")
    assert main(["cluster", "drop-history", "prod", "--after", stamp("09:00")]) == 0
    assert not StoredAnswer.objects.exists()


def test_a_large_clusters_findings_lag_and_say_so(large, admin_client, capsys):
    snapshot("10:09", "4")
    said = "The findings of prod are from its snapshot of"
    body = admin_client.get("/api/v1/findings/").json()
    assert [(row["monthly_saving"], row["as_of"]) for row in body["results"]] == [("146.00", stamp("10:00"))]
    assert (body["as_of"], body["stale"]) == (stamp("10:00"), True)
    assert any(said in each and "10:00" in each for each in body["notices"])
    assert all(said in admin_client.get(path).text for path in ("/findings/", "/?part=findings"))
    assert "as of" in admin_client.get("/?part=monthly").text
    assert main(["report", "findings"]) == 0
    assert said in capsys.readouterr().err
    assert savings(at=stamp("10:09")) == ["219.00"]
    snapshot("10:10", "5")
    assert (savings(), reads_pods(savings)) == (["292.00"], False)
    assert not any(said in each for each in answer("findings").notices)


def test_later_pages_are_about_the_snapshot_of_the_first(large, admin_client):
    def both(clock, init):
        spec = {"initContainers": [container("setup", init)]}
        record(clock, node(), pod("a", spec=spec), pod("b", spec=spec))
        Cluster.objects.update(last_success=int(time.time()))
        after_snapshot(Cluster.objects.get())

    both("10:10", "3")
    both("10:15", "4")
    following = admin_client.get("/api/v1/findings/?page_size=1").json()["next"]
    both("10:20", "5")
    assert [row["monthly_saving"] for row in admin_client.get(following).json()["results"]] == ["146.00"]


@pytest.mark.parametrize(
    "change", [{"state": "paused"}, {"last_success": 0}, {"last_listed": second("10:05")}]
)
def test_findings_do_not_lag_once_snapshots_stop_or_list_everything(large, change):
    snapshot("10:05", "4")
    Cluster.objects.update(**change)
    assert savings() == ["219.00"]


def test_a_changed_rate_ends_the_lag(large):
    snapshot("10:05", "4")
    set_cpu_rate("0.20", start=date(2026, 1, 1))
    assert savings() == ["438.00"]


def test_stored_advice_is_the_advice_that_was_worked_out(priced, committing):
    store(*deployment(main_of("1", "1Gi")), *deployment(name="unmeasured"))
    measure(WEB, "main", 0.2, 400, throttled=1)
    calculated = {
        each: committing(answer, "recommendations", setting=each).rows for each in ("lean", "default")
    }
    assert [each[0]["recommended"]["cpu"] for each in calculated.values()] == [
        Decimal("0.2"),
        Decimal("0.204"),
    ]
    assert not reads_pods(lambda: answer("recommendations"))
    assert {each: answer("recommendations", setting=each).rows for each in calculated} == calculated
    assert answer("recommendations", days="2").rows[0]["action"] == "withheld"


def test_the_savings_page_of_a_large_cluster_lags_but_its_patches_do_not(large, committing, admin_client):
    parts = {"recommendations": "/savings/?part=advice", "node plans": "/plans/nodes/?part=savings"}
    for path in parts.values():
        first = committing(admin_client.get, path).text
        assert admin_client.get(path).text == first
    snapshot("10:05", "4")
    for noun, path in parts.items():
        assert f"The {noun} of prod are from its snapshot of" in admin_client.get(path).text
        assert not reads_pods(lambda path=path: admin_client.get(path))
    assert [row["current"] for row in rows("recommendations") if row["container"] == "setup"] == [{"cpu": 4}]


def test_a_page_does_not_replace_what_the_collector_has_stored_meanwhile(
    priced, django_capture_on_commit_callbacks
):
    record("10:00", node(), pod())
    with django_capture_on_commit_callbacks(execute=True):
        assert savings() == []
        snapshot("10:01")
    assert set(StoredAnswer.objects.values_list("at", flat=True)) == {second("10:01")}


def test_each_viewer_gets_what_the_calculation_gives_it(tenants, committing):
    team = Viewer("member", "viewer", team_ids=(tenants.shop.pk,))
    viewers = [
        OPERATOR,
        team,
        team.narrowed((Grant(None, "shop"),)),
        Viewer("rival", "viewer", team_ids=(tenants.rivals.pk,)),
        # The same namespaces as the team's, but with the time before it took one over.
        Viewer("granted", "viewer", (Grant(None, "shop"), Grant(None, "taken-over"))),
        Viewer("cluster", "viewer", (Grant(tenants.cluster.pk),)),
    ]

    def seen(viewer):
        (cost,) = read_answers(CLUSTER_COST, [ScopedView(viewer, tenants.cluster)])
        findings = answer("findings", viewer).rows, rows("findings", viewer, namespace="shop")
        return *findings, answer("recommendations", viewer).rows, cost.value, list(samples(viewer))

    after_snapshot(tenants.cluster)
    forget_answers(tenants.cluster)
    calculated = [seen(each) for each in viewers]
    assert not StoredAnswer.objects.exists()
    after_snapshot(tenants.cluster)
    for each in viewers:
        committing(seen, each)
    assert not any(reads_pods(lambda each=each: answer("findings", each)) for each in viewers)
    assert [seen(each) for each in viewers] == calculated
    assert calculated[1][0]
    assert "rival" in str(calculated[0][0])
    assert "rival" not in str(calculated[1])


def test_a_team_loses_a_namespaces_findings_with_the_namespace(priced, committing, shop_team):
    shop_team.grants.all().delete()
    rule = rule_save(OwnershipRule(namespace="shop", team=shop_team), actor=OPERATOR)
    client = signed_in(make_user("member", [shop_team]))
    snapshot("10:00")
    assert "An init container of web" in committing(client.get, "/findings/").text
    rule.namespace = "lab"
    rule_save(rule, actor=OPERATOR)
    assert "An init container of web" not in client.get("/findings/").text


def test_a_changed_list_price_of_another_type_shows_at_once(committing, admin_client):
    def advises(price):
        cheaper_type.store(cheaper_type.aws(m5_xlarge="0.20", c5_xlarge=price))
        if not Cluster.objects.exists():
            cheaper_type.cheaper()
            after_snapshot(Cluster.objects.get())
        return "c5.xlarge" in committing(admin_client.get, "/plans/nodes/?part=savings").text

    assert [advises("0.15"), advises("0.25")] == [True, False]
