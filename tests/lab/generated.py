"""Seeded pods, claims and scoped quotas that a real API server accepts."""

from tests.lab.lab import IMAGE

PRIORITY_CLASSES = ("gold", "bronze")
STORAGE_CLASSES = ("fast", "slow")
ATTRIBUTE_CLASSES = ("ssd", "hdd")
RUNTIME_CLASS = "sandbox"

AMOUNTS = {  # each ascending, so that a limit can be drawn at or above its request
    "cpu": ["0", "1m", "5m", "1e-1", ".5", "1000m", "1500m", "2"],
    "memory": ["0", "128m", "64Mi", "100M", "129e6", "0.5Gi", "1.1Gi", "1.5G"],
    "ephemeral-storage": ["1Ki", "0.3Gi", "2G"],
}
COMPUTE_KEYS = ["pods", "count/pods", "cpu", "memory"]
COMPUTE_KEYS += [f"{side}.{name}" for side in ("requests", "limits") for name in ("cpu", "memory")]
EXTENDED_KEYS = ["requests.example.com/gpu"]
CLAIM_KEYS = ["persistentvolumeclaims", "requests.storage"]
EVERY_KEY = [
    *COMPUTE_KEYS,
    *EXTENDED_KEYS,
    *CLAIM_KEYS,
    *(f"{side}ephemeral-storage" for side in ("", "requests.", "limits.")),
    *(f"{side}hugepages-2Mi" for side in ("", "requests.")),
    "count/persistentvolumeclaims",
    *(f"{name}.storageclass.storage.k8s.io/{key}" for name in STORAGE_CLASSES for key in CLAIM_KEYS),
]


def create_classes(lab):
    overhead = {"podFixed": {"cpu": "250m", "memory": "0.1Gi"}}
    runtime = {"metadata": {"name": RUNTIME_CLASS}, "handler": "kata", "overhead": overhead}
    lab.post("/apis/node.k8s.io/v1/runtimeclasses", runtime)
    for name in PRIORITY_CLASSES:
        lab.post("/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": name}, "value": 1})


def fill_namespace(lab, rng, *, pods=25, claims=6, quotas=12):
    namespace = lab.namespace("generated")
    root = f"/api/v1/namespaces/{namespace}"
    for number in range(pods):
        created = lab.post(f"{root}/pods", {"metadata": {"name": f"p{number}"}, "spec": _pod(rng)})
        if status := _pod_status(rng, created["spec"]):
            lab.patch(f"{root}/pods/p{number}/status", {"status": status})
    for number in range(claims):
        lab.post(f"{root}/persistentvolumeclaims", _claim(rng, f"c{number}"))
        if rng.random() < 0.4:
            status = {"allocatedResources": {"storage": rng.choice(["1Mi", "30Gi"])}}
            lab.patch(f"{root}/persistentvolumeclaims/c{number}/status", {"status": status})
    # Last, because a quota on a resource refuses the pods that do not state it.
    for number in range(quotas):
        keys, scopes = _quota(rng) if number else (EVERY_KEY, {})
        spec = {"hard": dict.fromkeys(keys, "1P")} | scopes
        lab.post(f"{root}/resourcequotas", {"metadata": {"name": f"q{number}"}, "spec": spec})
    return namespace


def _container(rng, name, is_empty):
    requests, limits = {}, {}
    for resource, amounts in () if is_empty else AMOUNTS.items():
        low, high = sorted(rng.choices(range(len(amounts)), k=2))
        if rng.random() < 0.6:
            requests[resource] = amounts[low]
        if rng.random() < 0.5:
            limits[resource] = amounts[high]
    if rng.random() < 0.1:
        limits["example.com/gpu"] = rng.choice(["1", "2"])
    if "cpu" in limits and rng.random() < 0.2:
        limits["hugepages-2Mi"] = "4Mi"
    return {"name": name, "image": IMAGE, "resources": {"requests": requests, "limits": limits}}


def _pod(rng):
    is_empty = rng.random() < 0.2
    inits = [_container(rng, f"init{n}", is_empty) for n in range(rng.choice([0, 0, 1, 2, 4]))]
    spec = {
        "schedulerName": "nobody",
        "containers": [_container(rng, f"app{n}", is_empty) for n in range(rng.randint(1, 3))],
        "initContainers": [init | rng.choice([{}, {"restartPolicy": "Always"}]) for init in inits],
        "runtimeClassName": rng.choice([None, None, RUNTIME_CLASS]),
        "priorityClassName": rng.choice([None, *PRIORITY_CLASSES]),
        "activeDeadlineSeconds": rng.choice([None, None, 86400]),
    }
    if rng.random() < 0.15:
        amounts = dict(rng.sample([("cpu", "20"), ("memory", "20Gi")], rng.randint(1, 2)))
        spec["resources"] = dict.fromkeys(
            rng.choice([["requests"], ["limits"], ["requests", "limits"]]), amounts
        )
    if rng.random() < 0.4:
        term = {"topologyKey": "zone"} | rng.choice(
            [{}, {"namespaces": ["other"]}, {"namespaceSelector": {}}]
        )
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        preferred = {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]
        }
        spec["affinity"] = {rng.choice(["podAffinity", "podAntiAffinity"]): rng.choice([required, preferred])}
    return spec


def _pod_status(rng, spec):
    """Nothing, a finished pod, or one in the middle of a resize."""
    kind = rng.choices(["", "Succeeded", "Failed", "resize"], [5, 1, 1, 3])[0]
    if kind != "resize":
        return kind and {"phase": kind}

    def statuses(containers):
        return [
            {
                "name": container["name"],
                "image": IMAGE,
                "state": {"running": {}},
                "resources": _container(rng, "", False)["resources"],
                "allocatedResources": {"cpu": rng.choice(AMOUNTS["cpu"])},
            }
            for container in containers
        ]

    pending = {"type": "PodResizePending", "status": "True", "reason": rng.choice(["Deferred", "Infeasible"])}
    return {
        "phase": "Running",
        "conditions": rng.choice([[], [pending]]),
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec.get("initContainers", [])),
    }


def _claim(rng, name):
    annotations = rng.choice([{}, {}, {"volume.beta.kubernetes.io/storage-class": "fast"}])
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": rng.choice(["1500m", "1.1Gi", "10G"])}},
        "storageClassName": None if annotations else rng.choice([None, *STORAGE_CLASSES]),
        "volumeAttributesClassName": rng.choice([None, *ATTRIBUTE_CLASSES]),
    }
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}


def _expression(rng, scope, names):
    operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist"])
    values = rng.sample(names, rng.randint(1, 2)) if "In" in operator else []
    return {"scopeName": scope, "operator": operator, "values": values}


def _quota(rng):
    if rng.random() < 0.2:
        expression = _expression(rng, "VolumeAttributesClass", ATTRIBUTE_CLASSES)
        return CLAIM_KEYS, {"scopeSelector": {"matchExpressions": [expression]}}
    families = [
        ("Terminating", "NotTerminating"),
        ("BestEffort", "NotBestEffort"),
        ("CrossNamespacePodAffinity",),
    ]
    scopes = [rng.choice(family) for family in families if rng.random() < 0.35]
    keys = ["pods", "count/pods"] if "BestEffort" in scopes else COMPUTE_KEYS + EXTENDED_KEYS
    split = rng.randint(0, len(scopes))
    expressions = [{"scopeName": scope, "operator": "Exists"} for scope in scopes[split:]]
    if rng.random() < 0.5:
        expressions.append(_expression(rng, "PriorityClass", PRIORITY_CLASSES))
    return keys, {
        "scopes": scopes[:split],
        "scopeSelector": {"matchExpressions": expressions} if expressions else None,
    }
