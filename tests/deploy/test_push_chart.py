"""From the Add a cluster page to the first snapshot, with the page's own commands and a real Helm."""

import base64
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.deploy.fixtures import ROOT
from tests.deploy.pods import PodAsProcesses
from tests.support.processes import wait_for
from tests.support.programs import conda_program

NAMESPACE = "ullage-push"


@pytest.mark.long
def test_a_cluster_is_added_and_its_token_is_replaced(bare_lab, installation, page, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("mounting a service account needs root")
    programs = [conda_program("kubernetes-helm", "helm").parent, bare_lab._prefix / "bin", os.environ["PATH"]]
    env = os.environ | bare_lab.env | {"PATH": ":".join(map(str, programs)), "HOME": str(tmp_path)}

    def run(block):
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", page.inner_text(block)], env=env, cwd=ROOT, check=True
        )
        secret = bare_lab.get(f"/api/v1/namespaces/{NAMESPACE}/secrets/ullage-collector")
        return base64.b64decode(secret["data"]["token"]).decode()

    installation.env["ULLAGE_SNAPSHOT_INTERVAL"] = "1"
    installation.serve()
    installation.sign_in(page)
    page.goto(f"{installation.url}/clusters/")
    page.get_by_role("link", name="Add a cluster").click()
    page.get_by_label("Name", exact=True).fill("1.30")  # which YAML would take for a number
    page.get_by_label("Run node agents").check()
    page.get_by_role("button", name="Add and show").click()
    expect(page.get_by_text("Waiting for the first snapshot")).to_be_visible()
    run("#secrets")
    token = run("#helm")

    apps = f"/apis/apps/v1/namespaces/{NAMESPACE}"
    [agent] = bare_lab.get(f"{apps}/daemonsets/ullage-agent")["spec"]["template"]["spec"]["containers"]
    assert f"--server={installation.url}" in agent["command"]
    [deployment] = bare_lab.get(f"{apps}/deployments")["items"]
    spec = deployment["spec"]["template"]["spec"]
    account = bare_lab.service_account_token(NAMESPACE, spec["serviceAccountName"])
    pod = PodAsProcesses(spec, tmp_path, bare_lab, account, {"ullage-collector": {"token": token}})
    sender = pod.start(spec["containers"][0])
    try:
        expect(page.get_by_text("A snapshot arrived")).to_be_visible()
        page.get_by_role("button", name="New collector token").click()
        (tmp_path / "token/token").write_text(run("#secrets"))  # as the kubelet would
        installation.run("token", "revoke", re.match(r"ull_.{6}", token)[0])

        def cluster():
            return installation.get("/api/v1/clusters/1.30/").json()

        before = cluster()["snapshots"]
        wait_for(lambda: cluster()["snapshots"] > before + 1, "snapshots with the new token")
        assert (cluster()["replayed"], cluster()["notices"], cluster()["pushed"]) == (1, [], True)
    finally:
        assert sender.stop() == 0
    assert "WARNING" not in sender.output
