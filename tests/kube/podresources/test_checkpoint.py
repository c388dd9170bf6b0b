import json

import pytest

from capacity.accounting.node_report import Checkpoint
from capacity.kube.podresources.checkpoint import read_checkpoint
from capacity.kube.podresources.errors import KubeletError

STATE = {"policyName": "static", "defaultCpuSet": "0,5-7", "entries": {"u": {"main": "3,1-2"}}, "checksum": 1}
READ = Checkpoint("static", (0, 5, 6, 7), {"u": {"main": (1, 2, 3)}})


@pytest.mark.parametrize(
    ("state", "want"),
    [
        pytest.param(STATE, READ, id="ranges-are-inclusive"),
        pytest.param({"policyName": "none", "defaultCpuSet": ""}, Checkpoint("none"), id="no-entries"),
        pytest.param(STATE | {"podEntries": {"u": {"cpuSet": "1-3"}}}, READ, id="unknown-keys-are-ignored"),
        pytest.param(STATE | {"defaultCpuSet": "0", "data": json.dumps(STATE)}, READ, id="data-wins"),
    ],
)
def test_layouts(tmp_path, state, want):
    (tmp_path / "state").write_text(json.dumps(state))
    assert read_checkpoint(tmp_path / "state") == want


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "truncated"),
        ("{}", "policyName"),
        (json.dumps(STATE | {"defaultCpuSet": "7-5"}), "'7-5' is not a CPU id"),
        (json.dumps(STATE | {"defaultCpuSet": "0-999999999"}), "is not a CPU id"),
        (json.dumps(STATE | {"entries": {"containerd://1": "2"}}), "old layout"),
    ],
)
def test_a_bad_checkpoint_is_refused(tmp_path, text, says):
    (tmp_path / "state").write_text(text)
    with pytest.raises(KubeletError, match=says):
        read_checkpoint(tmp_path / "state")


def test_a_missing_checkpoint_names_the_mount(tmp_path):
    with pytest.raises(KubeletError, match="Mount that folder"):
        read_checkpoint(tmp_path / "state")
