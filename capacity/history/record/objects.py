"""Writes the spans of every kind but pods."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from django.db.models import QuerySet

from capacity.accounting.objects import Node
from capacity.accounting.past import MADE_UP_UID
from capacity.accounting.snapshot import DeletedObject, Item, Listing
from capacity.history import stored
from capacity.history.changes import ChangedObject
from capacity.history.database import batches
from capacity.history.models import Cluster, ObjectSpan
from capacity.history.record.listings import absent_ids, mentioned
from capacity.history.record.sums import TallyChanges
from capacity.history.record.window import OpenSpan, SpanEdge, SpanWriter, Window

# These cost money, so one that has vanished from a list ends when it was last seen, as a pod does.
_BILLED_KINDS = ("Node", "PersistentVolumeClaim")


class ObjectState(NamedTuple):
    kind: str
    namespace: str
    name: str
    data: str


class ObjectSpanWriter(SpanWriter[ObjectState]):
    """Also notes which objects changed."""

    def __init__(self, cluster_id: int) -> None:
        super().__init__(ObjectSpan, cluster_id, ObjectState._fields)
        self.changed: set[ChangedObject] = set()

    def follow(
        self,
        uid: str,
        old: OpenSpan[ObjectState] | None,
        steps: list[tuple[SpanEdge, ObjectState]],
        gone: SpanEdge | None = None,
    ) -> None:
        states = [state for _, state in steps] + ([old.state] if old else [])
        self.changed.update(ChangedObject(each.kind, each.namespace, each.name) for each in states)
        super().follow(uid, old, steps, gone)


class ObjectWriter:
    def __init__(self, cluster: Cluster, window: Window, sums: TallyChanges) -> None:
        self.cluster = cluster
        self.window = window
        self.sums = sums
        self.spans = ObjectSpanWriter(cluster.id)

    def write(self, listing: Listing) -> None:
        current = ObjectSpan.objects.filter(cluster=self.cluster, kind=listing.kind).current()
        if self.window.is_first:
            current = current.none()
        ended = self.window.start if listing.kind in _BILLED_KINDS else self.window.end
        for ids in batches(absent_ids(current, listing)):
            for uid, span in _open_spans(ObjectSpan.objects.filter(id__in=ids)):
                self._count(span.state, -1)
                # A backfilled object is listed under its real UID, and that span follows without overlap.
                self.spans.follow(uid, span, [], self.window.start if uid.startswith(MADE_UP_UID) else ended)
        for batch in batches(mentioned(listing)):
            old = dict(_open_spans(current.filter(uid__among=[item.uid for item, _ in batch])))
            for item, gone in batch:
                self._follow(listing.kind, item, old.get(item.uid), gone)
            self.spans.flush()
        self.spans.flush()

    def _follow(
        self, kind: str, item: Item, old: OpenSpan[ObjectState] | None, gone: DeletedObject | None
    ) -> None:
        state = ObjectState(kind, item.namespace, item.name, stored.encode(item))
        steps: list[tuple[SpanEdge, ObjectState]] = []
        if old is None:
            steps = [(self.window.clamp(item.created), state)]
        elif old.state != state:
            steps = [(self.window.end, state)]
        elif gone is None:
            return
        if old is not None:
            self._count(old.state, -1)
        if gone is None:
            self._count(state, 1)
        self.spans.follow(item.uid, old, steps, self.window.clamp(gone.at) if gone else None)

    def _count(self, state: ObjectState, times: int) -> None:
        if state.kind == "Node":
            self.sums.count_node(cast(Node, stored.decode_object(state.kind, state.data)), times)


def _open_spans(spans: QuerySet[ObjectSpan]) -> Iterator[tuple[str, OpenSpan[ObjectState]]]:
    for key, uid, *state in spans.values_list("id", "uid", *ObjectState._fields):
        yield uid, OpenSpan(key, ObjectState(*state))
