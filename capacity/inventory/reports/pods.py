"""Each pod's request, with the sum behind it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import Exact
from msgspec.structs import asdict

from accounts.viewer import Viewer
from capacity.accounting.exclusive import eligible_cpus, shared_load
from capacity.accounting.footprint import Breakdown
from capacity.accounting.node_cpus import NODE_CPUS
from capacity.accounting.resources import base_units, from_milli
from capacity.history.database import BATCH, batches, by_code_point, spans_by_name
from capacity.history.models import PodSpan
from capacity.history.read import ClusterView, StoredPod
from capacity.inventory.columns import EXCLUSIVE, SHARED_LOAD
from capacity.inventory.workload_summary.read import leading_pods
from capacity.reporting.core import Column, LazyRows, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views, resources_of
from capacity.reporting.layout import Layout
from capacity.reporting.options import INSTANT_OPTIONS, NODE, Option
from capacity.reporting.ordering import SortKey, sort_keys, sorted_indexes

_NATURAL_ORDER = ("namespace", "name", "uid")
# The columns of a span that decide a column of a row, where they are not of the same name.
_DEPENDS_ON = {
    "cluster": [],
    **{name: ["shape_id"] for name in ("qos", "requests", "limits", "breakdown", "runtime_class", "resize")},
    **{name: ["shape_id", "category", "pinning"] for name in ("exclusive_cpus", "shared_cpu", "shared_load")},
    "cpu_source": ["shape_id", "node", "pinning"],
    "waiting_reason": ["detail"],
}
# The columns of a row that the database can sort by.
_TEXT_COLUMNS = {name: name for name in ("namespace", "name", "uid", "node", "phase", "workload")} | {
    "qos": "shape__qos"
}
_FINISHED = ("Succeeded", "Failed")
_COLUMN_FILTERS = ("name", "node", "workload", "phase")


def pod_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod"])
    return instant.result(_PodRows(instant.views, query, sort_keys(PODS.columns, query["ordering"])))


def pod_rows(view: ClusterView, pods: Iterable[StoredPod]) -> Iterator[Row]:
    for batch in batches(pods):
        nodes = {each.pod.node for each in batch}
        reporting = set(view.object_spans(NODE_CPUS).filter(uid__in=nodes).values_list("name", flat=True))
        for each in batch:
            yield _row(view, each, has_report=each.pod.node in reporting)


def _row(view: ClusterView, stored: StoredPod, *, has_report: bool) -> Row:
    pod, figures, cpus = stored.pod, stored.footprint, stored.cpus
    # If the node's report does not cover an eligible pod, it was taken before the pod arrived.
    is_answered = stored.pinning is not None or (has_report and not eligible_cpus(pod.shape))
    return {
        "cluster": view.cluster.name,
        "namespace": pod.namespace,
        "name": pod.name,
        "uid": pod.uid,
        "node": pod.node or None,
        "phase": pod.phase,
        "qos": figures.qos,
        "workload": stored.workload,
        "requests": base_units(figures.requests),
        "limits": base_units(figures.limits),
        "breakdown": {part: base_units(amounts) for part, amounts in asdict(figures.breakdown).items()},
        "exclusive_cpus": cpus.exclusive,
        "shared_cpu": from_milli(cpus.shared),
        "cpu_source": "kubelet" if is_answered else "inferred",
        "runtime_class": pod.shape.runtime_class or None,
        "resize": pod.shape.resize or None,
        "waiting_reason": pod.waiting_reason or None,
        "init_causes": {"requests": figures.request_causes, "limits": figures.limit_causes},
        "shared_load": from_milli(
            shared_load(figures.requests, figures.breakdown.init_surplus, cpus.exclusive)
        ),
    }


class _PodRows(LazyRows):
    def __init__(self, views: Sequence[ClusterView], query: Query, keys: Sequence[SortKey]) -> None:
        self.views = views
        self.query = query
        self.keys = keys
        self.condition = _condition(query)

    def __len__(self) -> int:
        return sum(self._counts)

    def __iter__(self) -> Iterator[Row]:
        if self.keys:
            return (row for chosen in batches(self._sorted()) for row in self._fetch(chosen))
        return (row for view in self.views for row in self._rows(view, self._spans(view)))

    def page(self, offset: int, limit: int) -> list[Row]:
        if self.keys:
            return self._fetch(self._sorted(offset + limit)[offset : offset + limit])
        rows: list[Row] = []
        for view, count in zip(self.views, self._counts, strict=True):
            if offset < count and len(rows) < limit:
                rows += self._rows(view, self._spans(view)[offset : offset + limit - len(rows)])
            offset = max(0, offset - count)
        return rows

    def resources(self) -> set[str]:
        if self.query["phase"] in _FINISHED:  # the tallies leave them out
            return {name for row in self for name in (*row["requests"], *row["limits"])}
        return resources_of(self.views)

    def _sorted(self, count: int | None = None) -> list[tuple[ClusterView, int]]:
        """Returns the spans' ids in sort order, at least the first `count`.

        Pods that must sort alike share a row, so few are built.
        """
        wanted = {
            column for key in self.keys for column in _DEPENDS_ON.get(key.column.name, [key.column.name])
        }
        columns = sorted(wanted)
        places: list[tuple[ClusterView, int]] = []
        values: list[tuple[Any, ...]] = []
        for view in self.views:
            spans = list(self._leading(view, count).values_list("id", *columns))
            examples = {span[1:]: span[0] for span in spans}
            shared: dict[tuple[Any, ...], tuple[Any, ...]] = {}
            for batch in batches(examples.items()):
                rows = self._fetch([(view, key) for _, key in batch])
                shared |= {
                    alike: tuple(key.value(row) for key in self.keys)
                    for (alike, _), row in zip(batch, rows, strict=True)
                }
            places += [(view, span[0]) for span in spans]
            values += [shared[span[1:]] for span in spans]
        return [places[index] for index in sorted_indexes(values, self.keys)]

    def _leading(self, view: ClusterView, count: int | None) -> QuerySet[PodSpan]:
        """Returns spans in their natural order, among which are the view's first `count` in sort order."""
        spans, key = self._spans(view), self.keys[0]
        if count is None or count > BATCH or len(self.keys) > 1:
            return spans
        if (column := _TEXT_COLUMNS.get(key.column.name)) and not key.path:
            value = by_code_point(column).desc() if key.descending else by_code_point(column).asc()
            unknown_last: list[Any] = [Exact(F("node"), "")] if column == "node" else []
            ordered = spans_by_name(spans) if view.is_current and not self.query["node"] else spans
            ids = ordered.order_by(*unknown_last, value, *_NATURAL_ORDER).values_list("id", flat=True)
            return PodSpan.objects.filter(id__in=list(ids[:count])).order_by(*_NATURAL_ORDER)
        return spans if self.condition else spans.filter(leading_pods(view, key, count) or Q())

    def _fetch(self, chosen: Sequence[tuple[ClusterView, int]]) -> list[Row]:
        rows: dict[int, Row] = {}
        for view in self.views:
            ids = sorted(key for each, key in chosen if each is view)
            rows.update(
                zip(ids, self._rows(view, PodSpan.objects.filter(id__in=ids).order_by("id")), strict=True)
            )
        return [rows[key] for _, key in chosen]

    @cached_property
    def _counts(self) -> list[int]:
        return [self._spans(view).count() if self.condition else view.tally().pods for view in self.views]

    def _spans(self, view: ClusterView) -> QuerySet[PodSpan]:
        spans = view.pod_spans().filter(self.condition).order_by(*_NATURAL_ORDER)
        return spans if self.query["phase"] in _FINISHED else spans.exclude(category="finished")

    def _rows(self, view: ClusterView, spans: QuerySet[PodSpan]) -> Iterator[Row]:
        return pod_rows(view, view.pods(spans, labels=False))


def _condition(query: Query) -> Q:
    condition = Q(**{name: query[name] for name in _COLUMN_FILTERS if query[name]})
    if query["qos"]:
        condition &= Q(shape__qos=query["qos"])
    if query["runtime_class"]:
        condition &= Q(shape__runtime_class=query["runtime_class"])
    if text := query["search"]:
        columns = ("namespace", "name", "node", "workload")
        condition &= Q(*((f"{column}__icontains", text) for column in columns), _connector=Q.OR)
    return condition


PODS = Report(
    name="pods",
    title="Pods",
    description="Each pod that has not finished, with its request as Kubernetes counts it.",
    columns=(
        CLUSTER_COLUMN,
        Column("namespace", "Namespace"),
        Column("name", "Pod"),
        Column("uid", "UID", shown=False),
        Column("node", "Node", nullable=True),
        Column("phase", "Phase"),
        Column("qos", "QoS"),
        Column("workload", "Workload", help="Kind/name of what runs it, else Pod/name.", shown=False),
        Column("requests", "Requests", "resources"),
        Column("limits", "Limits", "resources"),
        Column(
            "breakdown",
            "Breakdown",
            "breakdown",
            "Parts that add up to the requests.",
            shown=False,
            parts=Breakdown.__struct_fields__,
        ),
        Column("exclusive_cpus", "Exclusive CPUs", "integer", "Pinned to its running containers."),
        Column("shared_cpu", "Shared CPU", "cpu", "CPU requested from the common pool.", shown=False),
        Column("cpu_source", "CPU source", help="kubelet, or inferred from the spec."),
        Column("runtime_class", "RuntimeClass", nullable=True, shown=False),
        Column("resize", "Resize", help="InProgress, Deferred or Infeasible.", nullable=True, shown=False),
        Column("waiting_reason", "Waiting for", help="Why it is Pending.", nullable=True, shown=False),
        Column(
            "init_causes", "Init causes", "object", "The init container that sets each value.", shown=False
        ),
        replace(SHARED_LOAD, shown=False),
    ),
    options=(
        *INSTANT_OPTIONS,
        NODE,
        Option("name", "Only pods with this name."),
        Option("workload", "Only this workload's pods, as Kind/name."),
        Option(
            "phase",
            "Only pods in this phase. Finished pods are listed only if theirs is given.",
            choices=("Pending", "Running", "Unknown", *_FINISHED),
        ),
        Option("qos", "Only this QoS class.", choices=("Guaranteed", "Burstable", "BestEffort"), label="QoS"),
        Option("runtime_class", "Only pods of this RuntimeClass."),
    ),
    run=pod_list,
    layout=Layout(
        columns=("name", "namespace", "cluster", "node", "phase", "qos", "requests", "limits", EXCLUSIVE),
        answer="requests.cpu",
        name_links_to="pod",
        badges={
            "phase": {"Pending": "warning", "Unknown": "warning"},
            "resize": {"Infeasible": "danger", "Deferred": "warning", "InProgress": "info"},
        },
    ),
)
