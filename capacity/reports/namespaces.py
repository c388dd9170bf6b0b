"""What each namespace reserves, and how near it is to a quota."""

from collections.abc import Iterator

from accounts.viewer import Viewer
from capacity.accounting.resources import base_units, from_milli
from capacity.accounting.snapshot import POD
from capacity.accounting.tally import Tally
from capacity.history.read import ClusterView
from capacity.reports.core import Column, Query, Report, Result, Row
from capacity.reports.instant import CLUSTER_COLUMN, instant_for
from capacity.reports.options import INSTANT_OPTIONS
from capacity.reports.quotas import nearest_limits

_FIGURES = (
    Column("pods", "Pods", "integer", "Pods that have not finished.", nullable=True),
    Column("requests", "Requests", "resources", "Effective requests of those pods.", nullable=True),
    Column("limits", "Limits", "resources", "Their effective limits.", nullable=True),
    Column(
        "pending", "Pending", "resources", "The part of the requests on no node.", nullable=True, shown=False
    ),
    Column("overhead", "Overhead", "resources", "The part that sandboxes take.", nullable=True, shown=False),
    Column("exclusive_cpus", "Exclusive CPUs", "integer", "Pinned to running containers.", nullable=True),
    Column(
        "inferred_cpus",
        "Of which inferred",
        "integer",
        "Eligible, but no kubelet confirms it.",
        nullable=True,
    ),
    Column("shared_cpu", "Shared CPU", "cpu", "CPU requested from the common pool.", nullable=True),
)


def namespace_list(viewer: Viewer, query: Query) -> Result:
    instant = instant_for(viewer, query)
    return instant.result([row for view in instant.views for row in _rows(view)])


def _rows(view: ClusterView) -> Iterator[Row]:
    tallies = view.namespace_tallies()
    nearest = nearest_limits(view)
    names = {*view.object_spans("Namespace").values_list("name", flat=True), *tallies, *nearest}
    for name in sorted(names):
        limit = nearest.get(name)
        is_known = view.knows(POD, name)
        yield {
            "cluster": view.cluster.name,
            "name": name,
            "quota_fill": limit.fill if limit else None,
            "quota_resource": limit.key if limit else None,
            **(_figures(tallies.get(name, Tally())) if is_known else {each.name: None for each in _FIGURES}),
        }


def _figures(tally: Tally) -> Row:
    return {
        "pods": tally.pods,
        "requests": base_units(tally.requests),
        "limits": base_units(tally.limits),
        "pending": base_units(tally.pending),
        "overhead": base_units(tally.overhead),
        "exclusive_cpus": tally.exclusive_cpus,
        "inferred_cpus": tally.inferred_cpus,
        "shared_cpu": from_milli(tally.shared_cpu),
    }


NAMESPACES = Report(
    name="namespaces",
    title="Namespaces",
    description="What each namespace reserves, and how near it is to a quota.",
    columns=(
        CLUSTER_COLUMN,
        Column("name", "Namespace"),
        Column("quota_fill", "Quota", "ratio", "How full its fullest quota key is.", nullable=True),
        Column("quota_resource", "Fullest key", help="That key.", nullable=True),
        *_FIGURES,
    ),
    options=INSTANT_OPTIONS,
    run=namespace_list,
)
REPORTS = [NAMESPACES]
