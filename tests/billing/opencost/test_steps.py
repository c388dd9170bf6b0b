"""The sets of a query with steps share their reading, and must still equal the same windows asked alone."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.viewer import OPERATOR, Viewer
from capacity.billing.api.opencost import query
from tests.billing.chargeback import test_properties as seeded
from tests.billing.chargeback.world import DAY, HOUR, team

pytestmark = pytest.mark.django_db

rng, world = seeded.rng, seeded.world


def sets(viewer, start, end, **params):
    found = query.allocation_sets(viewer, {"window": f"{start},{end}", **params}, with_idle=True)
    return [(period, {row.name: row.full(period) for row in rows}) for period, rows in found.sets]


def test_each_step_equals_its_own_window(world, rng, monkeypatch):
    terms = seeded.every_rule(rng)
    monkeypatch.setattr(query, "load_terms", lambda: terms)
    team(1)
    shared = {"includeIdle": "true", "shareIdle": "true", "idleByNode": "true"}
    for viewer, params in (
        (OPERATOR, {"aggregate": "namespace", "includeIdle": "true"}),
        (Viewer("m", "viewer", team_ids=(1,)), {"aggregate": rng.choice(["pod", "controller"]), **shared}),
    ):
        # The steps begin before the first snapshot, straddle midnight, and end after the last snapshot.
        stepped = sets(viewer, world.start - 20, world.start + seeded.END, step="45s", **params)
        assert [sets(viewer, *period, **params)[0] for period, _ in stepped] == stepped
        assert any(rows for _, rows in stepped)


def test_the_hours_of_a_day_take_no_more_queries_than_three_of_them(april):
    counts = []
    for seconds in (3 * HOUR, DAY):
        with CaptureQueriesContext(connection) as queries:
            found = sets(OPERATOR, april.start, april.start + seconds, step="1h", aggregate="namespace")
        assert [rows["shop"]["totalCost"] for _, rows in found] == [0.1] * (seconds // HOUR)
        counts.append(len(queries))
    assert counts[0] == counts[1]
