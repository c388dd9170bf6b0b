"""Turns spans into resource-seconds, for any period that ends no later than the last snapshot."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from msgspec.structs import astuple

from capacity.accounting.consumption import (
    Consumption,
    Meters,
    NamespaceConsumption,
    NodeClass,
    NodeTime,
    PodResources,
    add_meters,
    chargeable,
)
from capacity.accounting.dra import is_unlisted
from capacity.accounting.objects import Node, Quota
from capacity.accounting.quota import ceiling, pod_key
from capacity.accounting.resources import CPU, Units, add_into, difference, to_units
from capacity.history.models import Cluster
from capacity.history.rollup.cluster_timeline import (
    ClassifiedNode,
    ClusterTimeline,
    LabelledNamespace,
    claim_size,
)
from capacity.history.rollup.holdings import holdings
from capacity.history.rollup.timeline import Histograms, Interval, Levels, Timeline, exceeded, unused

T = TypeVar("T")
Ceilings = dict[str, Units]  # by `requests` or `limits`

_MOST_COUNTED = 10_000  # each keeps a shape in memory, so where no two pods are alike they are added in turns


def measure(
    cluster: Cluster, start: int, end: int, *, by_node: bool = False, label_keys: Collection[str] = ()
) -> Consumption:
    return measure_each(cluster, (start, end), by_node=by_node, label_keys=label_keys)[0]


def measure_each(
    cluster: Cluster, edges: Sequence[int], *, by_node: bool = False, label_keys: Collection[str] = ()
) -> list[Consumption]:
    """Measures the period from each of these times to the next, and reads the spans only once."""
    timeline = ClusterTimeline(cluster, edges[0], edges[-1], by_node=by_node, label_keys=label_keys)
    return _Meter(timeline, edges).run()


def node_intervals(
    timeline: ClusterTimeline, name: str
) -> Iterator[Interval[tuple[Node | None, ClassifiedNode]]]:
    """Cuts the whole timeline wherever a node changes. The node is None while it does not exist."""
    for start, end, node in timeline.nodes.get(name, Timeline()).split(timeline.start, timeline.end):
        for first, last, classed in timeline.node_classes(name, start, end):
            yield first, last, (node, classed)


def unheld_meters(node: Node | None, node_class: NodeClass, held: Histograms, seconds: int) -> Meters:
    """Returns the parts of `NodeTime`. Idle and overcommit at different instants never offset each other."""
    if node_class.serverless:
        return {}
    capacity, allocatable = _sizes(node) if node else ({}, {})
    # An allocated device exists even if its ResourceSlice was not read, so its cost is not offset.
    above = exceeded(allocatable, held)
    meters = {
        "reserved": {name: amount * seconds for name, amount in difference(capacity, allocatable).items()},
        "idle": unused(allocatable, held, seconds),
        "overcommit": {name: n for name, n in above.items() if not (node and is_unlisted(name, node))},
    }
    return {part: kept for part, amounts in meters.items() if (kept := chargeable(amounts))}


class _Counted:
    """Pods' time by their tenant, their node's class and what they hold."""

    def __init__(self) -> None:
        self.tenants: dict[str, tuple[str, LabelledNamespace]] = {}
        self.classes: dict[str, ClassifiedNode] = {}
        self.lasting: Counter[tuple[str, str, PodResources]] = Counter()  # the pods that are there throughout
        self.seconds: dict[tuple[int, tuple[str, str, PodResources]], int] = defaultdict(int)  # of the others


class _Meter:
    def __init__(self, timeline: ClusterTimeline, edges: Sequence[int]) -> None:
        self._timeline, self._edges = timeline, edges
        self._used = [Consumption(omitted_labels=set(timeline.omitted_labels)) for _ in edges[1:]]
        self._on_node: dict[str, Levels] = defaultdict(Levels)
        self._in_namespace: dict[str, Levels] = defaultdict(Levels)

    def run(self) -> list[Consumption]:
        timeline = self._timeline
        self._add_pods()
        for node in {*timeline.nodes, *self._on_node}:
            self._add_node(node)
        quotas = timeline.quotas()
        for namespace in {*timeline.namespaces, *self._in_namespace, *quotas}:
            self._add_namespace(namespace, quotas.get(namespace, []))
        for start, end, claim in timeline.claims():
            for first, last, (place, labelled) in self._cut(
                timeline.namespace_labels(claim.namespace, start, end)
            ):
                storage = self._tenant(place, claim.namespace, labelled).storage
                add_into(storage, {claim.storage_class: claim_size(claim)}, last - first)
        return self._used

    def _cut(self, intervals: Iterable[Interval[T]]) -> Iterator[Interval[tuple[int, T]]]:
        """Cuts the intervals at the edges, and gives each piece the place of its period."""
        for start, end, value in intervals:
            place = bisect_right(self._edges, start) - 1
            while start < end:
                last = min(end, self._edges[place + 1])
                yield start, last, (place, value)
                start, place = last, place + 1

    def _add_pods(self) -> None:
        timeline, counted = self._timeline, _Counted()
        for profile, start, end, namespace, node in map(astuple, holdings(timeline)):
            self._on_node[node].hold(start, end, profile.requests)
            self._in_namespace[namespace].hold(start, end, profile.quota_requests)
            for since, until, labelled in timeline.namespace_labels(namespace, start, end):
                counted.tenants[labelled.id] = namespace, labelled
                for first, last, classed in timeline.node_classes(node, since, until):
                    counted.classes[classed.id], key = classed, (labelled.id, classed.id, profile)
                    if first == timeline.start and last == timeline.end:
                        counted.lasting[key] += 1
                        continue
                    for a, b, in_period in self._cut([(first, last, key)]):
                        counted.seconds[in_period] += b - a
            if len(counted.lasting) + len(counted.seconds) > _MOST_COUNTED:
                self._add_counted(counted)
                counted = _Counted()
        self._add_counted(counted)

    def _add_counted(self, counted: _Counted) -> None:
        tenants, classes = counted.tenants, counted.classes

        def add(place: int, tenant: str, class_id: str, meters: Meters, times: int) -> None:
            self._nodes(place, classes[class_id])
            add_meters(self._tenant(place, *tenants[tenant]).held.setdefault(class_id, {}), meters, times)

        each_second: dict[tuple[str, str], Meters] = defaultdict(dict)
        for (tenant, class_id, profile), pods in counted.lasting.items():
            add_meters(each_second[tenant, class_id], profile.meters_on(classes[class_id].node_class), pods)
        for place, (start, end) in enumerate(pairwise(self._edges)):
            for (tenant, class_id), meters in each_second.items():
                add(place, tenant, class_id, meters, end - start)
        for (place, (tenant, class_id, profile)), times in counted.seconds.items():
            add(place, tenant, class_id, profile.meters_on(classes[class_id].node_class), times)

    def _add_node(self, name: str) -> None:
        levels = self._on_node.pop(name, None) or Levels()
        intervals = self._cut(node_intervals(self._timeline, name))
        latest, unheld = None, Meters()
        for seconds, (place, (node, classed)), held in levels.seconds_by_level(intervals):
            if node or held:
                if (node, classed, held, seconds) != latest:  # one hour is often like the last
                    latest = node, classed, held, seconds
                    unheld = unheld_meters(node, classed.node_class, held, seconds)
                nodes = self._nodes(place, classed)
                for part, amounts in unheld.items():
                    add_into(getattr(nodes, part), amounts)

    def _add_namespace(self, name: str, quotas: list[Interval[Quota]]) -> None:
        timeline = self._timeline
        levels = self._in_namespace.pop(name, None) or Levels()
        ceilings = Timeline(_ceilings(quotas))
        intervals = self._cut(
            (first, last, (known, labelled, hard or {}))
            for since, until, known in timeline.namespaces.get(name, Timeline()).split(
                timeline.start, timeline.end
            )
            for start, end, labelled in timeline.namespace_labels(name, since, until)
            for first, last, hard in ceilings.split(start, end)
        )
        for seconds, (place, (known, labelled, hard)), held in levels.seconds_by_level(intervals):
            cpu = dict(held.get(CPU, {}))
            if known:  # a budget also runs while a namespace holds nothing, for as long as it exists
                cpu[0] = seconds - sum(cpu.values())
            if not cpu and not hard:
                continue
            tenant = self._tenant(place, name, labelled)
            for level, time in cpu.items():
                if time:
                    tenant.cpu_levels[level] = tenant.cpu_levels.get(level, 0) + time
            add_meters(tenant.unused_quota, {side: unused(hard[side], held, seconds) for side in hard})

    def _tenant(self, place: int, namespace: str, labelled: LabelledNamespace) -> NamespaceConsumption:
        tenants = self._used[place].tenants
        if labelled.id not in tenants:
            tenants[labelled.id] = NamespaceConsumption(namespace, labelled.labels)
        return tenants[labelled.id]

    def _nodes(self, place: int, classed: ClassifiedNode) -> NodeTime:
        nodes = self._used[place].nodes
        if classed.id not in nodes:
            nodes[classed.id] = NodeTime(classed.node_class)
        return nodes[classed.id]


def _sizes(node: Node) -> tuple[Units, Units]:
    """Returns capacity and allocatable. Allocatable defaults to capacity and is capped at it."""
    capacity = chargeable(node.capacity)
    allocatable = node.allocatable or capacity
    return capacity, {name: min(amount, allocatable.get(name, 0)) for name, amount in capacity.items()}


def _ceilings(quotas: list[Interval[Quota]]) -> Iterator[Interval[Ceilings]]:
    """Yields the smallest unscoped `hard` of each key over time, ignoring changes of `status.used`."""
    waiting = sorted(quotas, key=lambda quota: quota[0], reverse=True)
    active: list[Interval[Quota]] = []
    latest: Interval[Ceilings] | None = None
    for start, end in pairwise(sorted({at for quota in quotas for at in quota[:2]})):
        while waiting and waiting[-1][0] <= start:
            active.append(waiting.pop())
        active = [quota for quota in active if quota[1] > start]
        ceilings = _ceilings_of([quota for _, _, quota in active])
        if latest and latest[2] != ceilings:
            yield latest
            latest = None
        latest = (latest[0] if latest else start, end, ceilings)
    if latest:
        yield latest


def _ceilings_of(quotas: list[Quota]) -> Ceilings:
    ceilings: Ceilings = {}
    for key in {pod_key(key) for quota in quotas for key in quota.hard}:
        side, _, resource = (key or "").partition(".")
        if key and side in ("requests", "limits") and (hard := ceiling(quotas, key)):
            ceilings.setdefault(side, {}).update(chargeable(to_units({resource: hard})))
    return ceilings
