"""A generated cluster: as many pods as asked for, each about 5 KB as a real API server sends it."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

PODS_PER_NODE, PODS_PER_NAMESPACE, REPLICAS = 30, 75, 15
SINCE = "2026-01-01T00:00:00Z"
KINDS = {
    "pods": "Pod",
    "nodes": "Node",
    "namespaces": "Namespace",
    "resourcequotas": "ResourceQuota",
    "deployments": "Deployment",
    "replicasets": "ReplicaSet",
}


def _container(name: str, rng: random.Random) -> dict[str, object]:
    requests = {"cpu": f"{rng.randrange(1, 40) * 25}m", "memory": f"{rng.randrange(1, 32) * 64}Mi"}
    return {
        "name": name,
        "image": f"registry.example.com/team/{name}:1.{rng.randrange(99)}.0",
        "resources": {"requests": requests, "limits": {"memory": requests["memory"]}},
        "env": [{"name": f"SETTING_{n}", "value": f"value-of-setting-{n}"} for n in range(12)],
        "volumeMounts": [{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
    }


def _status(container: dict[str, object]) -> dict[str, object]:
    resources: dict[str, object] = container["resources"]
    return {
        "name": container["name"],
        "state": {"running": {"startedAt": SINCE}},
        "containerID": "containerd://" + "c" * 64,
        "imageID": "sha256:" + "d" * 64,
        "restartCount": 0,
        "resources": resources,
        "allocatedResources": resources["requests"],
    }


def _owner(kind: str, name: str) -> list[dict[str, object]]:
    return [
        {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": _uid(kind, name), "controller": True}
    ]


def _uid(kind: str, name: str) -> str:
    return f"{kind}-{name}".rjust(36, "0")


def _object(
    kind: str, name: str, namespace: str = "", meta: dict[str, object] | None = None, **body: object
) -> bytes:
    metadata = {"name": name, "uid": _uid(kind, namespace + name if kind == "ResourceQuota" else name)}
    metadata |= {"creationTimestamp": SINCE, "resourceVersion": "1"} | (
        {"namespace": namespace} if namespace else {}
    )
    api = "apps/v1" if kind in ("Deployment", "ReplicaSet") else "v1"
    return json.dumps({"apiVersion": api, "kind": kind, "metadata": metadata | (meta or {}), **body}).encode()


class Fleet:
    """Deployments of 15 pods, five to a namespace with a quota, on nodes of 30 pods."""

    def __init__(self, pods: int, *, per_namespace: int = PODS_PER_NAMESPACE) -> None:
        self.pods = pods
        self.per_namespace = per_namespace
        self.nodes = max(1, pods // PODS_PER_NODE)
        self.generation = [0] * pods  # how often each pod has been replaced
        self._specs = [self._spec(app) for app in range(-(-pods // REPLICAS))]
        self._templates = [self._template(app, spec) for app, spec in enumerate(self._specs)]
        self.moved: set[int] = set()  # pods whose replacement has another size, and is on another node

    def count(self, plural: str) -> int:
        namespaces = -(-self.pods // self.per_namespace)
        sizes = {
            "pods": self.pods,
            "nodes": self.nodes,
            "namespaces": namespaces,
            "resourcequotas": namespaces,
        }
        return sizes.get(plural, len(self._specs) if plural in KINDS else 0)

    def item(self, plural: str, number: int) -> bytes:
        if plural == "pods":
            return self.pod(number)
        if plural == "nodes":
            return self._node(number)
        if plural == "namespaces":
            return _object(
                "Namespace", f"team-{number}", meta={"labels": {"cost-center": f"cc-{number % 7}"}}
            )
        if plural == "resourcequotas":
            hard = {
                "requests.cpu": "150",
                "requests.memory": "300Gi",
                "limits.memory": "300Gi",
                "pods": "200",
            }
            return _object(
                "ResourceQuota", "compute", f"team-{number}", spec={"hard": hard}, status={"hard": hard}
            )
        spec = {"replicas": REPLICAS, "template": {"spec": self._specs[number]}}
        if plural == "deployments":
            return _object("Deployment", f"app-{number}", self._namespace(number), spec=spec)
        meta: dict[str, object] = {"ownerReferences": _owner("Deployment", f"app-{number}")}
        return _object("ReplicaSet", f"app-{number}-7bc8bcb4df", self._namespace(number), meta, spec=spec)

    def pod(self, number: int, version: int = 1, at: str = SINCE) -> bytes:
        key = f"{number}-{self.generation[number]}"
        node = (number * 7919 + (number in self.moved)) % self.nodes
        values = (key, key.rjust(36, "0"), str(version), at, f"node-{node}", at)
        return self._pod_template(number) % tuple(value.encode() for value in values)

    def items(self) -> Iterator[bytes]:
        return (self.item(plural, number) for plural in KINDS for number in range(self.count(plural)))

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.write(b'{"apiVersion": "v1", "items": [\n')
            file.writelines((b",\n" if index else b"") + item for index, item in enumerate(self.items()))
            file.write(b'\n], "kind": "List"}\n')

    def _pod_template(self, number: int) -> bytes:
        return self._own_template(number) if number in self.moved else self._templates[number // REPLICAS]

    def _own_template(self, number: int) -> bytes:
        """Gives the pod requests that no other pod has."""
        app, requests = number // REPLICAS, {"cpu": f"{25 + number % 975}m", "memory": f"{65_537 + number}Ki"}
        resources = {"requests": requests, "limits": {"memory": requests["memory"]}}
        spec = self._specs[app]
        return self._template(app, spec | {"containers": [spec["containers"][0] | {"resources": resources}]})

    def _namespace(self, app: int) -> str:
        return f"team-{app * REPLICAS // self.per_namespace}"

    def _spec(self, app: int) -> dict[str, object]:
        rng = random.Random(app)
        inits = [_container("init", rng) | rng.choice([{}, {"restartPolicy": "Always"}])] * (
            rng.random() < 0.3
        )
        spec: dict[str, object] = {"containers": [_container("main", rng)], "initContainers": inits}
        return spec | (
            {"runtimeClassName": "kata", "overhead": {"cpu": "250m"}} if rng.random() < 0.1 else {}
        )

    def _template(self, app: int, spec: dict[str, object]) -> bytes:
        fields = {f"f:field{n}": {".": {}, "f:name": {}, "f:value": {}} for n in range(36)}
        conditions = [
            {"type": kind, "status": "True", "lastTransitionTime": SINCE} for kind in ("Initialized", "Ready")
        ]
        metadata = {
            "name": f"app-{app}-7bc8bcb4df-%s",
            "uid": "%s",
            "resourceVersion": "%s",
            "creationTimestamp": "%s",
            "namespace": self._namespace(app),
            "labels": {"app": f"app-{app}", "pod-template-hash": "7bc8bcb4df", "tier": "backend"},
            "ownerReferences": _owner("ReplicaSet", f"app-{app}-7bc8bcb4df"),
            "managedFields": [{"manager": "kube-controller-manager", "fieldsV1": fields}],
        }
        status = {
            "phase": "Running",
            "qosClass": "Burstable",
            "conditions": [
                *conditions,
                {"type": "PodScheduled", "status": "True", "lastTransitionTime": "%s"},
            ],
            "containerStatuses": list(map(_status, spec["containers"])),
            "initContainerStatuses": list(map(_status, spec["initContainers"])),
        }
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": spec | {"nodeName": "%s"},
            "status": status,
        }
        return json.dumps(pod).encode()

    def _node(self, number: int) -> bytes:
        name, size = f"node-{number}", {"cpu": "32", "memory": "128Gi", "pods": "110"}
        labels = {"kubernetes.io/hostname": name, "node.kubernetes.io/instance-type": f"type-{number % 3}"}
        images = [{"names": [f"registry.example.com/team/image-{n}@sha256:{'e' * 64}"]} for n in range(30)]
        status = {"capacity": size, "allocatable": size | {"cpu": "31"}, "images": images}
        return _object(
            "Node",
            name,
            meta={"labels": labels},
            status=status | {"conditions": [{"type": "Ready", "status": "True"}]},
        )


class UnsharedFleet(Fleet):
    """The same cluster, except that no two pods have the same shape."""

    def _pod_template(self, number: int) -> bytes:
        return self._own_template(number)
