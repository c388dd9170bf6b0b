"""Brings the stored list of workloads up to the last snapshot."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

import msgspec
from django.db.models import Count, QuerySet

from capacity.accounting.exclusive import cpu_split, running_eligible_cpus
from capacity.accounting.resources import CPU, MEMORY
from capacity.accounting.tally import HOLDING
from capacity.billing.chargeback.monthly import MonthlyPrices, PodGroup
from capacity.history import stored
from capacity.history.changes import changes_since
from capacity.history.database import consistent_read, delete_rows, in_64_bits, insert_rows, spans_by_name
from capacity.history.lease import atomic_with_timeout
from capacity.history.models import Cluster, PodSize, PodSpan, WorkloadRow, WorkloadSummary
from capacity.history.read import ClusterView
from capacity.history.summaries import lock_if_unchanged
from capacity.inventory.refused_pods import Key, refused_pods_by_workload
from capacity.inventory.workload_rows import wanted_pods, workload_row
from capacity.inventory.workload_summary.changed import Basis, basis_of, changed_workloads
from capacity.inventory.workload_summary.prices import PriceVersions
from capacity.reporting.core import Row
from capacity.reporting.export import to_json

_PODS_AT_ONCE = 5000  # which bounds the memory where no two pods are alike
_FEW_NAMESPACES = 200  # to name more in each query is slower than to read them all
_KEY = ("cluster_id", "namespace", "workload")
_ROW = (*_KEY, "requests_cpu", "requests_memory", "pods", "cost", "name", "is_refused", "unpriced", "data")
_SIZE = (*_KEY, "requests_cpu", "requests_memory", "limits_cpu", "limits_memory", "exclusive_cpus", "pods")


@dataclass
class _NewRows:
    workloads: list[tuple[object, ...]] = field(default_factory=list)
    sizes: list[tuple[object, ...]] = field(default_factory=list)


def store_workloads(cluster: Cluster) -> None:
    """Works out the rows that the last snapshot changed, or all of them if that is not known."""
    summary = WorkloadSummary.objects.filter(cluster=cluster)
    with consistent_read():
        view = ClusterView(Cluster.objects.defer("cursors").get(id=cluster.id))
        prices = MonthlyPrices(view)
        version = PriceVersions(prices.terms).of(view.cluster)
        old = summary.filter(prices=version).first()
        if old and old.at == view.at:
            return
        keys: set[Key] | None = None
        if old and (changes := changes_since(view, old.at)):
            before = msgspec.json.decode(old.basis, type=Basis)
            keys, basis = changed_workloads(view, prices, changes, before, old.at)
        else:
            before, basis = None, basis_of(view, prices)
        new = _NewRows() if keys == set() else _work_out(view, prices, keys)
    values = {"at": view.at, "prices": version} | ({} if basis == before else {"basis": stored.encode(basis)})
    with atomic_with_timeout():
        if not lock_if_unchanged(view):
            return
        if old is None or keys is None:
            for model in (WorkloadSummary, WorkloadRow, PodSize):
                model.objects.filter(cluster=cluster).delete()
            summary.create(cluster=view.cluster, **values)
        elif summary.filter(at=old.at, prices=version).update(**values):
            for table in (WorkloadRow, PodSize):
                delete_rows(table, _KEY, [(cluster.id, *key) for key in sorted(keys)])
        else:
            return  # another worker came first
        insert_rows(WorkloadRow, _ROW, new.workloads)
        insert_rows(PodSize, _SIZE, new.sizes)


def _work_out(view: ClusterView, prices: MonthlyPrices, keys: set[Key] | None) -> _NewRows:
    """Returns the rows of these workloads, or of all."""
    names = None if keys is None else {name for _, name in keys}
    namespaces = {namespace for namespace, _ in keys or ()}
    within = view.within(namespaces) if 0 < len(namespaces) <= _FEW_NAMESPACES else view
    wanted, refused = wanted_pods(within, names), refused_pods_by_workload(within)
    counts = dict.fromkeys([*refused, *(key for key, count in wanted.items() if count)], 0)
    counted = _spans(view, keys).values_list("namespace", "workload").annotate(pods=Count("*")).order_by()
    counts |= {(namespace, name): pods for namespace, name, pods in counted}
    new = _NewRows()
    for batch in _batches({key: pods for key, pods in counts.items() if keys is None or key in keys}):
        spans = _spans(view, batch)
        groups, sizes = prices.groups(spans, ["namespace", "workload"]), _sizes(spans)
        for key in sorted(batch):
            row = workload_row(prices, key, groups.get(key), wanted.get(key), refused.get(key))
            new.workloads.append((view.cluster.id, *key, *_columns(row, groups.get(key) or PodGroup())))
            new.sizes += [(view.cluster.id, *key, *size, pods) for size, pods in sizes[key].items()]
    return new


def _spans(view: ClusterView, keys: set[Key] | None) -> QuerySet[PodSpan]:
    """Selects these workloads' unfinished pods, and those of any namesake in one of their namespaces."""
    spans = view.pod_spans().exclude(category="finished")
    if keys is None:
        return spans_by_name(spans)
    return spans.filter(namespace__among={key[0] for key in keys}, workload__among={key[1] for key in keys})


def _batches(counts: Mapping[Key, int]) -> Iterator[set[Key]]:
    batch: set[Key] = set()
    pods = 0
    for key in sorted(counts):
        batch.add(key)
        pods += counts[key]
        if pods >= _PODS_AT_ONCE:
            yield batch
            batch, pods = set(), 0
    if batch:
        yield batch


def _columns(row: Row, group: PodGroup) -> tuple[object, ...]:
    requests, cost = group.tally.requests, row["monthly_cost"]
    return (
        in_64_bits(requests.get(CPU, 0)),
        in_64_bits(requests.get(MEMORY, 0)),
        row["pods"],
        None if cost is None else in_64_bits(int(Decimal(cost).scaleb(6))),
        row["workload"].split("/", 1)[-1],
        row["refusal"] is not None,
        stored.encode(row["unpriced"]),
        to_json(row).decode(),
    )


def _sizes(spans: QuerySet[PodSpan]) -> dict[Key, Counter[tuple[int, ...]]]:
    columns = spans.values_list("namespace", "workload", "shape_id", "category", "pinning")
    kinds = list(columns.annotate(pods=Count("*")).order_by())
    shapes = stored.ShapeCache().load(kind[2] for kind in kinds)
    sizes: dict[Key, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for namespace, workload, shape_id, category, pinning, pods in kinds:
        shape, figures = shapes[shape_id]
        amounts = [side.get(name, 0) for side in (figures.requests, figures.limits) for name in (CPU, MEMORY)]
        cpus = cpu_split(
            request=amounts[0],
            eligible=running_eligible_cpus(shape),
            pinning=stored.decode_pinning(pinning),
            is_bound=category in HOLDING,
        )
        sizes[namespace, workload][tuple(map(in_64_bits, (*amounts, cpus.exclusive)))] += pods
    return sizes
