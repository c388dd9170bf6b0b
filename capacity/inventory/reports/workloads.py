"""What each workload requests and costs, and whether it has the pods that it wants."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.utils.html import format_html
from django.utils.safestring import SafeString

from accounts.viewer import Viewer
from capacity.accounting.resources import base_units
from capacity.accounting.tally import Tally
from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.billing.reports.cost_columns import PRICE_COLUMNS, cost_cells, unpriced_notices
from capacity.history.read import ClusterView
from capacity.inventory.columns import OVERHEAD_TABS
from capacity.inventory.workload_rows import workload_rows
from capacity.inventory.workload_summary.read import count_and_unpriced, leading_workloads, priced_views
from capacity.reporting.core import Column, LazyRows, Query, Report, Result, Row
from capacity.reporting.export import resource_names
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views
from capacity.reporting.layout import Layout, PageColumn
from capacity.reporting.options import INSTANT_OPTIONS, Option
from capacity.reporting.ordering import sort_keys, sort_rows
from capacity.web.templatetags import figures
from capacity.web.templatetags.components import badge

_MONTHLY_COST = Column(
    "monthly_cost",
    "Cost a month",
    "money",
    "730 hours of these requests at today's rates, without storage, sharing or markup. Null if unpriced.",
    nullable=True,
)


def workload_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod"])
    rows = _WorkloadRows(instant.views, query)
    instant.notices.extend(unpriced_notices([{"unpriced": rows.unpriced}]))
    return instant.result(rows if rows.stored and not query["search"] else rows.unsorted())


class _WorkloadRows(LazyRows):
    """Reads each cluster's rows from its stored summary where that is current, and else from its pods."""

    def __init__(self, views: Sequence[ClusterView], query: Query) -> None:
        self.views = views
        self.only: str | None = query["workload"]
        self.keys = sort_keys(WORKLOADS.columns, query["ordering"])
        self.stored = [] if self.only else priced_views(views)
        self.count = 0
        self.unpriced: set[str] = set()
        self._computed: dict[int, list[Row]] = {}
        for view in views:
            if view in self.stored:
                count, unpriced = count_and_unpriced(view)
            else:
                rows = self._rows(view, None)
                count, unpriced = len(rows), {name for row in rows for name in row["unpriced"]}
            self.count += count
            self.unpriced |= unpriced

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Row]:
        return iter(sort_rows(self.unsorted(), self.keys))

    def page(self, offset: int, limit: int) -> list[Row]:
        return sort_rows(self.unsorted(offset + limit), self.keys)[offset : offset + limit]

    def resources(self) -> list[str]:
        return resource_names(Result(self.unsorted()), WORKLOADS.columns)

    def unsorted(self, count: int | None = None) -> list[Row]:
        """Returns all rows, or enough to hold the first `count` once they are sorted."""
        return [row for view in self.views for row in self._rows(view, count)]

    def _rows(self, view: ClusterView, count: int | None) -> list[Row]:
        if view in self.stored and view.is_current:  # a later snapshot may have come since
            return leading_workloads(view, self.keys, count)
        if view.cluster.id not in self._computed:
            self._computed[view.cluster.id] = list(workload_rows(view, self.only))
        return self._computed[view.cluster.id]


def daemonset_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod"])
    fleet: dict[tuple[str, ...], list[tuple[str, Tally, MonthlyCost]]] = defaultdict(list)
    for view in instant.views:
        prices = MonthlyPrices(view)
        spans = view.pod_spans().filter(category="daemon")
        for key, group in prices.groups(spans, ["namespace", "workload"]).items():
            fleet[key].append((view.cluster.name, group.tally, prices.of_pods(group)))
    rows = [_daemonset_row(key, parts) for key, parts in sorted(fleet.items())]
    instant.notices.extend(unpriced_notices(rows))
    return instant.result(rows)


def _daemonset_row(key: tuple[str, ...], parts: list[tuple[str, Tally, MonthlyCost]]) -> Row:
    clusters, tallies, costs = zip(*parts, strict=True)
    whole = Tally()
    for tally in tallies:
        whole.add(tally)
    return {
        "cluster": clusters[0] if len(clusters) == 1 else None,
        "namespace": key[0],
        "workload": key[1],
        "clusters": list(clusters),
        "pods": whole.pods,
        "requests": base_units(whole.requests),
        **cost_cells(MonthlyCost.total(costs)),
    }


def _replicas(row: Row) -> SafeString:
    counts = figures.number(row["pods"])
    if row["wanted"] not in (None, row["pods"]):
        counts = format_html('{} <span class="unit">of {}</span>', counts, row["wanted"])
    if row["refusal"]:
        return format_html("{} {}", badge("refused", "danger", row["refusal"]), counts)
    if row["pending_pods"]:
        return format_html("{} {}", badge(f"{row['pending_pods']} unscheduled", "warning"), counts)
    return counts


REPLICAS = PageColumn("Pods", _replicas, "-pods", "Pods that have not finished, of those wanted.", True)


WORKLOADS = Report(
    name="workloads",
    title="Workloads",
    description="What each workload reserves and costs, and whether it has the pods that it wants.",
    columns=(
        CLUSTER_COLUMN,
        Column("namespace", "Namespace"),
        Column("workload", "Workload", help="Kind/name of what runs its pods, else Pod/name."),
        Column("pods", "Pods", "integer", "Pods that have not finished."),
        Column("wanted", "Wanted", "integer", "Pods that should exist, where that is known.", nullable=True),
        Column("pending_pods", "Unscheduled", "integer", "Pods on no node.", shown=False),
        Column("refusal", "Refusal", help="Why it cannot create a pod.", nullable=True, shown=False),
        Column("requests", "Requests", "resources"),
        Column("limits", "Limits", "resources", shown=False),
        Column("overhead", "Sandbox overhead", "resources", "Its part of the requests.", shown=False),
        Column("init_surplus", "Init surplus", "resources", "Its part of the requests.", shown=False),
        Column("sidecars", "Sidecars", "resources", "Their part of the requests.", shown=False),
        Column("exclusive_cpus", "Exclusive CPUs", "integer", "Pinned, or eligible to be.", shown=False),
        Column("shared_cpu", "Shared CPU", "cpu", "CPU requested from the common pool.", shown=False),
        _MONTHLY_COST,
        *PRICE_COLUMNS,
    ),
    options=(*INSTANT_OPTIONS, Option("workload", "Only this workload, as Kind/name.")),
    run=workload_list,
    layout=Layout(
        columns=("workload", "namespace", "cluster", REPLICAS, "requests", "monthly_cost"),
        answer="monthly_cost",
        ordering="-monthly_cost",
    ),
)


DAEMONSETS = Report(
    name="daemonsets",
    title="DaemonSets",
    description="What each DaemonSet takes from the nodes of every cluster that it runs in.",
    columns=(
        Column("cluster", "Cluster", help="Null if it runs in several.", nullable=True, shown=False),
        Column("namespace", "Namespace"),
        Column("workload", "DaemonSet"),
        Column("clusters", "Clusters", "list"),
        Column("pods", "Pods", "integer", "Pods that are on a node."),
        Column("requests", "Requests", "resources"),
        _MONTHLY_COST,
        *PRICE_COLUMNS,
    ),
    options=INSTANT_OPTIONS,
    run=daemonset_list,
    layout=Layout(
        columns=("workload", "namespace", "clusters", "pods", "requests", "monthly_cost"),
        answer="monthly_cost",
        ordering="-monthly_cost",
        tabs=OVERHEAD_TABS,
    ),
)
