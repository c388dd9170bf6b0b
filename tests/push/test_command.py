"""`ullage push` and `ullage import --server` as users run them, against a real API server and Ullage."""

import gzip
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.faults import relay as faults
from tests.site.scenario_values import check_scenario
from tests.support.certificates import Certificate
from tests.support.installation import Installation
from tests.support.objects import RECORDINGS

OBJECTS = RECORDINGS / "v1.34-static/objects.json"
REPORT = RECORDINGS.parent / "releases/1/node-report.json"


@pytest.fixture
def edge(installation, tmp_path):
    """A machine without a database, which reaches the server through an ingress with a private authority."""
    installation.env |= {"ULLAGE_TIME_ZONE": "Asia/Tokyo", "ULLAGE_NAMESPACE_ANNOTATIONS": "owner"}
    installation.serve("--no-collect")
    token = installation.run("token", "create", "--name", "edge", "--role", "collector", "--cluster", "edge")
    authority = Certificate(tmp_path, "authority", is_modern=True)
    certificate = Certificate(tmp_path, "ingress", authority, ["127.0.0.1"], is_modern=True)
    machine = Installation(
        tmp_path / "edge", ULLAGE_TOKEN=token.stdout.strip(), SSL_CERT_FILE=str(authority.file)
    )
    with faults.Relay(int(installation.url.rpartition(":")[2]), certificate) as machine.relay:
        machine.flags = ("--server", machine.relay.url, "--cluster", "edge")
        yield machine
    machine.close()


def stored(installation, name, **params):
    return installation.get(f"/api/v1/{name}/", **params).json()["results"]


@pytest.mark.long
@pytest.mark.both_databases
def test_an_outage_of_the_server_loses_nothing(edge, installation, bare_lab):
    namespace = bare_lab.namespace()
    push = ("push", *edge.flags, "--kubeconfig", bare_lab.kubeconfig, "--namespace", namespace, "--once")
    annotations = {"owner": "Retail", "note": "hush"}
    bare_lab.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"annotations": annotations}})
    bare_lab.create_pod(namespace, "lasting", cpu="321m")
    assert "1 pods by list" in edge.run(*push).stdout

    edge.relay.is_down = True
    bare_lab.create_pod(namespace, "passing")
    assert "wait in the queue: 1." in edge.run(*push, code=1).stderr
    bare_lab.delete_pod(namespace, "passing")
    edge.relay.is_down, edge.relay.faults = False, [faults.status(413)] * 2
    assert "Raise its limit. Snapshots that wait in the queue: 2." in edge.run(*push, code=1).stderr
    assert json.loads(edge.run(*push, "--format", "json").stdout)["mode"] == "replay"

    texts = [gzip.decompress(body) for body in dict.fromkeys(edge.relay.messages)]
    assert [b'"lasting"' in text for text in texts] == [True, False, False, False]
    assert (b'"owner":"Retail"' in texts[0], b"hush" in texts[0]) == (True, False)
    [period] = stored(installation, "coverage")
    assert (period["coverage"], period["snapshots"]) == ("replayed", 3)
    seen_at = json.loads(texts[1].splitlines()[0])["at"]
    then = stored(installation, "pods", at=f"{datetime.fromtimestamp(seen_at, UTC):%FT%TZ}")
    assert sorted(row["name"] for row in then) == ["lasting", "passing"]

    # The server loses its place, so the sender lists everything again.
    installation.run("cluster", "drop-history", "edge", "--after", "2020-01-01")
    assert "1 pods by list" in edge.run(*push).stdout
    assert [row["requests"]["cpu"] for row in stored(installation, "pods")] == [0.321]
    assert not (edge.data_dir / "ullage.sqlite3").exists()


def test_a_dump_is_sent_and_mistakes_are_named(edge, installation):
    edge.relay.faults = [faults.lose_answer]
    done = edge.run("import", OBJECTS, REPORT, *edge.flags, "--at", "2026-02-01")
    assert done.stdout.startswith("edge at 2026-01-31T15:00:00Z: read")  # midnight where the server reports
    check_scenario(lambda name: stored(installation, name), from_kubelet=True)
    assert not edge.data_dir.exists()

    assert (
        "Give a later --at" in edge.run("import", OBJECTS, *edge.flags, "--at", "2026-01-01", code=1).stderr
    )
    assert "for cluster edge, not egde" in edge.run("import", OBJECTS, *edge.flags[:3], "egde", code=1).stderr
    del edge.env["SSL_CERT_FILE"]
    assert "is not trusted" in edge.run("import", OBJECTS, *edge.flags, code=1).stderr


def test_the_token_is_not_sent_in_clear(tmp_path):
    machine = Installation(tmp_path, ULLAGE_TOKEN="ull_x")
    done = machine.run("push", "--server", "http://ullage.invalid", "--cluster", "edge", code=1)
    assert "--allow-http" in done.stderr


@pytest.mark.long
def test_a_pushed_cluster_is_never_read_from_the_server(installation, bare_lab):
    installation.run("cluster", "add", "edge", "--push")
    source = ("--kubeconfig", bare_lab.kubeconfig)
    for command in (("snapshot", "--cluster", "edge"), ("cluster", "add", "edge")):
        assert "sends its own snapshots" in installation.run(*command, *source, code=1).stderr
    installation.run("cluster", "add", "edge", *source, "--replace")
    installation.run("snapshot", "--cluster", "edge")
    assert "--push --replace" in installation.run("cluster", "add", "edge", "--push", code=1).stderr
    # The flags from before the change neither add a twin nor keep the server down.
    installation.run("cluster", "add", "edge", "--push", "--replace")
    output = installation.serve(*source, "--no-collect").output
    assert ("sends its own snapshots" in output, "Clusters: edge (active)\n" in output) == (True, True)


def test_it_loads_no_django():
    code = "import sys, capacity.site.cli, capacity.push.command; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
