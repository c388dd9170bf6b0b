import json

import pytest

from capacity.accounting.node_report import Assignment, ListedPod, NodeReport
from capacity.kube.podresources import read_node
from capacity.kube.podresources.errors import InvalidReport
from capacity.kube.podresources.report_format import MAX_BYTES, dump_report, parse_report

VERSION_1 = {
    "kind": "UllageNodeReport",
    "version": 1,
    "node": "worker-1",
    "taken": "2026-01-01T00:00:00Z",
    "pods": [{"namespace": "a", "name": "b", "containers": {"main": {"cpu_ids": [2, 3]}}}],
}


def document(**changes):
    return json.dumps(VERSION_1 | changes).encode()


def test_a_report_survives_the_round_trip(replayed_kubelet):
    report = read_node(replayed_kubelet.socket, "lab-node", replayed_kubelet.checkpoint)
    assert parse_report(dump_report(report)) == report


@pytest.mark.parametrize("raw", [document(), document(later_field=1), b"\xef\xbb\xbf" + document()])
def test_version_1_is_read(raw):
    pod = ListedPod("a", "b", {"main": Assignment(cpu_ids=(2, 3))})
    assert parse_report(raw) == NodeReport("worker-1", 1767225600, (pod,))


@pytest.mark.parametrize(
    ("raw", "says"),
    [
        pytest.param(b"", "truncated", id="empty"),
        pytest.param(document()[:-9], "truncated", id="cut-short"),
        pytest.param(b"\xff\xfe", "malformed", id="not-text"),
        pytest.param(b'{"x":' + b"[" * 100_000, "malformed", id="deeply-nested"),
        pytest.param(b" " * (MAX_BYTES + 1), "larger than 2 MiB", id="oversized"),
        pytest.param(document(kind="Pod"), "not a node report", id="other-kind"),
        pytest.param(document(version=2, pods=7), "version 2", id="newer-version"),
        pytest.param(document(node="Not a node"), "node's name", id="node-name"),
        pytest.param(document(taken="2026-01-01T00:00:00"), "timezone", id="time-without-zone"),
        pytest.param(document(taken="9999-01-01T00:00:00Z"), "plausible", id="absurd-time"),
        pytest.param(document(pods=None), r"\$.pods", id="no-pods"),
        pytest.param(document(allocatable={"cpu_ids": [-1]}), "CPU or NUMA", id="negative-cpu"),
        pytest.param(document(allocatable={"cpu_ids": [10**9]}), "CPU or NUMA", id="absurd-cpu"),
        pytest.param(document(allocatable={"memory": [{"type": "memory", "size": -1}]}), "size", id="size"),
        pytest.param(document(pods=[{"namespace": "a", "name": "\0"}]), "control character", id="nul"),
    ],
)
def test_a_bad_report_is_refused_with_the_reason(raw, says):
    with pytest.raises(InvalidReport, match=says):
        parse_report(raw)
