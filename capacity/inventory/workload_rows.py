"""Works out the rows of the list of workloads from the pods."""

from collections.abc import Collection, Iterator

from capacity.accounting.objects import Workload
from capacity.accounting.resources import base_units, from_milli
from capacity.accounting.snapshot import WORKLOAD_KINDS
from capacity.billing.chargeback.monthly import MonthlyPrices, PodGroup
from capacity.billing.reports.cost_columns import cost_cells
from capacity.history.read import ClusterView
from capacity.inventory.refused_pods import Key, RefusedPods, refused_pods_by_workload, top_key
from capacity.reporting.core import Row


def workload_rows(view: ClusterView, only: str | None = None) -> Iterator[Row]:
    """Yields the workloads that have or want pods. `only` selects one by name, even if it has none."""
    prices = MonthlyPrices(view)
    spans = view.pod_spans().exclude(category="finished")
    groups = prices.groups(spans.filter(workload=only) if only else spans, ["namespace", "workload"])
    wanted = wanted_pods(view, [only] if only else None)
    refused = {key: each for key, each in refused_pods_by_workload(view).items() if only in (None, key[1])}
    finished = (
        view.pod_spans().filter(workload=only).values_list("namespace", "workload").distinct() if only else ()
    )
    for namespace, name in sorted(
        {*groups, *refused, *finished, *(key for key, count in wanted.items() if count or only)}
    ):
        key = namespace, name
        row = workload_row(prices, key, groups.get(key), wanted.get(key), refused.get(key))
        yield {"cluster": view.cluster.name, **row}


def workload_row(
    prices: MonthlyPrices, key: Key, group: PodGroup | None, wanted: int | None, refused: RefusedPods | None
) -> Row:
    """Returns a row without its cluster."""
    group = group or PodGroup()
    tally = group.tally
    return {
        "namespace": key[0],
        "workload": key[1],
        "pods": tally.pods,
        "wanted": refused.wanted if refused else wanted,
        "pending_pods": tally.pending_pods,
        "refusal": refused.message if refused else None,
        "requests": base_units(tally.requests),
        "limits": base_units(tally.limits),
        "overhead": base_units(tally.overhead),
        "init_surplus": base_units(tally.init_surplus),
        "sidecars": base_units(tally.sidecars),
        "exclusive_cpus": tally.exclusive_cpus,
        "shared_cpu": from_milli(tally.shared_cpu),
        **cost_cells(prices.of_pods(group)),
    }


def wanted_pods(view: ClusterView, workloads: Collection[str] | None) -> dict[Key, int | None]:
    """Returns how many pods each workload wants, for those named as Kind/name or else for all."""
    named = [each.partition("/") for each in workloads or ()]
    return {
        key: each.wanted
        for kind in WORKLOAD_KINDS
        for names in [[name for its_kind, _, name in named if its_kind in ("", kind)]]
        for each in view.objects(kind, Workload, **({} if workloads is None else {"name__among": names}))
        if (key := top_key(each))[1] == f"{each.kind}/{each.name}"
    }
