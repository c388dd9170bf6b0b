"""Stored days and months give what the calculation gives, and are left alone once they are outdated."""

import re
import time
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from accounts.models import Team
from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.accounting.objects import Node
from capacity.accounting.past import Lifetime, Past
from capacity.accounting.periods import Period, day_of, month_bounds
from capacity.billing import models
from capacity.billing.chargeback import cluster_month
from capacity.billing.chargeback.calculation import chargeback
from capacity.billing.chargeback.query import CostQuery
from capacity.billing.reports.month_to_date import month_to_date
from capacity.billing.services import priced_months
from capacity.billing.services.billed_days import store_after_snapshot
from capacity.billing.services.priced_months import forget_priced_months, store_priced_months
from capacity.billing.services.quiet_clusters import store_for_quiet_clusters
from capacity.billing.statements.keys import LINE_KEYS, account_of
from capacity.history.backfill.write import record_past
from capacity.history.rollup.update import roll_up
from capacity.history.times import reporting_zone
from capacity.operations.services.drop_history import drop_history
from capacity.pricing.lines import CLUSTER_LINES
from capacity.pricing.terms import Correction, Payer
from tests.billing.chargeback import test_properties as seeded
from tests.billing.chargeback.world import DAY, HOUR, MARCH, World, at, team
from tests.billing.fixtures import APRIL, april_world, save, set_rate
from tests.support.bills import Charge, store_bill

pytestmark = pytest.mark.django_db

rng, world = seeded.rng, seeded.world
IN_APRIL = CostQuery(start=at("2025-04-01T00:00"), end=at("2025-05-01T00:00"))


@pytest.fixture
def priced(monkeypatch):
    """Lists the days that are priced from here on."""
    days, ledger = [], cluster_month.Ledger
    monkeypatch.setattr(cluster_month, "Ledger", lambda *args: days.append(args[2]) or ledger(*args))
    return days


def totals(query=IN_APRIL):
    return {line.group: line.total for line in chargeback(OPERATOR, query).lines()}


def everything(result):
    figures = result.total, result.estimated, result.price_sources, result.components, result.unpriced
    return list(result.lines()), figures, result.notices, result.coverage


def test_every_kind_of_rule_viewer_and_grouping_gives_the_same_when_stored(world, rng, monkeypatch, priced):
    terms = seeded.every_rule(rng)
    booked = {"cluster": "prod", "month": date(2026, 3, 1), "corrects": date(2026, 1, 1)}
    terms = replace(
        terms,
        rates=tuple(each for each in terms.rates if each.resource != "storage"),
        corrections=(
            Correction(**booked, namespace="b", amount=Decimal("-0.07"), payer=Payer("x", "cc", 1)),
        ),
    )
    monkeypatch.setattr(priced_months, "load_terms", lambda: terms)
    roll_up(world.cluster, to_the_end=True)
    team(1)
    viewers = [OPERATOR, Viewer("m", "viewer", team_ids=(1,)), Viewer("g", "viewer", (Grant(namespace="b"),))]
    both_months = {"start": at("2026-02-28T18:30"), "end": at("2026-04-30T18:30")}
    queries = [
        CostQuery(**both_months, idle=idle, **options)
        for idle, options in (
            ("separate", {}),
            ("share", {"group_by": LINE_KEYS, "step": "month"}),
            ("separate", {"group_by": ("team",)}),
            ("share", {"group_by": ("cluster", "cost-center"), "where": {"team": "x"}}),
            ("share", {"group_by": ("team",), "where": {"namespace": "b"}}),
        )
    ]
    by_day = [CostQuery(**both_months, idle=idle, step="day", detail=True) for idle in ("share", "separate")]

    def answers(queries):
        return [everything(chargeback(viewer, query, terms)) for viewer in viewers for query in queries]

    unstored = answers(queries), answers(by_day)
    assert (store_priced_months(), store_priced_months()) == (4, 0)  # two months, with idle shared and apart
    priced.clear()
    assert (answers(queries), priced) == (unstored[0], [])
    assert (answers(by_day), set(priced)) == (unstored[1], {seeded.APRIL})  # which has an invoice

    for keys in (LINE_KEYS, ("team",)):
        result = chargeback(OPERATOR, CostQuery(**both_months, idle="share", group_by=keys), terms)
        want, got = Counter(), Counter()
        for line in result.with_query(group_by=LINE_KEYS, step="day").lines():
            _, payer, _, name = account_of(line)
            name = name if name in CLUSTER_LINES or "namespace" in keys else ""
            day = day_of(line.period_start, reporting_zone())
            want.update({(name, payer, day, part): cost * 100 for part, cost in line.costs.items()})
        for inputs, accounts, _ in result.months:
            for each in accounts:
                for part, column in each.daily.cents.items():
                    for day, cents in zip(each.daily.days, column, strict=True):
                        got[
                            each.account.namespace,
                            each.account.payer.team,
                            inputs.month.replace(day=day),
                            part,
                        ] += cents
        assert got == want


def test_a_changed_rate_shows_at_once_and_outdates_only_the_months_that_it_reaches(april, priced):
    april.record(31 * DAY)
    assert store_priced_months() == 4
    set_rate("cpu", "0.07", start=date(2025, 5, 1))
    priced.clear()
    assert (totals(), priced) == ({"shop": 72, "rival": 18, "__idle__": 54}, [])
    assert store_priced_months() == 2

    set_rate("cpu", "0.10", start=date(2025, 4, 16))
    assert totals() == {"shop": 108, "rival": 27, "__idle__": 81}
    store_after_snapshot(april.cluster)
    priced.clear()
    assert (totals(), priced) == ({"shop": 108, "rival": 27, "__idle__": 81}, [])


def test_a_renamed_team_and_another_zone_show_at_once(april, settings):
    store_priced_months()
    Team.objects.filter(name="shop").update(name="Retail")
    assert totals(CostQuery(start=IN_APRIL.start, end=IN_APRIL.end, group_by=("team",)))["Retail"] == 72
    store_priced_months()
    settings.TIME_ZONE = "Europe/Berlin"  # where April ends two hours earlier
    month = month_bounds(APRIL, reporting_zone())
    for _ in range(2):
        assert totals(CostQuery(start=month.start, end=month.end))["shop"] == Decimal("71.80")
        store_for_quiet_clusters()


def test_a_month_under_way_prices_only_its_last_day_again(db, priced):
    set_rate("cpu", "0.05")
    world = april_world().record(3 * DAY + HOUR)
    store_after_snapshot(world.cluster)
    priced.clear()
    store_after_snapshot(world.record(3 * DAY + HOUR + 60).cluster)
    assert priced == []
    store_after_snapshot(world.record(3 * DAY + 2 * HOUR).cluster)
    assert priced == [date(2025, 4, 4)] * 2
    assert totals()["shop"] == Decimal("7.40")
    world.record(3 * DAY + 2 * HOUR + 360)  # the report counts these six minutes, which are not summed yet
    assert (totals()["shop"], set(priced)) == (Decimal("7.41"), {date(2025, 4, 4)})


def test_a_cluster_without_snapshots_is_summed_to_its_end_and_priced_again(april, priced):
    april.record(30 * DAY + 360)
    may = CostQuery(start=IN_APRIL.end, end=at("2025-06-01T00:00"))
    for price, cost in (("0.05", "0.01"), ("0.50", "0.10")):
        set_rate("cpu", price, start=date(2025, 2, 1 + (price == "0.50")))
        store_for_quiet_clusters()
        priced.clear()
        assert (totals(may)["shop"], priced) == (Decimal(cost), [])


def test_a_new_bill_shows_at_once(priced):
    world = World()
    world.node("n1", {"cpu": 4}, provider_id="aws:///us-east-1a/i-1")
    world.pod("shop/a", {"cpu": 4})
    world.record(2 * DAY)
    march = CostQuery(start=MARCH, end=MARCH + 31 * DAY)
    for hourly in (1, 2):
        store_after_snapshot(world.cluster)
        store_bill([Charge("i-1", MARCH, 48, str(hourly))])
        assert totals(march)["shop"] == 48 * hourly
    store_after_snapshot(world.cluster)
    world.expire(2 * DAY)
    priced.clear()
    assert (totals(march)["shop"], priced) == (96, [])


def test_a_backfill_shows_at_once(db):
    set_rate("cpu", "0.05")
    world = World(IN_APRIL.start + DAY)
    world.node("n1", {"cpu": 4})
    store_after_snapshot(world.record(DAY).cluster)
    assert totals() == {"__idle__": Decimal("4.80")}
    node = Node(uid="old", name="old", created=IN_APRIL.start, capacity={"cpu": 1000})
    lifetimes = {"Node": [Lifetime([(IN_APRIL.start, node)], world.start)]}
    record_past(world.cluster, Past(period=Period(IN_APRIL.start, world.start), lifetimes=lifetimes))
    for _ in range(2):
        assert totals() == {"__idle__": Decimal("6.00")}
        store_after_snapshot(world.cluster)


@pytest.mark.parametrize("is_dropped_while_pricing", [False, True])
def test_history_that_replaces_dropped_history_is_priced_anew(april, monkeypatch, is_dropped_while_pricing):
    def replace_history():
        drop_history(OPERATOR, april.cluster, april.start)
        april.pod("shop/more", {"cpu": 1}, since=15 * DAY)
        april.record(30 * DAY)

    if is_dropped_while_pricing:
        save_month, first = priced_months._save, [replace_history]
        monkeypatch.setattr(
            priced_months, "_save", lambda *args: (first and first.pop()()) or save_month(*args)
        )
        assert store_priced_months() == 0
    else:
        store_priced_months()
        replace_history()
    assert totals()["shop"] == 72 + 18


def page_of(client, query):
    text = client.get(f"/chargeback/?{query}").text
    return re.sub(r'(nonce|value)="[^"]*"|X-CSRFToken[^}]*', "", text[text.index("<main") :])


def test_the_page_is_the_same_when_stored_and_its_queries_do_not_grow_with_the_clusters(
    april, finance_client
):
    save(models.FixedSum, name="support", amount=Decimal("100.01"), method="even", cluster=april.cluster)
    april.record(33 * DAY)
    counts = []
    for names in (["two"], ["three", "four"]):
        for name in names:
            other = World(april.start, name)
            other.node("n1", {"cpu": 3})
            other.pod("shop/web", {"cpu": "333m"})
            other.record(32 * DAY)
        views = ["group_by=team", "idle=share", "line=__idle__"][: 1 if counts else 3]
        forget_priced_months()
        unstored = [page_of(finance_client, f"month=2025-05&{each}") for each in views]
        store_priced_months()
        assert [page_of(finance_client, f"month=2025-05&{each}") for each in views] == unstored
        with CaptureQueriesContext(connection) as queries:
            page_of(finance_client, "month=2025-05&group_by=team")
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_page_counts_a_collected_cluster_as_far_as_it_is_summed_and_says_so(
    finance_client, monkeypatch, priced
):
    set_rate("cpu", "0.05")
    world = april_world().record(10 * HOUR).record(10 * HOUR + 360)
    store_after_snapshot(world.cluster)
    monkeypatch.setattr(time, "time", lambda: world.cluster.last_snapshot + 30)
    priced.clear()
    page = finance_client.get("/chargeback/")
    (coverage,) = page.context["source"].coverage
    assert (page.context["sums"].total, coverage.until, coverage.missed) == (2, world.start + 10 * HOUR, 0)
    assert "Up to 1 Apr 2025, 10:00" in page.text
    so_far = month_to_date(OPERATOR)
    assert (so_far.total, so_far.by_namespace["prod", "shop"], priced) == (2, 1, [])

    monkeypatch.setattr(time, "time", lambda: world.cluster.last_snapshot + HOUR)
    assert finance_client.get("/chargeback/").context["sums"].total == Decimal("2.02")


def test_a_drop_during_pricing_is_noticed_although_a_backfill_wrote_the_newest_summary(monkeypatch):
    set_rate("cpu", "0.05")
    world = World(IN_APRIL.start + DAY)
    world.node("n1", {"cpu": 4})
    world.pod("shop/a", {"cpu": 1})
    world.record(5 * DAY)
    old = Node(uid="old", name="old", created=IN_APRIL.start, capacity={"cpu": 1000})
    lifetimes = {"Node": [Lifetime([(IN_APRIL.start, old)], world.start)]}
    record_past(world.cluster, Past(period=Period(IN_APRIL.start, world.start), lifetimes=lifetimes))
    save = priced_months._save

    def drop_and_save(*args):
        if world.cluster.last_snapshot > world.start:
            drop_history(OPERATOR, world.cluster, world.start)
            world.cluster.refresh_from_db()
        return save(*args)

    monkeypatch.setattr(priced_months, "_save", drop_and_save)
    assert store_priced_months() == 0


def test_the_overview_says_when_its_sums_are_hours_behind(admin_client, monkeypatch):
    set_rate("cpu", "0.05")
    world = april_world().record(10 * HOUR)
    monkeypatch.setattr("time.time", lambda: world.cluster.last_snapshot + 30)
    assert "not summed yet" not in admin_client.get("/?part=cost").text
    world.record(16 * HOUR, summed=False)
    assert "not summed yet" in admin_client.get("/?part=cost").text
