"""Real processes, a real cluster, and a receiver on loopback."""

import pytest
import requests

from tests.support.installation import Installation
from tests.support.processes import wait_for


def watch(installation, receiver, **rule):
    token = installation.run("token", "create", "--name", "alerts", "--role", "admin").stdout.strip()
    for path, body in {
        "alert-destinations": {"name": "hook", "kind": "webhook", "address": receiver.url},
        "alert-rules": {"name": "rule", "destinations": ["hook"], **rule},
    }.items():
        url, headers = f"{installation.url}/api/v1/{path}/", {"Authorization": f"Bearer {token}"}
        requests.post(url, json=body, headers=headers, timeout=60).raise_for_status()


def evaluated_again(installation, times=2):
    def latest():
        return installation.get("/api/v1/alert-rules/").json()["results"][0]["evaluated"]

    for _ in range(times):
        seen = latest()
        wait_for(lambda seen=seen: latest() != seen, "an evaluation")


@pytest.mark.slow
@pytest.mark.parametrize("collector", ["two-workers", "embedded"])
def test_a_deployment_scaled_past_its_quota(request, tmp_path, lab, receiver, collector):
    settings = {"ULLAGE_SNAPSHOT_INTERVAL": "2", "ULLAGE_API_RATE_LIMIT": "0"}
    if collector == "two-workers":
        settings["ULLAGE_DATABASE_URL"] = request.getfixturevalue("postgres").create_database()
        settings["ULLAGE_REDIS_URL"] = request.getfixturevalue("redis").url
    ullage = Installation(tmp_path, **settings)
    request.addfinalizer(ullage.close)
    ullage.run("migrate")
    ullage.run("cluster", "add", "lab", "--kubeconfig", lab.kubeconfig)
    for name in ("one", "two") if collector == "two-workers" else ():
        options = ["--concurrency", "1", "--hostname", name, "--without-mingle"]
        ullage.start("celery", "-A", "capacity.site", "worker", *options)
        ullage.start("celery", "-A", "capacity.site", "beat")
    ullage.serve()
    namespace, labels = lab.namespace(), {"app": "web"}
    watch(ullage, receiver, kind="quota", namespace=namespace)
    meta = {"name": "web", "namespace": namespace}
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "400m"}}}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    lab.post(
        f"/api/v1/namespaces/{namespace}/resourcequotas", {"metadata": meta, "spec": {"hard": {"cpu": "1"}}}
    )
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    lab.post(f"/apis/apps/v1/namespaces/{namespace}/deployments", {"metadata": meta, "spec": spec})
    wait_for(lambda: lab.pods(namespace), "a pod")

    receiver.statuses = [503]
    lab.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=4")  # two fit, and fill 80%
    wait_for(lambda: receiver.taken, "the alert")
    assert receiver.taken[0]["detail"] == "It refuses pods of Deployment/web."
    (row,) = ullage.get("/api/v1/workloads/", namespace=namespace).json()["results"]
    assert (row["wanted"], row["pods"], "exceeded quota: web" in row["refusal"]) == (4, 2, True)
    evaluated_again(ullage)

    lab.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=1")
    wait_for(lambda: len(receiver.taken) > 1, "the recovery")
    evaluated_again(ullage)
    assert receiver.heard == ["firing", "resolved"]
    assert len(receiver.tried) == 3
    assert not [log for log in tmp_path.glob("*.log") if "s3cret" in log.read_text()]
    assert "does not serve metrics.k8s.io" in ullage.get("/api/v1/usage/").text
