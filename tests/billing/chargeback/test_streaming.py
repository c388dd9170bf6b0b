import tracemalloc

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.viewer import OPERATOR
from capacity.billing.chargeback import calculation, external_sort
from capacity.reporting.export import formats_of
from capacity.reporting.run import parse_query, run_report
from tests.billing.chargeback.world import DAY, World, terms
from tests.support.objects import REPORTS_BY_NAME

pytestmark = pytest.mark.django_db


def cluster_of(pods):
    world = World(name=f"of-{pods}")
    world.node("n1", {"cpu": pods})
    for number in range(pods):
        world.pod(f"ns-{number % 3}/pod-{number}", {"cpu": "10m"})
    return world.record(DAY)


def export(world):
    """The lines of a day's CSV by pod, and the most memory that writing it took."""
    report = REPORTS_BY_NAME["chargeback"]
    query = parse_query(report, {"from": "2026-03-01", "group_by": "pod", "cluster": world.cluster.name})
    tracemalloc.start()
    try:
        chunks = formats_of(report)["csv"].write(report, query, run_report(report, OPERATOR, query))
        return sum(chunk.count(b"\n") for chunk in chunks), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_an_export_by_pod_has_every_row_and_level_memory():
    (few, small_peak), (many, large_peak) = (export(cluster_of(pods)) for pods in (1000, 100_000))
    assert (few, many) == (1000 + 2, 100_000 + 2)  # with the header and `__idle__`
    assert large_peak < small_peak + 20 * 2**20


def test_lines_that_went_through_a_file_equal_those_that_did_not(monkeypatch):
    world = cluster_of(300)
    in_memory = list(world.costs(terms(), group_by=("pod",)).lines())
    monkeypatch.setattr(external_sort, "IN_MEMORY", 2)
    monkeypatch.setattr(external_sort, "MOST_RUNS", 8)
    monkeypatch.setattr(calculation, "MOST_ACCOUNT_DAYS", 0)
    assert list(world.costs(terms(), group_by=("pod",)).lines()) == in_memory
    assert len(in_memory) == 301


def test_a_summed_month_by_namespace_reads_no_pods():
    world = cluster_of(30).record(31 * DAY)
    with CaptureQueriesContext(connection) as queries:
        assert len(world.lines(terms())) == 4
    assert len(queries) == 4  # the clusters, their priced months and days, and their summaries
