"""The Helm chart against a real API server. Its containers run as plain processes."""

import json
import os
import subprocess
from contextlib import closing
from itertools import product

import pytest
import requests
import yaml

from capacity.accounting.kinds import RESOURCES
from tests.deploy.fixtures import ROOT
from tests.deploy.pods import PodAsProcesses
from tests.lab.lab import ApiError
from tests.support.installation import Installation
from tests.support.processes import is_listening, wait_for
from tests.support.programs import conda_program

CHART = ROOT / "deploy/helm/ullage"
REMOTE = "remoteClusters[0].name=edge,remoteClusters[0].secret=edge"
PUBLIC = "url=https://tools.example.com/ullage"
PUSH = "server.enabled=false,push.enabled=true,push.server=https://ullage.example.com"
VARIANTS = {
    "default": "",
    "everything": f"agent.enabled=true,agent.checkpoint=true,ingress.enabled=true,ingress.tlsSecret=tls,"
    f"{PUBLIC},{REMOTE},env.ULLAGE_RETENTION_DAYS=30,envSecret=more,prometheusSecret=thanos,"
    "image.pullSecrets[0]=pull,persistence.storageClass=fast",
    "celery": "celery.enabled=true,celery.secret=backend",
    "agent-only": "server.enabled=false,agent.enabled=true,agent.server=https://ullage.example.com",
    "push": f"{PUSH},agent.enabled=true,push.caSecret=ca,push.env.HTTPS_PROXY=http://proxy:3128,"
    "push.existingClaim=queue",
    "openshift": f"openshift.enabled=true,openshift.route=true,agent.enabled=true,{PUBLIC},"
    "image.registry=mirror.example.com/tools",
}


def helm(*args, values=""):
    command = [conda_program("kubernetes-helm", "helm"), *args, *(["--set", values] if values else [])]
    return subprocess.run(command, capture_output=True, text=True)


def render(values="", namespace="default"):
    done = helm("template", "ullage", CHART, "--namespace", namespace, values=values)
    assert done.returncode == 0, done.stderr
    return [document for document in yaml.safe_load_all(done.stdout) if document]


def one(objects, kind):
    return next(each for each in objects if each["kind"] == kind)


@pytest.mark.parametrize("variant", VARIANTS)
def test_lints_and_is_accepted(variant, lab):
    linted = helm("lint", "--strict", CHART, values=VARIANTS[variant])
    assert linted.returncode == 0, linted.stdout
    namespace = lab.namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    # The lab is not OpenShift, so it has no Route or SCC.
    objects = [
        each for each in render(VARIANTS[variant], namespace) if "openshift.io" not in each["apiVersion"]
    ]
    dry_run = ("create", "--dry-run=server", "--validate=strict", "-f", "-")
    lab.kubectl(*dry_run, stdin=yaml.safe_dump_all(objects))
    for deployment in (each for each in objects if each["kind"] == "Deployment"):
        pod = {"metadata": {"name": "restricted"}, "spec": deployment["spec"]["template"]["spec"]}
        assert lab.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)["kind"] == "Pod"


def test_on_openshift_the_user_is_left_open_and_only_the_agent_has_an_scc():
    objects = render(VARIANTS["openshift"], "costs")
    pod = one(objects, "Deployment")["spec"]["template"]["spec"]
    assert not {"runAsUser", "fsGroup"} & pod["securityContext"].keys()
    assert pod["containers"][0]["image"].startswith("mirror.example.com/tools/ullage:")
    assert one(objects, "SecurityContextConstraints")["users"] == ["system:serviceaccount:costs:ullage-agent"]
    route = one(objects, "Route")["spec"]
    assert (route["host"], route["path"]) == ("tools.example.com", "/ullage")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("agent.enabled=true,agent.cpuMillicores=1000", "cpuMillicores"),
        ("celery.enabled=true", "celery.secret"),
        ("ingress.enabled=true", "needs `url`"),
        ("push.enabled=true", "server.enabled=false"),
        ("push.enabled=true,server.enabled=false", "needs push.server"),
        (PUSH.replace("https", "http"), "must start with https://"),
    ],
)
def test_bad_values_are_refused(values, message):
    done = helm("template", "ullage", CHART, values=values)
    assert done.returncode == 1
    assert message in done.stderr


def test_the_remote_account_has_the_same_rules():
    remote = yaml.safe_load_all((ROOT / "deploy/remote/reader.yaml").read_text())
    assert one(remote, "ClusterRole")["rules"] == one(render(), "ClusterRole")["rules"]


def test_both_roles_grant_every_kind_that_is_read():
    needed = {
        (each.group, each.plural, verb)
        for each in RESOURCES
        for verb in (["list", "watch"] if each.is_replayed else ["list"])
    }
    for objects in (render(), yaml.safe_load_all((ROOT / "deploy/remote/reader.yaml").read_text())):
        rules = [rule for rule in one(objects, "ClusterRole")["rules"] if "resourceNames" not in rule]
        granted = {
            grant for rule in rules for grant in product(rule["apiGroups"], rule["resources"], rule["verbs"])
        }
        assert needed - granted == set()


@pytest.mark.long
def test_it_collects_with_only_its_service_account(lab, remote_kubeconfig, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("mounting a service account needs root")
    namespace = lab.namespace()
    objects = render(f"{REMOTE},{PUBLIC}", namespace)
    lab.apply(
        {"apiVersion": "v1", "kind": "List", "items": [o for o in objects if o["kind"] != "Deployment"]}
    )
    lab.create_pod(namespace, "witness", cpu="321m")
    token = lab.service_account_token(namespace, "ullage")
    spec = one(objects, "Deployment")["spec"]["template"]["spec"]
    pod = PodAsProcesses(spec, tmp_path, lab, token, {"edge": {"kubeconfig": remote_kubeconfig}})
    pod.initialise()
    web = pod.start(spec["containers"][0])
    try:
        web.wait_until(lambda: is_listening(pod.port) and web.output.count("Snapshot of") >= 2, "snapshots")
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            path = spec["containers"][0][probe]["httpGet"]["path"]
            assert requests.get(f"http://127.0.0.1:{pod.port}{path}", timeout=30).status_code == 200
        # As through a port-forward: another host, and the public path prefix.
        assert "/ullage/static/" in requests.get(f"http://localhost:{pod.port}/", timeout=30).text
    finally:
        assert web.stop() == 0
    with closing(Installation(tmp_path)) as ullage:
        done = ullage.run("report", "pods", "--namespace", namespace, "--format", "json")
    assert {row["cluster"]: row["requests"]["cpu"] for row in json.loads(done.stdout)} == {
        "edge": 0.321,
        "in-cluster": 0.321,
    }
    assert "may not" not in done.stderr

    lab.token, admin = token, lab.token
    try:
        for attempt in (
            lambda: lab.get("/api/v1/secrets"),
            lambda: lab.get("/api/v1/configmaps"),
            lambda: lab.create_pod(namespace, "intruder"),
            lambda: lab.delete_pod(namespace, "witness"),
        ):
            with pytest.raises(ApiError, match="HTTP 403"):
                attempt()
    finally:
        lab.token = admin
    assert {verb for rule in one(objects, "ClusterRole")["rules"] for verb in rule["verbs"]} == {
        "get",
        "list",
        "watch",
    }


@pytest.mark.slow
def test_the_agent_runs_as_the_chart_starts_it(node_lab, installation, tmp_path):
    installation.env |= node_lab.env | {"ULLAGE_SNAPSHOT_INTERVAL": "1"}
    installation.serve("--cluster", "in-cluster")
    token = installation.run(
        "token", "create", "--name", "agents", "--role", "agent", "--cluster", "in-cluster"
    )
    (tmp_path / "token").write_text(token.stdout)
    [container] = one(render("agent.enabled=true,agent.checkpoint=true"), "DaemonSet")["spec"]["template"][
        "spec"
    ]["containers"]
    assert (container["resources"]["requests"]["cpu"], "cpu" in container["resources"]["limits"]) == (
        "10m",
        False,
    )
    command = " ".join(container["command"])
    for old, new in {
        "$(NODE_NAME)": "lab-node",
        "http://ullage:8000": installation.url,
        "=/etc/ullage/agent": f"={tmp_path}",
        "=/kubelet": f"={node_lab.path}/kubelet",
    }.items():
        assert old in command
        command = command.replace(old, new)
    installation.start(*command.split())

    def held():
        return [row["init_held_cpu_ids"] for row in installation.get("/api/v1/cpus/").json()["results"]]

    wait_for(lambda: held() == [[3, 11]], "the agent's report", pause=0.5)
