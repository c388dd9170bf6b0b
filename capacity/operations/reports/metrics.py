"""Current figures as Prometheus series. None is per pod or per node, so their number stays small."""

from collections.abc import Iterator

from accounts.viewer import Viewer
from capacity.accounting.resources import CPU, Units, base_units, from_milli, is_bytes
from capacity.accounting.tally import Tally
from capacity.billing.reports.month_to_date import month_to_date
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.inventory.reports.quotas import quota_keys
from capacity.operations.reports.collector_metrics import COLLECTOR_GAUGES, Sample, collector_samples
from capacity.operations.reports.gpu_metrics import GPU_SAMPLES
from capacity.operations.reports.health import reporting_nodes
from capacity.reporting.core import Query
from capacity.reporting.instant import cluster_views
from capacity.reporting.scope import visible_clusters
from capacity.savings.answers.read import read_answers

GAUGES = {
    "ullage_quota": "A quota key: type is hard, used (counted from the pods) or reported_used.",
    "ullage_namespace_pods": "Pods that have not finished.",
    "ullage_namespace_requests": "Their effective requests.",
    "ullage_namespace_limits": "Their effective limits.",
    "ullage_namespace_pending_requests": "The part of the requests that is on no node.",
    "ullage_namespace_extra_requests": "The part of the requests that is overhead, init_surplus or sidecars.",
    "ullage_namespace_cpu_cores": "CPU by pool: exclusive, exclusive_inferred, init_held or shared.",
    "ullage_namespace_gpu_cards": "The physical GPU cards that its pods and claims are known to hold.",
    "ullage_namespace_month_cost": "Cost in this month so far.",
    "ullage_cluster_capacity": "The capacity of all nodes.",
    "ullage_cluster_allocatable": "What all nodes can give to pods.",
    "ullage_cluster_gpu_cards": "Physical GPU cards: type is total, held, idle or stranded (a part of idle).",
    "ullage_cluster_nodes": "Nodes.",
    "ullage_cluster_reporting_nodes": "Nodes with a fresh report from their kubelet.",
} | COLLECTOR_GAUGES


def samples(viewer: Viewer) -> Iterator[Sample]:
    """Yields the samples that the viewer may see. An unknown value has no sample."""
    yield from collector_samples([c for c in visible_clusters(viewer) if c.state != Cluster.State.REMOVED])
    views = cluster_views(viewer, Query({})).views
    reporting = reporting_nodes([view.cluster for view in views])
    for view, gpus, _ in read_answers(GPU_SAMPLES, views):
        for name, tally in view.namespace_tallies().items():
            yield from _namespace({"cluster": view.cluster.name, "namespace": name}, tally)
        yield from _quotas(view)
        yield from gpus
        if view.namespaces is None and view.knows("Node"):
            yield from _nodes(view, reporting.get(view.cluster.pk, 0))
    if month := month_to_date(viewer):
        about = {"currency": month.currency, "estimated": str(month.estimated).lower()}
        for (name, namespace), cost in month.by_namespace.items():
            yield Sample(
                "ullage_namespace_month_cost", {"cluster": name, "namespace": namespace} | about, cost
            )


def _namespace(labels: dict[str, str], tally: Tally) -> Iterator[Sample]:
    yield Sample("ullage_namespace_pods", labels, tally.pods)
    yield from _resources("ullage_namespace_requests", labels, tally.requests)
    yield from _resources("ullage_namespace_limits", labels, tally.limits)
    yield from _resources("ullage_namespace_pending_requests", labels, tally.pending)
    for part in ("overhead", "init_surplus", "sidecars"):
        yield from _resources(
            "ullage_namespace_extra_requests", labels | {"part": part}, getattr(tally, part)
        )
    pools = {
        "exclusive": tally.exclusive_cpus - tally.inferred_cpus,
        "exclusive_inferred": tally.inferred_cpus,
        "init_held": tally.init_held_cpus,
        "shared": from_milli(tally.shared_cpu),
    }
    for pool, cores in pools.items():
        yield Sample("ullage_namespace_cpu_cores", labels | {"pool": pool}, cores)


def _quotas(view: ClusterView) -> Iterator[Sample]:
    for limit in quota_keys(view):
        labels = {"cluster": view.cluster.name, "namespace": limit.quota.namespace}
        labels |= {"resourcequota": limit.quota.name, "resource": limit.key}
        for kind in ("hard", "used", "reported_used"):
            if (amount := getattr(limit, kind)) is not None:
                yield Sample("ullage_quota", labels | {"type": kind}, from_milli(amount))


def _nodes(view: ClusterView, reporting: int) -> Iterator[Sample]:
    labels, tally = {"cluster": view.cluster.name}, view.tally()
    yield Sample("ullage_cluster_nodes", labels, tally.nodes)
    yield Sample("ullage_cluster_reporting_nodes", labels, reporting)
    yield from _resources("ullage_cluster_capacity", labels, tally.capacity)
    yield from _resources("ullage_cluster_allocatable", labels, tally.allocatable)


def _resources(name: str, labels: dict[str, str], amounts: Units) -> Iterator[Sample]:
    for resource, value in base_units(amounts).items():
        unit = "cores" if resource == CPU else "bytes" if is_bytes(resource) else ""
        yield Sample(name, labels | {"resource": resource, "unit": unit}, value)
