"""Finds workloads that may not create their pods. Such pods never exist, so only the refusal shows."""

from typing import NamedTuple

from django.db.models import Count

from capacity.accounting.objects import FailedCreateEvent, Workload
from capacity.accounting.pods import Owner
from capacity.accounting.snapshot import WORKLOAD_KINDS
from capacity.accounting.workload_names import INTERMEDIATE_KINDS, workload_above
from capacity.history.read import ClusterView

Key = tuple[str, str]  # a namespace, and a workload as Kind/name


class RefusedPods(NamedTuple):
    wanted: int | None
    pods: int
    message: str

    @property
    def is_quota(self) -> bool:
        return "exceeded quota" in self.message or "failed quota" in self.message


def top_key(workload: Workload) -> Key:
    """Returns the namespace and workload name under which this workload's pods are reported."""
    parent = workload.owner if workload.kind in INTERMEDIATE_KINDS else None
    labels = workload.template.labels if workload.template else {}
    return workload.namespace, workload_above(parent or Owner(workload.kind, workload.name), labels)


def refused_pods_by_workload(view: ClusterView) -> dict[Key, RefusedPods]:
    """Finds refusals in conditions and events. Events linger, so they count only while pods are missing."""
    conditions = {
        top_key(each): condition.message
        for kind in ("ReplicationController", "ReplicaSet", "Deployment")
        for each in view.objects(kind, Workload, data__contains='"ReplicaFailure"')
        for condition in each.failures
        if (condition.type, condition.reason) == ("ReplicaFailure", "FailedCreate")
    }
    events = sorted(view.objects("Event", FailedCreateEvent), key=lambda event: event.created or 0)
    messages = {(each.namespace, f"{each.subject.kind}/{each.subject.name}"): each.message for each in events}
    suspects = _workloads(view, messages.keys() | conditions.keys())
    # A ReplicaSet leads only to its Deployment, whose template may name a workload above that.
    tops = {top_key(each) for each in suspects.values()} | conditions.keys()
    names = {key: key for key in tops} | {key: top_key(each) for key, each in _workloads(view, tops).items()}
    pods = _pod_counts(view, set(names.values()))
    found = {}
    for key, workload in suspects.items():
        name = names[top_key(workload)]
        if key in messages and pods.get(name, 0) < (workload.wanted or 0):
            found[name] = RefusedPods(workload.wanted, pods.get(name, 0), messages[key])
    for key, message in conditions.items():
        wanted = suspects[key].wanted if key in suspects else None
        found[names[key]] = RefusedPods(wanted, pods.get(names[key], 0), message)
    return found


def _workloads(view: ClusterView, keys: set[Key]) -> dict[Key, Workload]:
    found = {}
    for kind in WORKLOAD_KINDS:
        names = {name.removeprefix(f"{kind}/") for _, name in keys if name.startswith(f"{kind}/")}
        for each in view.objects(kind, Workload, name__in=names) if names else ():
            if (key := (each.namespace, f"{kind}/{each.name}")) in keys:
                found[key] = each
    return found


def _pod_counts(view: ClusterView, keys: set[Key]) -> dict[Key, int]:
    namespaces, names = {key[0] for key in keys}, {key[1] for key in keys}
    spans = view.pod_spans().filter(namespace__in=namespaces, workload__in=names).exclude(category="finished")
    counts = spans.values_list("namespace", "workload").annotate(pods=Count("*")).order_by()
    return {(namespace, name): pods for namespace, name, pods in counts}
