"""Finds the workloads whose rows a snapshot may have changed."""

from collections import Counter

import msgspec

from capacity.accounting.dra_objects import DEVICE_CLASS, RESOURCE_SLICE
from capacity.accounting.snapshot import WORKLOAD_KINDS
from capacity.billing.chargeback.monthly import MonthlyPrices
from capacity.history.changes import Changes
from capacity.history.held_devices import HeldDevices
from capacity.history.models import CurrentTally, Level, ObjectSpan, WorkloadRow
from capacity.history.read import ClusterView
from capacity.history.rollup.cluster_timeline import MEMORY_SECONDS
from capacity.inventory.refused_pods import Key, refused_pods_by_workload


class Basis(msgspec.Struct):
    """What a summary's costs rest on beside the pods' own spans."""

    classes: dict[str, str]  # the price class of each node, and of each gone one that has pods
    with_claims: set[Key]  # another namespace's claim can change what these hold


def basis_of(view: ClusterView, prices: MonthlyPrices) -> Basis:
    return Basis(_classes(view, prices), _with_claims(view))


def changed_workloads(
    view: ClusterView, prices: MonthlyPrices, changes: Changes, old: Basis, since: int
) -> tuple[set[Key], Basis]:
    """Returns the workloads to work out again, and the new basis. `old` is that of the snapshot `since`."""
    is_same = not _nodes_changed(view, changes, old, since)
    new = Basis(old.classes if is_same else _classes(view, prices), _with_claims(view))
    keys = _of_pods(changes, old, new) | _of_objects(changes) | old.with_claims | new.with_claims
    repriced = [name for name, its in new.classes.items() if old.classes.get(name, its) != its]
    keys.update(view.pod_spans().filter(node__among=repriced).values_list("namespace", "workload"))
    # An event or a ReplicaSet can start or end the refusal of a workload that has another name.
    if names := {each.namespace for each in changes.objects if each.kind in (*WORKLOAD_KINDS, "Event")}:
        refused = WorkloadRow.objects.filter(cluster=view.cluster, namespace__among=names, is_refused=True)
        keys.update(
            refused.values_list("namespace", "workload"), refused_pods_by_workload(view.within(names))
        )
    return keys, new


def _of_pods(changes: Changes, old: Basis, new: Basis) -> set[Key]:
    """A pod that is replaced by its like, on any node of the same price, changes no row."""
    net: Counter[tuple[object, ...]] = Counter()
    keys = {}
    for pod, count in changes.pods:
        alike = pod._replace(node=(new if count > 0 else old).classes.get(pod.node, pod.node))
        net[alike] += count
        keys[alike] = pod.namespace, pod.workload
    return {key for alike, key in keys.items() if net[alike]}


def _of_objects(changes: Changes) -> set[Key]:
    return {(ns, f"{kind}/{name}") for kind, ns, name in changes.objects if kind in WORKLOAD_KINDS}


def _nodes_changed(view: ClusterView, changes: Changes, old: Basis, since: int) -> bool:
    if changes.has("Node", RESOURCE_SLICE, DEVICE_CLASS):
        return True
    if any(pod.node and pod.node not in old.classes for pod, _ in changes.pods):
        return True
    # A node that is gone gives its prices to its pods only for a while.
    lapsed = {"end__gt": since - MEMORY_SECONDS, "end__lte": view.at - MEMORY_SECONDS}
    return ObjectSpan.objects.filter(cluster=view.cluster, kind="Node", **lapsed).exists()


def _classes(view: ClusterView, prices: MonthlyPrices) -> dict[str, str]:
    carrying = CurrentTally.objects.filter(cluster=view.cluster, level=Level.NODE)
    names = {
        *view.object_spans("Node").values_list("name", flat=True),
        *carrying.values_list("name", flat=True),
    }
    return {name: prices.price_class(name) for name in names}


def _with_claims(view: ClusterView) -> set[Key]:
    holders = (each.holder for each in HeldDevices(view).by_claims)
    return {(each.namespace, each.workload) for each in holders if each.uid}
