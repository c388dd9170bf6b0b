"""What pods reserve beyond their app containers."""

from collections.abc import Iterator
from dataclasses import replace

from accounts.viewer import Viewer
from capacity.accounting.resources import base_units
from capacity.history.read import ClusterView
from capacity.history.tallies import tally_spans
from capacity.reports.core import Column, Option, Query, Report, Result, Row
from capacity.reports.instant import CLUSTER_COLUMN, instant_for
from capacity.reports.options import INSTANT_OPTIONS

UNALLOCATED = "__unallocated__"


def overhead_list(viewer: Viewer, query: Query) -> Result:
    instant = instant_for(viewer, query)
    result = instant.result([row for view in instant.views for row in _rows(view, query["group_by"])])
    if query["group_by"] == "workload":  # its name is unique only within a namespace
        result.columns = [replace(column, shown=True) for column in OVERHEAD.columns]
    return result


def _rows(view: ClusterView, group_by: str) -> Iterator[Row]:
    if group_by == "workload":
        tallies = tally_spans(view.pod_spans(), ["namespace", "workload"])
    elif group_by == "runtime-class":
        tallies = tally_spans(view.pod_spans(), ["shape__runtime_class"])
    else:
        tallies = {(name,): tally for name, tally in view.namespace_tallies().items()}
    for key, tally in sorted(tallies.items()):
        if tally.pods:
            yield {
                "cluster": view.cluster.name,
                "namespace": None if group_by == "runtime-class" else key[0],
                "group": key[-1] or UNALLOCATED,
                "pods": tally.pods,
                "requests": base_units(tally.requests),
                "overhead": base_units(tally.overhead),
                "init_surplus": base_units(tally.init_surplus),
                "sidecars": base_units(tally.sidecars),
            }


OVERHEAD = Report(
    name="overhead",
    title="Overhead",
    description="What pods reserve beyond their app containers: sandboxes, init containers and sidecars.",
    columns=(
        CLUSTER_COLUMN,
        Column(
            "namespace", "Namespace", help="Null when grouped by RuntimeClass.", nullable=True, shown=False
        ),
        Column("group", "Group", help=f"The namespace, workload or RuntimeClass; {UNALLOCATED} for none."),
        Column("pods", "Pods", "integer"),
        Column("requests", "Requests", "resources", "In all, the parts that follow included."),
        Column("overhead", "Sandbox overhead", "resources", "The RuntimeClass's spec.overhead."),
        Column("init_surplus", "Init surplus", "resources", "Held for init containers, for the pod's life."),
        Column("sidecars", "Sidecars", "resources", "Init containers that keep running."),
    ),
    options=(
        *INSTANT_OPTIONS,
        Option(
            "group_by",
            "What a row is.",
            choices=("namespace", "workload", "runtime-class"),
            default="namespace",
        ),
    ),
    run=overhead_list,
)
REPORTS = [OVERHEAD]
