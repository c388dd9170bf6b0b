"""A cluster's nodes, namespaces, quotas and claims over one period."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from capacity.accounting.consumption import NODE_NAME, NodeClass
from capacity.accounting.dra import ClusterDevices
from capacity.accounting.dra_objects import (
    DEVICE_CLASS,
    RESOURCE_CLAIM,
    RESOURCE_SLICE,
    DeviceClass,
    ResourceClaim,
    ResourceSlice,
)
from capacity.accounting.gpu_labels import describes_gpus
from capacity.accounting.node_labels import PRICE_LABELS
from capacity.accounting.objects import Claim, KubeObject, Namespace, Node, Quota
from capacity.history.models import Cluster, ObjectSpan
from capacity.history.rollup.device_timeline import DeviceTimeline
from capacity.history.rollup.timeline import Interval, Timeline
from capacity.history.stored import decode_object

ObjectT = TypeVar("ObjectT", bound=KubeObject)

# Pods can outlive their node or namespace. For this long they keep its prices and its payer.
MEMORY_SECONDS = 24 * 3600
# A label with more values than this, and with fewer than two nodes to a value, identifies nodes.
MOST_LABEL_VALUES = 16


class LabelledNamespace(NamedTuple):
    """A namespace with one set of labels, which include its listed annotations."""

    id: str
    labels: dict[str, str]


class ClassifiedNode(NamedTuple):
    id: str
    node_class: NodeClass


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()


def classified(node_class: NodeClass) -> ClassifiedNode:
    return ClassifiedNode(_digest(node_class), node_class)


UNKNOWN_NODE = classified(NodeClass())
_NOTHING: Timeline[None] = Timeline()


class ClusterTimeline:
    def __init__(
        self, cluster: Cluster, start: int, end: int, *, by_node: bool, label_keys: Collection[str] = ()
    ) -> None:
        """With `by_node`, each node is a class of its own. Classes always have the labels in `label_keys`."""
        self.cluster, self.start, self.end = cluster, start, end
        slices = self._load(RESOURCE_SLICE, ResourceSlice, start - MEMORY_SECONDS)
        classes = self._load(DEVICE_CLASS, DeviceClass, start - MEMORY_SECONDS)
        self.devices = DeviceTimeline(slices, classes, MEMORY_SECONDS)
        nodes = list(self.devices.add_to(self._load("Node", Node, start - MEMORY_SECONDS)))
        self.nodes = _timelines(nodes)
        self.omitted_labels = set() if by_node else _identifying_labels(nodes) - PRICE_LABELS - {*label_keys}
        omitted = None if by_node else self.omitted_labels
        self._classes = {
            name: Timeline(
                (a, b, classified(NodeClass.of(node, omitted))) for a, b, node in timeline.versions
            ).remembered(MEMORY_SECONDS)
            for name, timeline in self.nodes.items()
        }
        self.namespaces = _timelines(self._load("Namespace", Namespace, start - MEMORY_SECONDS))
        self._labels = {
            name: Timeline(
                (a, b, LabelledNamespace(f"{name}/{_digest(each.cost_labels)}", each.cost_labels))
                for a, b, each in timeline.versions
            ).remembered(MEMORY_SECONDS)
            for name, timeline in self.namespaces.items()
        }

    def quotas(self) -> dict[str, list[Interval[Quota]]]:
        """Returns the quotas by namespace, clipped to the period."""
        quotas = defaultdict(list)
        for start, end, quota in self._load("ResourceQuota", Quota, self.start):
            quotas[quota.namespace].append((max(start, self.start), end, quota))
        return quotas

    def claims(self) -> Iterator[Interval[Claim]]:
        """Yields the claims that have a volume, clipped to the period."""
        for timeline in _timelines(self._load("PersistentVolumeClaim", Claim, self.start)).values():
            for start, end, claim in timeline.split(self.start, self.end):
                if claim and has_volume(claim):
                    yield start, end, claim

    def resource_claims(self, earlier: int) -> list[Interval[ResourceClaim]]:
        """Returns the claims of the period, and of so many seconds before it."""
        return self._load(RESOURCE_CLAIM, ResourceClaim, self.start - earlier)

    def objects(self, kind: str, of_type: type[ObjectT]) -> Iterator[Interval[ObjectT]]:
        """Yields the versions of every object of a kind, clipped to the period."""
        for timeline in _timelines(self._load(kind, of_type, self.start)).values():
            yield from (
                (start, end, each) for start, end, each in timeline.split(self.start, self.end) if each
            )

    def node_classes(self, node: str, start: int, end: int) -> list[Interval[ClassifiedNode]]:
        timeline = self._classes.get(node, _NOTHING)
        if classed := timeline.throughout(start, end):
            return [(start, end, classed)]
        return [(first, last, each or UNKNOWN_NODE) for first, last, each in timeline.split(start, end)]

    def namespace_labels(self, namespace: str, start: int, end: int) -> list[Interval[LabelledNamespace]]:
        timeline = self._labels.get(namespace, _NOTHING)
        if labelled := timeline.throughout(start, end):
            return [(start, end, labelled)]
        unknown = LabelledNamespace(namespace, {})
        return [(first, last, each or unknown) for first, last, each in timeline.split(start, end)]

    def _load(self, kind: str, of_type: type[ObjectT], since: int) -> list[Interval[ObjectT]]:
        decoder = msgspec.json.Decoder(of_type)
        spans = ObjectSpan.objects.filter(cluster=self.cluster, kind=kind).during(since, self.end)
        return [
            (start, self.end if end is None else min(end, self.end), decoder.decode(data))
            for start, end, data in spans.order_by("id").values_list("start", "end", "data").iterator()
        ]


def last_known_nodes(cluster: Cluster, at: int) -> list[Node]:
    """Returns the nodes that give pods their prices at an instant, including those that went lately."""
    spans = ObjectSpan.objects.filter(cluster=cluster, kind="Node")
    # Open and closed spans are read apart, since each has an index of its own.
    ended = spans.filter(start__lte=at, end__gt=at - MEMORY_SECONDS).order_by("start", "id")
    versions = (
        *ended.values_list("name", "data"),
        *spans.current().filter(start__lte=at).values_list("name", "data"),
    )
    nodes = [msgspec.json.decode(data, type=Node) for data in dict(versions).values()]
    return devices_at(cluster, at).add_to(nodes)


def devices_at(cluster: Cluster, at: int) -> ClusterDevices:
    spans = ObjectSpan.objects.filter(cluster=cluster, kind__in=(RESOURCE_SLICE, DEVICE_CLASS))
    spans = spans.current() if at == cluster.last_snapshot else spans.at(at)
    found = [decode_object(kind, data) for kind, data in spans.values_list("kind", "data")]
    return ClusterDevices(
        [each for each in found if isinstance(each, ResourceSlice)],
        [each for each in found if isinstance(each, DeviceClass)],
    )


def has_volume(claim: Claim) -> bool:
    return claim.phase not in ("Pending", "Lost") and bool(claim_size(claim))


def claim_size(claim: Claim) -> int:
    """Returns the provisioned size, which may be more than the claim requested."""
    return claim.capacity or claim.requested


def _labels_of(node: Node) -> Mapping[str, str]:
    return node.labels | {NODE_NAME: node.name}


def _timelines(spans: Iterable[Interval[ObjectT]]) -> dict[str, Timeline[ObjectT]]:
    """Groups spans by `namespace/name`, or by name alone for a cluster-scoped kind."""
    versions = defaultdict(list)
    for span in spans:
        versions[f"{span[2].namespace}/{span[2].name}".lstrip("/")].append(span)
    return {key: Timeline(each) for key, each in versions.items()}


def _identifying_labels(nodes: Iterable[Interval[Node]]) -> set[str]:
    values, carriers = defaultdict(set), defaultdict(set)
    for _, _, node in nodes:
        for key, value in _labels_of(node).items():
            values[key].add(value)
            carriers[key].add(node.name)
    return {
        key
        for key, seen in values.items()
        if len(seen) > max(MOST_LABEL_VALUES, len(carriers[key]) // 2) and not describes_gpus(key)
    }
