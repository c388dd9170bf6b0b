"""Repeating and undoing a backfill, and how it meets closed months, retention and dropped history."""

from datetime import date

import pytest

from accounts import audit
from accounts.viewer import OPERATOR
from capacity.accounting.periods import Period
from capacity.billing.models import Statement
from capacity.billing.services.closing import close_month
from capacity.billing.services.corrections import net_of, propose_corrections
from capacity.billing.statements.concerns import KINDS
from capacity.collection.retention import apply_horizon
from capacity.history.models import PodSpan, TrendPoint
from capacity.operations.reports.health import cluster_health
from capacity.operations.services.backfill import undo_backfill
from capacity.operations.services.drop_history import drop_history
from tests.collection.backfill.world import (
    END,
    MIDNIGHT,
    START,
    assert_consistent,
    at,
    cluster,
    contents,
    costs,
    daily_costs,
    every_half_hour,
    fill,
    observe,
)
from tests.support.objects import rows

pytestmark = pytest.mark.django_db

WITH_AN_OUTAGE = [*every_half_hour(at(2), at(3)), *every_half_hour(at(5), at(6))]


def trend():
    return sorted(TrendPoint.objects.values_list("namespace", "hour", "data"))


def close_february():
    close_month(date(2026, 2, 1), actor=OPERATOR, acknowledge=list(KINDS))
    return Statement.objects.get()


def test_a_repeat_and_a_dry_run_change_nothing(server):
    observe("prod", WITH_AN_OUTAGE)
    before = contents("prod")
    preview = fill(server, start=None, dry_run=True)
    assert contents("prod") == before
    assert preview.findings == [
        "Prometheus has kube-state-metrics back to 2026-02-28T20:00:00Z.",
        "Would fill 2026-02-28T20:00:00Z to 2026-02-28T22:00:00Z "
        "and 2026-02-28T23:00:00Z to 2026-03-01T01:00:00Z (4 hours).",
    ]

    fill(server)
    filled = contents("prod"), trend()
    fill(server)

    assert (contents("prod"), trend()) == filled
    assert audit.entries(action="cluster.backfill").count() == 1
    assert cluster_health(OPERATOR, cluster())["snapshots"] == len(WITH_AN_OUTAGE)


@pytest.mark.parametrize(
    "times", [WITH_AN_OUTAGE, [at(5)], []], ids=["outage", "one snapshot", "new cluster"]
)
def test_an_undo_leaves_what_the_snapshots_wrote(server, times):
    observe("prod", times)
    before, names = contents("prod"), {point[0] for point in trend()}
    fill(server, end=END, source="gap")

    undo_backfill(OPERATOR, cluster())

    assert contents("prod") == before
    assert {point[0] for point in trend()} == names


@pytest.mark.slow
def test_a_part_can_be_undone_and_filled_again(server):
    fill(server)
    whole, middle = daily_costs("prod"), Period(at(1), at(3))

    undo_backfill(OPERATOR, cluster(), middle)

    assert_consistent("prod")
    assert costs("prod", start=middle.start, end=middle.end) == {}
    assert costs("prod")["rules"]["cpu_core_hours"] == pytest.approx(2.35 * 6)
    fill(server)
    assert daily_costs("prod") == whole


def test_a_closed_month_gets_a_correction_and_is_not_undone(server):
    observe("twin", every_half_hour())
    observe("prod", [*every_half_hour(at(2), at(3)), *every_half_hour(at(5))])
    statement = close_february()
    lines = list(statement.lines.values())
    february = {"start": START - 86_400, "end": MIDNIGHT}
    owed = sum(
        row["total"] * sign
        for name, sign in (("twin", 1), ("prod", -1))
        for row in costs(name, **february).values()
    )

    outcome = fill(server)

    assert list(statement.lines.values()) == lines
    assert float(net_of(propose_corrections(statement))) == pytest.approx(owed)
    assert "ullage statement corrections 2026-02" in outcome.findings[-1]
    undo = undo_backfill(OPERATOR, cluster())
    assert (undo.removed, undo.closed_months) == ([(MIDNIGHT, at(5))], ["2026-02"])
    assert costs("prod", **february) == costs("twin", **february)
    assert_consistent("prod")


@pytest.mark.long
def test_a_statement_keeps_the_label(server):
    fill(server, source="filtered")

    statement = close_february()

    [label] = statement.coverage.values()
    assert label["backfilled"] == 4 * 3600
    assert any("kube_pod_created" in each for each in label["unknowns"])
    assert "4.00 hours are backfilled" in str(statement.acknowledged)


@pytest.mark.long
def test_days_before_the_retention_are_summed_all_the_same(server):
    observe("twin", every_half_hour())
    observe("prod", every_half_hour(at(2)))
    apply_horizon(cluster(), MIDNIGHT, dry_run=False)

    fill(server)
    apply_horizon(cluster(), MIDNIGHT, dry_run=False)

    assert not PodSpan.objects.filter(cluster=cluster(), is_backfilled=True).exists()
    assert daily_costs("prod") == daily_costs("twin")
    undo_backfill(OPERATOR, cluster())
    assert daily_costs("prod")["rules"]["cpu_core_hours"] == pytest.approx(2.35 * 6)


@pytest.mark.slow
def test_a_backfill_that_stops_short_of_the_first_snapshot_leaves_a_labelled_hole(server):
    observe("prod", [at(6), at(6.5)])

    outcome = fill(server, end=at(2))

    assert_consistent("prod")
    assert "Nothing is billed between 2026-02-28T22:00:00Z and the first snapshot." in outcome.findings
    assert daily_costs("prod")["rules"]["cpu_core_hours"] == pytest.approx(2.35 * 2.5)


@pytest.mark.slow
def test_history_can_be_dropped_back_into_backfilled_time(server):
    observe("twin", every_half_hour(START, at(3)))
    observe("prod", every_half_hour(at(6)))
    fill(server)

    drop = drop_history(OPERATOR, cluster(), at(3))

    assert (drop.keep_until, drop.snapshots) == (at(3), 5)
    assert daily_costs("prod") == daily_costs("twin")


def test_use_is_read_for_the_whole_period_and_undone_with_it(server):
    observe("prod", every_half_hour(at(2)))

    fill(server)

    [row] = rows("container-usage", namespace="rules", days="2")
    assert (row["cpu_mean"], row["samples"]) == (0.5, 8 * 12)
    assert undo_backfill(OPERATOR, cluster()).usage_days == 2
    assert rows("container-usage", namespace="rules", days="2") == []
