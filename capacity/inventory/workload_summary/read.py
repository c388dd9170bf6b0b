"""Reads the stored list of workloads, and the sizes of their pods."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
from django.db.models import Count, F, Q, QuerySet

from capacity.accounting.quantity import INT64_MAX
from capacity.billing.terms import load_terms
from capacity.history.database import BATCH, by_code_point
from capacity.history.models import PodSize, WorkloadRow, WorkloadSummary
from capacity.history.read import ClusterView
from capacity.inventory.workload_summary.prices import PriceVersions
from capacity.reporting.core import Row
from capacity.reporting.ordering import SortKey

# The stored column that stands for each ordering of a report.
_REQUESTS = {("requests", "cpu"): "requests_cpu", ("requests", "memory"): "requests_memory"}
_OF_PODS = _REQUESTS | {
    ("limits", "cpu"): "limits_cpu",
    ("limits", "memory"): "limits_memory",
    ("exclusive_cpus",): "exclusive_cpus",
}
_NUMBERS = _REQUESTS | {("pods",): "pods", ("monthly_cost",): "cost"}
_TEXTS = {("namespace",): "namespace", ("workload",): "workload", ("workload", "name"): "name"}

_decode = msgspec.json.Decoder(Row, float_hook=Decimal).decode


def is_summarised(view: ClusterView) -> bool:
    """Returns whether the stored rows are of the view's snapshot, at whatever prices."""
    return view.is_current and WorkloadSummary.objects.filter(cluster=view.cluster, at=view.at).exists()


def priced_views(views: Sequence[ClusterView]) -> list[ClusterView]:
    """Returns the views whose stored rows are of their snapshot and of the present prices."""
    current = [view for view in views if view.is_current]
    summaries = WorkloadSummary.objects.filter(cluster__in=[view.cluster for view in current])
    if not (known := set(summaries.values_list("cluster_id", "at", "prices"))):
        return []
    versions = PriceVersions(load_terms())
    return [view for view in current if (view.cluster.id, view.at, versions.of(view.cluster)) in known]


def stored_workloads(view: ClusterView) -> QuerySet[WorkloadRow]:
    return WorkloadRow.objects.filter(view.scope(), cluster=view.cluster)


def count_and_unpriced(view: ClusterView) -> tuple[int, set[str]]:
    counts = dict(stored_workloads(view).values_list("unpriced").annotate(rows=Count("*")).order_by())
    return sum(counts.values()), {name for text in counts for name in msgspec.json.decode(text)}


def leading_workloads(view: ClusterView, keys: Sequence[SortKey], count: int | None) -> list[Row]:
    """Returns rows by namespace and name, among which are the first `count` in the order of `keys`."""
    rows = stored_workloads(view)
    if count is not None and len(keys) < 2 and (ids := _leading_ids(rows, keys, count)) is not None:
        rows = WorkloadRow.objects.filter(id__in=ids)
    found = sorted(rows.values_list("namespace", "workload", "data"))
    return [{"cluster": view.cluster.name, **_decode(data)} for _, _, data in found]


def _leading_ids(rows: QuerySet[WorkloadRow], keys: Sequence[SortKey], count: int) -> list[int] | None:
    path = _path(keys[0]) if keys else ("namespace",)
    if count > BATCH or not (column := (_NUMBERS | _TEXTS).get(path)):
        return None
    value: Any = F(column) if path in _NUMBERS else by_code_point(column)
    first = value.desc(nulls_last=True) if keys and keys[0].descending else value.asc(nulls_last=True)
    ordered = rows.order_by(first, by_code_point("namespace"), by_code_point("workload"))
    leading = list(ordered.values_list("id", column)[:count])
    return None if leading and leading[-1][1] in (INT64_MAX, -INT64_MAX) else [key for key, _ in leading]


def leading_pods(view: ClusterView, key: SortKey, count: int) -> Q | None:
    """Returns a filter that keeps the first `count` unfinished pods in this order, or None if none is known.

    It takes sizes until they have that many pods. It adds those that tie with the last in its own namespace,
    because among them the pods' names decide.
    """
    if not (column := _OF_PODS.get(_path(key))) or not is_summarised(view):
        return None
    sizes = PodSize.objects.filter(view.scope(), cluster=view.cluster)
    ordered = sizes.order_by(f"{'-' * key.descending}{column}", "namespace")
    namespaces, workloads = set(), set()
    for namespace, workload, value, pods in ordered.values_list("namespace", "workload", column, "pods")[
        :count
    ]:
        namespaces.add(namespace)
        workloads.add(workload)
        count -= pods
        if count <= 0 and value < INT64_MAX:
            ties = sizes.filter(namespace=namespace, **{column: value}).values_list("workload", flat=True)
            return Q(namespace__among=namespaces, workload__among=workloads.union(ties))
    return None


def _path(key: SortKey) -> tuple[str, ...]:
    return (key.column.name, *key.path)
