import time

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from accounts.viewer import OPERATOR
from capacity.accounting.snapshot import Snapshot
from capacity.history.models import Cluster
from capacity.history.nodes.intake import ReportRefused, receive_report
from capacity.history.nodes.models import FRESH_SECONDS, LatestReport
from capacity.history.record import record_snapshot
from capacity.history.times import format_time
from capacity.reporting.run import parse_query, run_report
from tests.support.objects import REPORTS_BY_NAME, rows


def node(**params):
    (row,) = rows("cpus", **params)
    return row


def sources(**params):
    return {row["name"]: row["cpu_source"] for row in rows("pods", namespace="telco", **params)}


def post(lab, after=0, **changes):
    """As an agent whose clock agrees with the cluster's."""
    report = replace(lab.report, taken=lab.at + after, **changes)
    receive_report(lab.cluster.id, report, now=report.taken)
    LatestReport.objects.update(heard=int(time.time()))


def test_a_posted_report_counts_from_the_next_snapshot(recorded_cluster):
    lab = recorded_cluster
    lab.snapshot(mode="list")
    post(lab)
    before = format_time(lab.at)
    assert node()["cpu_source"] == "inferred"
    lab.snapshot(mode="list")
    assert (node()["cpu_source"], set(sources().values())) == ("kubelet", {"kubelet"})
    assert (node(at=before)["cpu_source"], set(sources(at=before).values())) == ("inferred", {"inferred"})


def test_a_heartbeat_writes_no_span_and_reads_no_pod(recorded_cluster):
    lab = recorded_cluster
    post(lab)
    lab.snapshot(mode="list")
    lab.snapshot(mode="list")
    lab.snapshot(mode="list")
    post(lab)
    with CaptureQueriesContext(connection) as queries:
        assert lab.snapshot(mode="list").rows_written == 0
    assert not [query for query in queries if '"nodes_latestreport"."content"' in query["sql"]]


def test_a_silent_node_turns_inferred_and_comes_back(recorded_cluster):
    lab = recorded_cluster
    post(lab)
    lab.snapshot(mode="list")
    answered = format_time(lab.at)
    LatestReport.objects.update(heard=F("heard") - FRESH_SECONDS - 1)
    lab.snapshot(mode="list")
    assert (node()["cpu_source"], node()["exclusive_cpu_ids"], node()["inferred_cpus"]) == (
        "inferred",
        None,
        5,
    )
    assert set(sources().values()) == {"inferred"}
    assert node(at=answered)["exclusive_cpu_ids"] == [1, 2, 4, 9, 10]
    post(lab)
    lab.snapshot(mode="list")
    assert (node()["cpu_source"], node()["inferred_cpus"]) == ("kubelet", 0)


@pytest.mark.parametrize("is_agent_back", [False, True])
def test_a_snapshot_from_a_senders_queue_keeps_what_was_reported_at_its_time(recorded_cluster, is_agent_back):
    lab = recorded_cluster
    post(lab)
    lab.snapshot(mode="list")
    LatestReport.objects.update(heard=F("heard") - 3600)
    if is_agent_back:
        post(lab, after=3600, pods=(), checkpoint=None)  # by then, those pods have gone
    Cluster.objects.update(is_pushed=True, last_wait=3500)
    lab.snapshot(mode="list")
    assert (node()["exclusive_cpu_ids"], set(sources().values())) == ([1, 2, 4, 9, 10], {"kubelet"})
    Cluster.objects.update(last_wait=0)
    lab.snapshot(mode="list")
    assert sources()["pinned"] == "inferred"


def test_an_imported_report_ages_by_the_imports_times(recorded_cluster):
    lab = recorded_cluster
    lab.snapshot(lab.report, after=90 * 86400)
    lab.snapshot(after=FRESH_SECONDS)
    assert node()["cpu_source"] == "kubelet"
    lab.snapshot(after=20)
    assert (node()["cpu_source"], node()["report_age"]) == ("inferred", FRESH_SECONDS + 20)


@pytest.mark.parametrize("is_imported_again", [False, True])
def test_a_reused_name_inherits_nothing_whatever_the_times_say(recorded_cluster, is_imported_again):
    lab = recorded_cluster
    report = replace(lab.report, checkpoint=None)
    lab.snapshot(report)
    lab.pods["pinned"] = replace(lab.pods["pinned"], uid="another")
    lab.snapshot(*[report] * is_imported_again)
    assert (sources()["pinned"], sources()["mixed"]) == ("inferred", "kubelet")
    assert (node()["exclusive_cpu_ids"], node()["exclusive_cpus"], node()["inferred_cpus"]) == (
        [2, 4, 10],
        5,
        2,
    )


def test_a_heartbeat_answers_for_a_namesake_that_got_the_same_cpus(recorded_cluster):
    lab = recorded_cluster
    post(lab, checkpoint=None)
    lab.pods["pinned"] = replace(lab.pods["pinned"], created=lab.at + 5)
    for _ in range(3):
        lab.snapshot(mode="list")
    assert sources()["pinned"] == "inferred"
    post(lab, checkpoint=None)
    lab.snapshot(mode="list")
    assert sources()["pinned"] == "kubelet"


def test_a_pod_that_finishes_gives_up_its_cpus_without_a_new_report(recorded_cluster):
    lab = recorded_cluster
    lab.snapshot(lab.report)
    lab.pods["pinned"] = replace(lab.pods["pinned"], phase="Succeeded")
    lab.snapshot()
    assert (node()["exclusive_cpu_ids"], node()["exclusive_cpus"]) == ([2, 4, 10], 3)


@pytest.mark.parametrize("report_first", [True, False])
def test_a_report_can_be_imported_apart_from_the_pods(recorded_cluster, report_first):
    lab = recorded_cluster
    if not report_first:
        lab.snapshot()
    alone = Snapshot(at=lab.at + 1, mode="import", node_reports=[replace(lab.report, checkpoint=None)])
    record_snapshot(lab.cluster, alone)
    if report_first:
        lab.snapshot()
    assert node()["exclusive_cpu_ids"] == [1, 2, 4, 9, 10]


@pytest.mark.parametrize(
    ("change", "says"), [({"node": "other"}, "no such node"), ({"taken": 5}, "a later one")]
)
def test_an_import_leaves_out_a_foreign_or_older_report(recorded_cluster, change, says):
    lab = recorded_cluster
    lab.snapshot(lab.report)
    bad = replace(lab.report, pods=(), checkpoint=None, **change)
    with pytest.raises(ReportRefused, match=says):
        record_snapshot(lab.cluster, Snapshot(at=lab.at + 1, mode="import", node_reports=[bad]))
    assert any(says in notice.message for notice in lab.snapshot(bad).notices)
    assert node()["exclusive_cpu_ids"] == [1, 2, 4, 9, 10]


def test_a_report_that_waits_for_a_snapshot_is_announced(recorded_cluster):
    report = REPORTS_BY_NAME["cpus"]

    def notices():
        return " ".join(run_report(report, OPERATOR, parse_query(report, {})).notices)

    recorded_cluster.snapshot(mode="list")
    assert "inferred until the next" not in notices()
    post(recorded_cluster)
    assert "inferred until the next" in notices()
    recorded_cluster.snapshot(mode="list")
    assert "inferred until the next" not in notices()
