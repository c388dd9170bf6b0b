"""Takes one sample from metrics.k8s.io, and sets it beside what those same pods request."""

from collections import defaultdict
from collections.abc import Mapping

from capacity.accounting.container_use import SLOT_SECONDS
from capacity.accounting.footprint import Footprint
from capacity.accounting.quantity import ceil_div
from capacity.accounting.resources import CPU, MEMORY
from capacity.accounting.snapshot import POD
from capacity.accounting.tally import HOLDING
from capacity.history import stored
from capacity.history.database import BATCH
from capacity.history.read import ClusterView
from capacity.history.usage.summary import DayUse, NamespaceUse, UsageReading
from capacity.history.usage.write import start_of_day
from capacity.kube.errors import KubeError
from capacity.kube.live import Client
from capacity.kube.metrics import DOWN, FORBIDDEN, USE_RETRY_POLICY, Measured, PodUse, read_use
from capacity.operations.services.clusters import ClusterSource

_MOST_NAMESPACES = 20  # the most to query one by one, for an account that can list all pods


def measure(view: ClusterView, source: ClusterSource) -> Measured:
    try:
        with Client(source.connection, USE_RETRY_POLICY) as client:
            if source.namespaces:
                return read_use(client, source.namespaces)
            measured = read_use(client)
            if measured.problem == FORBIDDEN:
                names = sorted(view.namespace_tallies())
                if names and (len(names) <= _MOST_NAMESPACES or not view.knows(POD)):
                    return read_use(client, names)
            return measured
    except KubeError:
        return Measured({}, DOWN)


def use_of(view: ClusterView, uses: Mapping[tuple[str, str], PodUse]) -> DayUse:
    day = DayUse(start_of_day(view.at))
    if not uses:
        return day
    spans = view.pod_spans().filter(category__in=HOLDING)
    rows = spans.values_list("namespace", "workload", "shape_id", "name", "created").iterator(BATCH)
    replicas: dict[tuple[str, str, int], list[PodUse]] = defaultdict(list)
    for namespace, workload, shape_id, name, created in rows:
        use = uses.get((namespace, name))
        # Metrics carry no UID, so a metric older than the pod belongs to an earlier pod of that name.
        if use and (use.at is None or use.at >= (created or 0)):
            replicas[namespace, workload, shape_id].append(use)
    shapes = stored.ShapeCache().load(shape_id for _, _, shape_id in replicas)
    groups: dict[str, dict[str, list[tuple[list[PodUse], Footprint]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    slot = (view.at - day.day) // SLOT_SECONDS
    for (namespace, workload, shape_id), pods in sorted(replicas.items()):
        shape, footprint = shapes[shape_id]
        for key in ("", workload):
            groups[namespace][key].append((pods, footprint))
        for container in shape.containers:
            if measured := [pod for pod in pods if container.name in pod.nanocores]:
                summary = day.container(namespace, workload, container, view.at, view.at)
            for pod in measured:
                summary.add_cpu(slot, [pod.nanocores[container.name] / 10**9])
                summary.add_memory(slot, [pod.millibytes[container.name] / 1000])
    for namespace, group in groups.items():
        day.namespaces[namespace] = NamespaceUse(view.at)
        day.namespaces[namespace].add(view.at, {key: _reading(parts) for key, parts in group.items()})
    return day


def _reading(parts: list[tuple[list[PodUse], Footprint]]) -> UsageReading:
    pods = [pod for replicas, _ in parts for pod in replicas]
    used = {
        CPU: ceil_div(sum(sum(pod.nanocores.values()) for pod in pods), 10**6),
        MEMORY: ceil_div(sum(sum(pod.millibytes.values()) for pod in pods), 1000),
    }
    return UsageReading.of(used, [(len(replicas), footprint) for replicas, footprint in parts])
