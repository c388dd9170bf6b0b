"""Keeps the current tallies and the hourly trend in step with the spans."""

from collections import defaultdict
from collections.abc import Mapping

from capacity.accounting.objects import Node
from capacity.accounting.tally import HOLDING, PodCategory, Tally, node_tally, pod_tally
from capacity.history import stored
from capacity.history.database import batches, insert_rows, update_rows
from capacity.history.models import Cluster, CurrentTally, Level, TrendPoint
from capacity.history.read import ClusterView

_Key = tuple[int, PodCategory, str]  # a shape's id, a category and a pinning
# After this many different kinds of pod the counts are added up, so that their shapes can be forgotten.
_MOST_KEYS = 5000
_NOTHING = stored.encode(Tally())


class TallyChanges:
    """Collects the changes that one snapshot makes to the tallies."""

    def __init__(self, cluster_id: int, shapes: stored.ShapeCache) -> None:
        self.cluster_id = cluster_id
        self._shapes = shapes
        # For each kind of pod, the change in their number in each namespace and on each node.
        self._counts: dict[_Key, tuple[dict[str, int], dict[str, int]]] = {}
        self._namespaces: dict[str, Tally] = defaultdict(Tally)
        self._nodes: dict[str, Tally] = defaultdict(Tally)
        self._cluster = Tally()

    def count_pod(self, state: stored.PodState, times: int) -> None:
        key = (state.shape_id, state.category, state.pinning)
        if key not in self._counts:
            if len(self._counts) >= _MOST_KEYS:
                self._add_counts()
            self._counts[key] = {}, {}
        namespaces, nodes = self._counts[key]
        namespaces[state.namespace] = namespaces.get(state.namespace, 0) + times
        if state.category in HOLDING:
            nodes[state.node] = nodes.get(state.node, 0) + times

    def count_node(self, node: Node, times: int) -> None:
        self._cluster.add(node_tally(node), times)

    def save(self, at: int) -> Tally:
        """Returns the cluster's new tally."""
        self._add_counts()
        namespaces, nodes = self._namespaces, self._nodes
        for change in namespaces.values():
            self._cluster.add(change)
        self._apply(Level.NODE, nodes)
        changed = self._apply(Level.NAMESPACE, namespaces) | self._apply(Level.CLUSTER, {"": self._cluster})
        TrendPoint.objects.bulk_create(
            [
                TrendPoint(cluster_id=self.cluster_id, namespace=name, hour=at - at % 3600, at=at, data=data)
                for name, data in changed.items()
            ],
            update_conflicts=True,
            unique_fields=["cluster", "namespace", "hour"],
            update_fields=["at", "data"],
        )
        whole = CurrentTally.objects.filter(cluster_id=self.cluster_id, level=Level.CLUSTER).first()
        return stored.decode_tally(whole.data) if whole else Tally()

    def _add_counts(self) -> None:
        counts = {
            key: (namespaces, nodes)
            for key, (namespaces, nodes) in self._counts.items()
            if any(namespaces.values()) or any(nodes.values())
        }
        self._shapes.load(shape_id for shape_id, _, _ in counts)
        for (shape_id, category, pinning), (namespaces, nodes) in counts.items():
            one = pod_tally(*self._shapes[shape_id], category, stored.decode_pinning(pinning))
            for name, times in namespaces.items():
                if times:
                    self._namespaces[name].add(one, times)
            one.charges = {}
            for name, times in nodes.items():
                if times:
                    self._nodes[name].add(one, times)
        for shape_id, _, _ in self._counts:
            self._shapes.pop(shape_id, None)
        self._counts = {}

    def _apply(self, level: Level, changes: Mapping[str, Tally]) -> dict[str, str]:
        """Returns the new data of the tallies that changed."""
        changed: dict[str, str] = {}
        for names in batches(changes):
            rows = CurrentTally.objects.filter(cluster_id=self.cluster_id, level=level, name__in=names)
            old = {name: (key, data) for key, name, data in rows.values_list("id", "name", "data")}
            added, updated, emptied = [], [], []
            for name in names:
                key, before = old.get(name, (None, _NOTHING))
                tally = stored.decode_tally(before)
                tally.add(changes[name])
                if (data := stored.encode(tally)) == before:
                    continue
                changed[name] = data
                if key is None:
                    added.append((self.cluster_id, level.value, name, data))
                elif data == _NOTHING:
                    emptied.append(key)
                else:
                    updated.append((data, key))
            insert_rows(CurrentTally, ["cluster_id", "level", "name", "data"], added)
            update_rows(CurrentTally, ["data"], updated)
            CurrentTally.objects.filter(id__in=emptied).delete()
        return changed


def recount_tallies(cluster: Cluster, at: int | None) -> dict[tuple[str, str], str]:
    """Replaces the current tallies by those of the spans at an instant. Returns them by level and name."""
    tallies: dict[tuple[str, str], Tally] = {}
    if at is not None:
        view = ClusterView(cluster, at)
        view.is_current = False  # so that it counts spans, and does not read the tallies
        whole, namespaces = Tally(), view.namespace_tallies()
        for part in (*namespaces.values(), *map(node_tally, view.objects("Node", Node))):
            whole.add(part)
        tallies[Level.CLUSTER.value, ""] = whole
        tallies |= {(Level.NAMESPACE.value, name): each for name, each in namespaces.items()}
        tallies |= {(Level.NODE.value, name): each for name, each in view.node_tallies().items()}
    encoded = {key: stored.encode(each) for key, each in tallies.items()}
    CurrentTally.objects.filter(cluster=cluster).delete()
    rows = [(cluster.pk, *key, data) for key, data in encoded.items() if data != _NOTHING]
    insert_rows(CurrentTally, ["cluster_id", "level", "name", "data"], rows)
    return encoded
