"""What the last snapshot changed, so that a stored summary is updated for that and no more."""

from typing import NamedTuple

import msgspec

from capacity.accounting.snapshot import Snapshot
from capacity.accounting.tally import PodCategory
from capacity.history.models import Cluster, LastChanges
from capacity.history.read import ClusterView
from capacity.history.stored import PodState

# With more changes than this, a summary is as quickly worked out afresh.
MOST_CHANGES = 20_000


class PodKind(NamedTuple):
    """The columns of a pod's span that decide its figures. Replicas on one node have the same."""

    namespace: str
    workload: str
    node: str
    category: PodCategory
    shape_id: int
    pinning: str
    detail: str
    charged_until: int | None


class ChangedObject(NamedTuple):
    kind: str
    namespace: str
    name: str


class Changes(msgspec.Struct):
    pods: list[tuple[PodKind, int]]  # how many more there are of each kind; never zero
    objects: list[ChangedObject]  # that came, changed or went

    def has(self, *kinds: str) -> bool:
        return any(each.kind in kinds for each in self.objects)


class ChangeLog:
    """Collects the changes of one replay. A list keeps none, so it has every summary worked out afresh."""

    def __init__(self, cluster: Cluster, snapshot: Snapshot) -> None:
        self._cluster = cluster
        self._at = snapshot.at
        is_upgraded = snapshot.version not in ("", cluster.version)
        self._is_kept = snapshot.mode == "replay" and cluster.last_snapshot is not None and not is_upgraded
        self._pods: dict[PodKind, int] = {}

    def count_pod(self, pod: PodState, times: int) -> None:
        if self._is_kept:
            kind = PodKind(
                *(pod.namespace, pod.workload, pod.node, pod.category),
                *(pod.shape_id, pod.pinning, pod.detail, pod.charged_until),
            )
            if count := self._pods.pop(kind, 0) + times:
                self._pods[kind] = count
            self._is_kept = len(self._pods) <= MOST_CHANGES

    def save(self, objects: set[ChangedObject], *, has_new_kinds: bool) -> None:
        """A kind that is read for the first time changes figures even if it has no objects."""
        stored = LastChanges.objects.filter(cluster=self._cluster)
        if has_new_kinds or not self._is_kept or len(objects) > MOST_CHANGES:
            stored.delete()
            return
        data = msgspec.json.encode(Changes(list(self._pods.items()), sorted(objects))).decode()
        values = {"since": self._cluster.last_snapshot, "at": self._at, "data": data}
        if not stored.update(**values):
            LastChanges.objects.create(cluster=self._cluster, **values)


def changes_since(view: ClusterView, since: int) -> Changes | None:
    """Returns what changed between an earlier snapshot and the view's, or None if that is not stored."""
    stored = LastChanges.objects.filter(cluster=view.cluster, since=since, at=view.at)
    data = stored.values_list("data", flat=True).first()
    return msgspec.json.decode(data, type=Changes) if data else None
