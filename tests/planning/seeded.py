"""Seeded manifests and policies. Amounts are few and round, so that bounds are often met exactly."""

CPU = ["0", "100m", "110m", "250m", "500m", "1", "2"]
MEMORY = ["0", "64Mi", "100M", "256Mi", "0.3Gi", "512Mi", "1Gi"]
GPU = "nvidia.com/gpu"
NOWHERE = {"plans": "nowhere"}  # keeps the pods off other tests' nodes
PRIORITIES = ("plans-high", "plans-low")
RUNTIME_CLASSES = {
    "plans-kata": {"overhead": {"podFixed": {"cpu": "250m", "memory": "160Mi"}}},
    "plans-wasm": {
        "overhead": {"podFixed": {"memory": "64Mi"}},
        "scheduling": {"nodeSelector": {"wasm": "yes"}},
    },
    "plans-runc": {},
}
_HARD = {
    "pods": ["2", "3", "4", "10"],
    "count/pods": ["3", "10"],
    **dict.fromkeys(("cpu", "requests.cpu", "limits.cpu"), ("1", "2", "3", "4", "8")),
    **dict.fromkeys(("memory", "requests.memory", "limits.memory"), ("1Gi", "2Gi", "3Gi", "6Gi")),
    f"requests.{GPU}": ["0", "1", "2"],
}
_UNSCOPED_HARD = {
    "requests.ephemeral-storage": ["1Gi"],
    "limits.ephemeral-storage": ["2Gi"],
    "hugepages-2Mi": ["4Mi"],
}


def resources(rng, fullness):
    requests, limits = {}, {}
    for name, values in (("cpu", CPU), ("memory", MEMORY)):
        low = rng.randrange(len(values) - 1)
        high = min(len(values) - 1, max(0, low + rng.choices([0, 1, 2, -1], [20, 20, 8, 1])[0]))
        if rng.random() < fullness:
            requests[name] = values[low]
        if rng.random() < fullness:
            limits[name] = values[high]
    for name, values in (
        (GPU, ["1", "2"]),
        ("ephemeral-storage", ["1Gi", "2Gi"]),
        ("hugepages-2Mi", ["4Mi", "6Mi"]),
    ):
        if rng.random() < 0.04:
            rng.choice([limits, limits, limits, requests])[name] = rng.choice(values)
    return {"requests": requests, "limits": limits}


def pod_spec(rng):
    fullness = rng.choice([0, 0.5, 0.9, 1, 1])

    def containers(prefix, counts):
        names = (f"{prefix}-{n}" for n in range(rng.choice(counts)))
        return [{"name": name, "image": "none", "resources": resources(rng, fullness)} for name in names]

    inits = [
        each | rng.choice([{}, {"restartPolicy": "Always"}]) for each in containers("init", [0, 0, 1, 2])
    ]
    term = {"topologyKey": "zone", "labelSelector": {}, "namespaces": ["other"]}
    extras = [
        (0.3, {"runtimeClassName": rng.choices([*RUNTIME_CLASSES, "plans-absent"], [8, 5, 2, 1])[0]}),
        (0.4, {"priorityClassName": rng.choice(PRIORITIES)}),
        (0.3, {"activeDeadlineSeconds": 3600}),
        (0.1, {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}),
        (0.1, {"nodeSelector": NOWHERE | {"wasm": rng.choice(["yes", "no"])}}),
        (0.02, {"overhead": {"cpu": "250m", "memory": rng.choice(["160Mi", "1Mi"])}}),
        (0.12, {"resources": _pod_level(rng)}),
    ]
    spec = {"containers": containers("app", [1, 1, 2]), "initContainers": inits, "nodeSelector": NOWHERE}
    for chance, fields in extras:
        if rng.random() < chance:
            spec |= fields
    return spec


def wrapped(rng, namespace, spec):
    """The pod as one of the kinds that can hold it."""
    template = {"metadata": {"labels": {"app": "new"}}, "spec": spec}
    kinds = {
        "Pod": spec,
        "Job": {"template": template},
        "CronJob": {"jobTemplate": {"spec": {"template": template}}},
    }
    if "activeDeadlineSeconds" not in spec:
        kinds |= {kind: {"replicas": 1, "template": template} for kind in ("Deployment", "StatefulSet")}
    kind = rng.choice(list(kinds))
    return {"kind": kind, "metadata": {"name": "new", "namespace": namespace}, "spec": kinds[kind]}


def quota_spec(rng):
    priority = rng.choice([{"operator": "Exists"}, {"operator": "DoesNotExist"}])
    listed = {"operator": rng.choice(["In", "NotIn"]), "values": [rng.choice(PRIORITIES)]}
    selector = {"matchExpressions": [{"scopeName": "PriorityClass"} | rng.choice([priority, listed, listed])]}
    scopes = ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity"]
    spec = {"scopes": [rng.choice(scopes)]} if rng.random() < 0.55 else {}
    if rng.random() < 0.35:
        spec["scopeSelector"] = selector
    allowed = _HARD if spec else _HARD | _UNSCOPED_HARD
    keys = ["pods"] if spec.get("scopes") == ["BestEffort"] else rng.sample(list(allowed), rng.randint(1, 3))
    return spec | {"hard": {key: rng.choice(allowed[key]) for key in keys}}


def limit_range_spec(rng):
    container = _some(
        rng,
        min={"cpu": "100m", "memory": "64Mi"},
        defaultRequest={"cpu": "250m", "memory": "256Mi"},
        default={"cpu": "500m", "memory": "512Mi"},
        max={"cpu": "1", "memory": "1Gi"},
        maxLimitRequestRatio={"cpu": rng.choice(["1.1", "2", "2.5"]), "memory": "4"},
    )
    pod = _some(
        rng, min={"cpu": "250m"}, max={"cpu": "2", "memory": "2Gi"}, maxLimitRequestRatio={"cpu": "2"}
    )
    items = [{"type": "Container"} | container, {"type": "Pod"} | pod]
    return {"limits": items[: rng.choice([1, 1, 2])]}


def _some(rng, **bounds):
    return {key: {n: v for n, v in values.items() if rng.random() < 0.4} for key, values in bounds.items()}


def _pod_level(rng):
    requests = {"cpu": rng.choice(["500m", "1", "2"]), "memory": rng.choice(["512Mi", "2Gi"])}
    limits = {"cpu": rng.choice(["1", "2"]), "memory": rng.choice(["512Mi", "2Gi"])}
    return rng.choice(
        [{"requests": requests, "limits": limits}, _some(rng, requests=requests, limits=limits)]
    )
