"""What Kubernetes itself holds for the lab's scenario.yaml, checked against any way of asking Ullage."""

from tests.support.objects import MI

CPU_REQUESTS = {
    "pinned": 2,
    "guaranteed-fractional": 1.5,
    "mixed": 1.2,
    "pinned-big-init": 3,
    "pinned-sidecar": 1.55,
    "burstable-integer": 1,
    "Deployment/sandboxed": 0.35,
    "sidecar-then-init": 0.6,
    "unschedulable": 0.7,
    "DaemonSet/detector": 0.4,
    "pod-level": 1,
    "best-effort": 0,
}
EXCLUSIVE = {"pinned": 2, "mixed": 1, "pinned-big-init": 1, "pinned-sidecar": 1}


def check_scenario(ask, *, from_kubelet):
    """`ask(name)` gives a report's rows."""
    pods = {row["workload"].removeprefix("Pod/"): row for row in ask("pods")}
    assert {name: row["requests"].get("cpu", 0) for name, row in pods.items()} == CPU_REQUESTS
    assert {name: row["exclusive_cpus"] for name, row in pods.items() if row["exclusive_cpus"]} == EXCLUSIVE
    assert pods["Deployment/sandboxed"]["limits"]["cpu"] == 0.75
    assert pods["DaemonSet/detector"]["breakdown"]["init_surplus"] == {"cpu": 0.395, "memory": 156 * MI}

    [node] = ask("nodes")
    assert (node["capacity"]["cpu"], node["allocatable"]["cpu"]) == (16, 14)
    assert node["requests"] == {"cpu": 12.95, "memory": 1877721600}
    assert node["daemonset_requests"]["cpu"] == 0.4

    quotas = ask("quotas")
    assert len(quotas) == 12
    assert [row["used"] for row in quotas] == [row["reported_used"] for row in quotas]

    overhead = {row["group"]: row["overhead"] for row in ask("overhead")}
    assert overhead["shop"] == {"cpu": 0.5, "memory": 320 * MI}
    assert {row["name"]: row["pending"] for row in ask("namespaces")}["shop"]["cpu"] == 0.7

    [cpus] = ask("cpus")
    assert cpus["exclusive_cpus"] == 5
    assert (cpus["cpu_source"], cpus["exclusive_cpu_ids"], cpus["reserved_cpu_ids"]) == (
        ("kubelet", [1, 2, 4, 9, 10], [0, 8]) if from_kubelet else ("inferred", None, None)
    )
