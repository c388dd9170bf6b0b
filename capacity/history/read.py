"""Reads one cluster's state at one time, as accounting's types."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar, cast

from django.db.models import Q, QuerySet
from msgspec.structs import replace

from capacity.accounting.exclusive import CpuSplit, Pinning, cpu_split, running_eligible_cpus
from capacity.accounting.footprint import Footprint
from capacity.accounting.objects import KubeObject, Node
from capacity.accounting.past import BACKFILLED_KINDS
from capacity.accounting.pods import Owner, Pod
from capacity.accounting.quota import pod_charge, traits_of
from capacity.accounting.resources import CPU, Milli, add_into
from capacity.accounting.serverless import is_serverless
from capacity.accounting.snapshot import CLUSTER_SCOPED_KINDS
from capacity.accounting.tally import HOLDING, PodCategory, Tally, node_tally, serverless_capacity
from capacity.history import stored
from capacity.history.backfill.kinds import is_rebuilt_at
from capacity.history.database import BATCH, batches
from capacity.history.errors import OutOfHistory
from capacity.history.models import (
    Cluster,
    CurrentTally,
    FirstSync,
    LabelSet,
    Level,
    ObjectSpan,
    PodSpan,
    TrendPoint,
)
from capacity.history.read_together import SharedReader
from capacity.history.tallies import tally_spans
from capacity.history.times import format_time

ObjectT = TypeVar("ObjectT", bound=KubeObject)


class StoredPod(NamedTuple):
    pod: Pod  # its `owner` is its workload
    workload: str
    category: PodCategory
    footprint: Footprint
    pinning: Pinning | None

    @property
    def cpus(self) -> CpuSplit:
        return cpu_split(
            request=self.footprint.requests.get(CPU, 0),
            eligible=running_eligible_cpus(self.pod.shape),
            pinning=self.pinning,
            is_bound=self.category in HOLDING,
        )


class ClusterView:
    """A cluster's state at one time. With `namespaces`, objects of other namespaces are left out.

    Cluster-scoped objects other than Namespaces are not narrowed: a scoped report chooses among them.
    """

    def __init__(
        self, cluster: Cluster, at: int | None = None, namespaces: Collection[str] | None = None
    ) -> None:
        if cluster.first_snapshot is None or cluster.last_snapshot is None:
            raise OutOfHistory(f"Cluster {cluster.name!r} has no snapshot yet.")
        earliest = max(cluster.first_snapshot, cluster.expired_before or 0)
        self.cluster = cluster
        self.at = cluster.last_snapshot if at is None else min(at, cluster.last_snapshot)
        self.is_current = self.at == cluster.last_snapshot
        self.namespaces = None if namespaces is None else frozenset(namespaces)
        self.reader: SharedReader | None = None  # see `read_together`
        if self.at < earliest and not self.is_current:
            raise OutOfHistory(
                f"The history of cluster {cluster.name!r} starts at {format_time(earliest)}. "
                "Ask for that time or a later one."
            )

    @property
    def is_empty(self) -> bool:
        """Whether it shows no namespace, as in most clusters of a fleet for most teams."""
        return self.namespaces is not None and not self.namespaces

    def narrowed(self, namespace: str | None) -> Self:
        return self if namespace is None else self.within([namespace])

    def within(self, namespaces: Iterable[str]) -> Self:
        """Returns the same view of only those of these namespaces that it shows."""
        view = copy(self)
        view.namespaces = frozenset(filter(self.shows, namespaces))
        return view

    def widened(self) -> "ClusterView":
        """Returns a view of the whole cluster, for sums that are shown without names."""
        return self if self.namespaces is None else ClusterView(self.cluster, self.at)

    def alone(self) -> Self:
        """Returns the same view, for work that the views which are read together with it do not share."""
        view = copy(self)
        view.reader = None
        return view

    def shows(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def scope(self, column: str = "namespace") -> Q:
        """Returns the filter for rows whose `column` names a namespace that the view shows."""
        return Q() if self.namespaces is None else Q(**{f"{column}__in": sorted(self.namespaces)})

    def knows(self, kind: str, namespace: str = "") -> bool:
        """Returns whether the kind had been read in this namespace, or in all if none is given."""
        return (kind, "") in self._first_syncs or (kind, namespace) in self._first_syncs

    def knows_some(self, kind: str) -> bool:
        """Returns whether the kind had been read in any namespace of the view."""
        return any(each == kind and (not name or self.shows(name)) for each, name in self._first_syncs)

    def pod_spans(self) -> QuerySet[PodSpan]:
        """Returns the spans of all pods, including finished ones. Filter them, and pass them to `pods`."""
        spans = PodSpan.objects.filter(self.scope(), cluster=self.cluster)
        return spans.current() if self.is_current else spans.at(self.at)

    def pods(self, spans: QuerySet[PodSpan] | None = None, *, labels: bool = True) -> Iterator[StoredPod]:
        """Yields the pods of `spans`, or by default all pods that have not finished."""
        return load_pods(
            self.pod_spans().exclude(category="finished") if spans is None else spans, labels=labels
        )

    def object_spans(self, kind: str) -> QuerySet[ObjectSpan]:
        spans = ObjectSpan.objects.filter(cluster=self.cluster, kind=kind)
        if kind in CLUSTER_SCOPED_KINDS:
            spans = spans.filter(namespace="")  # so that a lookup by name can use the index
        if self.namespaces is not None:
            within = self.scope("name") if kind == "Namespace" else self.scope() | Q(namespace="")
            spans = spans.filter(within)
        return spans.current() if self.is_current else spans.at(self.at)

    def objects(self, kind: str, type_: type[ObjectT], **filters: Any) -> list[ObjectT]:
        """Returns objects by namespace and name. For example: `objects("Node", Node, name="a")`."""
        rows: Iterable[str]
        if (reader := self._shared()) and filters.keys() <= {"data__contains"}:
            rows = (
                data for _, data in reader.objects(kind, filters.get("data__contains", ""))[self.cluster.pk]
            )
        else:
            rows = self.object_spans(kind).filter(**filters).values_list("data", flat=True)
        found = [cast(ObjectT, stored.decode_object(kind, data)) for data in rows]
        return sorted(found, key=lambda each: (each.namespace, each.name, each.uid))

    def namespace_objects(self) -> list[str]:
        """Names the Namespace objects, without decoding them."""
        if reader := self._shared():
            return [name for name, _ in reader.objects("Namespace", "")[self.cluster.pk]]
        return list(self.object_spans("Namespace").values_list("name", flat=True))

    def namespace_tallies(self) -> dict[str, Tally]:
        """Returns each namespace's tally. A namespace without pods has no entry."""
        if self.is_current:
            return self._current(Level.NAMESPACE)
        return {name: tally for (name,), tally in tally_spans(self.pod_spans(), ["namespace"]).items()}

    def node_tallies(self, names: Collection[str] | None = None) -> dict[str, Tally]:
        """Returns a tally, without quota charges, for each `nodeName` of pods, even if the Node is gone."""
        if self.is_current and self.namespaces is None:
            return self._current(Level.NODE, names)
        spans = self.pod_spans().filter(Q() if names is None else Q(node__in=names), category__in=HOLDING)
        return {name: replace(tally, charges={}) for (name,), tally in tally_spans(spans, ["node"]).items()}

    def tally(self) -> Tally:
        """Sums the visible namespaces, and adds the nodes if the view is of the whole cluster."""
        if self.is_current and self.namespaces is None:
            result = self._current(Level.CLUSTER).get("", Tally())
        else:
            result = Tally()
            for tally in self.namespace_tallies().values():
                result.add(tally)
            for node in self.objects("Node", Node) if self.namespaces is None else ():
                result.add(node_tally(node))
        if result.serverless_nodes:
            serverless = {node.name for node in self.objects("Node", Node) if is_serverless(node)}
            for name, carried in self.node_tallies().items():
                if name in serverless:
                    result.add(serverless_capacity(carried))
        return result

    def pod_charges(self) -> dict[str, dict[str, Milli]]:
        """Returns what pods count against quotas, by namespace and encoded `Traits`."""
        charges = defaultdict(dict, {name: tally.charges for name, tally in self.namespace_tallies().items()})
        if (reader := self._shared()) and self.cluster.pk not in reader.with_lapsed_pods:
            return dict(charges)
        lapsed = self.pod_spans().filter(charged_until__lt=self.at).exclude(category="finished")
        for each in self.pods(lapsed, labels=False):
            traits = traits_of(each.pod.shape, each.footprint).encode()
            add_into(charges[each.pod.namespace].setdefault(traits, {}), pod_charge(each.footprint), -1)
        return dict(charges)

    def trend(self, namespace: str, since: int) -> list[tuple[int, Tally]]:
        """Returns hourly points, from the one in force at `since`. An empty name means the cluster."""
        if not (self.shows(namespace) if namespace else self.namespaces is None):
            return []
        points = TrendPoint.objects.filter(cluster=self.cluster, namespace=namespace, at__lte=self.at)
        before = points.filter(hour__lte=since, at__lte=since).order_by("-hour").values_list("at", "data")[:1]
        after = points.filter(hour__gt=since - 3600, at__gt=since).order_by("hour").values_list("at", "data")
        return [(max(at, since), stored.decode_tally(data)) for at, data in [*before, *after]]

    def _current(self, level: Level, names: Collection[str] | None = None) -> dict[str, Tally]:
        rows: Iterable[tuple[str, str]]
        if (reader := self._shared()) and names is None:
            rows = reader.tallies(level)[self.cluster.pk]
        else:
            chosen = self.scope("name") if names is None else Q(name__in=names)
            rows = CurrentTally.objects.filter(chosen, cluster=self.cluster, level=level).values_list(
                "name", "data"
            )
        return {name: stored.decode_tally(data) for name, data in rows}

    def _shared(self) -> SharedReader | None:
        """Returns the reader if its rows are this view's. Those of a view that was narrowed since are not."""
        is_same = self.reader and self.is_current and self.reader.scopes[self.cluster.pk] == self.namespaces
        return self.reader if is_same else None

    @cached_property
    def _first_syncs(self) -> set[tuple[str, str]]:
        if self.reader and self.is_current:  # a backfilled period never includes the last snapshot
            return self.reader.first_syncs[self.cluster.pk]
        first_syncs = FirstSync.objects.filter(cluster=self.cluster, since__lte=self.at)
        known = set(first_syncs.values_list("kind", "namespace"))
        unread = (kind for kind in BACKFILLED_KINDS if (kind, "") not in known)
        return known | {(kind, "") for kind in unread if is_rebuilt_at(self.cluster, kind, self.at)}


def read_together(views: Iterable[ClusterView]) -> None:
    """Lets views of different clusters share their queries for the present tallies and objects."""
    if len(current := [view for view in views if view.is_current]) > 1:
        reader = SharedReader({view.cluster.pk: view.namespaces for view in current})
        for view in current:
            view.reader = reader


def notice_later_snapshots(views: Collection[ClusterView]) -> None:
    """Prepares views for a new read, in which the running sums and open spans may be a later snapshot's."""
    clusters = Cluster.objects.filter(id__in=[view.cluster.id for view in views])
    latest = dict(clusters.values_list("id", "last_snapshot"))
    for view in views:
        view.cluster.last_snapshot = latest.get(view.cluster.id, view.at)
        view.is_current = view.at == view.cluster.last_snapshot


def load_pods(spans: QuerySet[PodSpan], *, labels: bool = True) -> Iterator[StoredPod]:
    """Yields the spans' pods in the spans' order, loading them in batches."""
    shapes = stored.ShapeCache()
    for batch in batches(spans.values_list("uid", *stored.PodState._fields).iterator(BATCH)):
        states = [(uid, stored.PodState(*columns)) for uid, *columns in batch]
        shapes.load(state.shape_id for _, state in states)
        wanted = {state.label_set_id for _, state in states} if labels else set()
        label_sets = dict(LabelSet.objects.filter(id__in=wanted).values_list("id", "labels"))
        for uid, state in states:
            yield _stored_pod(uid, state, shapes[state.shape_id], label_sets.get(state.label_set_id, {}))


def _stored_pod(
    uid: str, state: stored.PodState, figures: stored.ShapeFootprint, labels: dict[str, str]
) -> StoredPod:
    detail = stored.decode_detail(state.detail)
    kind, _, owner = state.workload.partition("/")
    has_grace = detail.deletion is not None and state.charged_until is not None
    pod = Pod(
        uid=uid,
        namespace=state.namespace,
        name=state.name,
        shape=figures.shape,
        node=state.node,
        phase=state.phase,
        labels=labels,
        annotations=detail.annotations,
        owner=None if (kind, owner) == ("Pod", state.name) else Owner(kind, owner),
        is_static=state.category == "static",
        claims=stored.decode_claims(state.claims),
        created=state.created,
        scheduled=state.scheduled,
        deletion=detail.deletion,
        deletion_grace=(state.charged_until or 0) - (detail.deletion or 0) if has_grace else None,
        waiting_reason=detail.waiting_reason,
        waiting_message=detail.waiting_message,
        oom_killed=detail.oom_killed,
    )
    return StoredPod(
        pod, state.workload, state.category, figures.footprint, stored.decode_pinning(state.pinning)
    )
