"""What each namespace requests, and how near it is to a quota."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice, repeat

from django.utils.html import format_html
from django.utils.safestring import SafeString

from accounts.viewer import Viewer
from capacity.accounting.resources import base_units, from_milli
from capacity.accounting.tally import Tally
from capacity.history.database import BATCH
from capacity.history.read import ClusterView, read_together
from capacity.inventory.columns import EXCLUSIVE
from capacity.inventory.digests import digests_of
from capacity.inventory.quota_digest import NamespaceRank
from capacity.reporting.core import Column, LazyRows, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views, resources_of
from capacity.reporting.layout import Layout, PageColumn
from capacity.reporting.options import INSTANT_OPTIONS
from capacity.reporting.scope import reach_of
from capacity.web.cells import NONE
from capacity.web.templatetags.components import meter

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


# The page opens in this order. The quota digest is stored in it, so a page reads only its own namespaces.
FULLEST_FIRST = "-quota_fill,-requests.cpu"


def namespace_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod"])
    ranks = [(view, digest.namespaces) for view, digest in digests_of(instant.views, reach_of).items()]
    if query["ordering"] == FULLEST_FIRST and not query["search"]:
        return instant.result(_FullestFirst(ranks))
    return instant.result([row for view, each in ranks for row in _rows(view, sorted(each))])


class _FullestFirst(LazyRows):
    def __init__(self, ranks: Sequence[tuple[ClusterView, list[NamespaceRank]]]) -> None:
        self.ranks = ranks

    def __len__(self) -> int:
        return sum(len(each) for _, each in self.ranks)

    def __iter__(self) -> Iterator[Row]:
        return (row for offset in range(0, len(self), BATCH) for row in self.page(offset, BATCH))

    def page(self, offset: int, limit: int) -> list[Row]:
        pairs = (zip(repeat(view), each) for view, each in self.ranks)
        chosen = list(islice(merge(*pairs, key=lambda pair: pair[1].order()), offset, offset + limit))
        own = defaultdict(list)
        for view, rank in chosen:
            own[view].append(rank)
        narrow = {view: ClusterView(view.cluster, view.at, [rank.name for rank in own[view]]) for view in own}
        read_together(narrow.values())
        rows = {view: _rows(narrow[view], own[view]) for view in own}
        return [next(rows[view]) for view, _ in chosen]

    def resources(self) -> set[str]:
        return resources_of(view for view, _ in self.ranks)


def _rows(view: ClusterView, ranks: Sequence[NamespaceRank]) -> Iterator[Row]:
    tallies = view.namespace_tallies()
    for name, fill, key, cpu in ranks:
        yield {
            "cluster": view.cluster.name,
            "name": name,
            "quota_fill": fill,
            "quota_resource": key,
            **(
                {each.name: None for each in _FIGURES}
                if cpu is None
                else _figures(tallies.get(name, Tally()))
            ),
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


def _quota_fill(row: Row) -> SafeString:
    if row["quota_fill"] is None:
        return NONE
    bar = meter(row["quota_fill"], 1)
    return format_html(
        '<span class="labelled">{0}<span class="unit">{1}</span></span>',
        bar,
        row["quota_resource"],
    )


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
    layout=Layout(
        columns=(
            "name",
            "cluster",
            PageColumn("Fullest quota key", _quota_fill, "-quota_fill"),
            "pods",
            "requests",
            "limits",
            EXCLUSIVE,
        ),
        answer="Fullest quota key",
        ordering=FULLEST_FIRST,
        name_links_to="namespace",
    ),
)
