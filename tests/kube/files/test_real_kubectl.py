"""What a real kubectl prints, in each of its ways, is read as the API server has it."""

import pytest

from capacity.errors import UllageError
from capacity.kube.files import read_dump
from capacity.kube.files.errors import DUMP_COMMAND
from tests.kube.decode.wire import decode
from tests.kube.files.dumps import listing

SCENARIO = "shop,telco,support"


def shapes(pods):
    return {pod.uid: pod.shape for pod in pods if pod.namespace in SCENARIO.split(",")}


@pytest.fixture(scope="module")
def served(node_lab):
    pods = shapes(decode({"kind": "Pod"} | each) for each in node_lab.get("/api/v1/pods")["items"])
    assert len(pods) > 10
    return pods


@pytest.mark.parametrize(
    "command",
    [
        DUMP_COMMAND.removeprefix("kubectl ").removesuffix(" > cluster.json"),
        "get all -A -o yaml --show-managed-fields",
        "get pods -A -o kyaml",
        "get --raw /api/v1/pods",
        f"cluster-info dump --namespaces {SCENARIO}",
        f"cluster-info dump --namespaces {SCENARIO} -o yaml",
    ],
    ids=["advised", "yaml", "kyaml", "raw", "cluster-info", "cluster-info-yaml"],
)
def test_standard_output(command, node_lab, served, read_file, monkeypatch):
    monkeypatch.setenv("KUBECTL_KYAML", "true")
    dump = read_file(node_lab.kubectl(*command.split()))
    assert (shapes(listing(dump).items), dump.snapshot.notices) == (served, [])


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_a_cluster_info_folder(output, node_lab, served, tmp_path):
    node_lab.kubectl("cluster-info", "dump", "-A", "-o", output, "--output-directory", str(tmp_path))
    dump = read_dump([str(tmp_path)], complete=False, at=1)
    assert (shapes(listing(dump).items), dump.read["Node"], dump.snapshot.notices) == (served, 1, [])
    assert "kube-public" in listing(dump).namespaces  # it has no pods
    assert dump.files_skipped == len(list(tmp_path.rglob("logs.txt")))


@pytest.mark.parametrize("command", ["get pods -A", "get nodes -o wide", "get all -A", "describe nodes"])
def test_tables_are_refused_with_the_command_to_run(command, node_lab, read_file):
    with pytest.raises(UllageError, match="Run this instead"):
        read_file(node_lab.kubectl(*command.split()))
