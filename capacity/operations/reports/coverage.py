"""Reports how completely each period was collected."""

from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from accounts.viewer import Viewer
from capacity.history.models import CoveragePeriod
from capacity.history.times import parse_time, to_datetime
from capacity.reporting.core import Column, Query, Report, Result, Row
from capacity.reporting.formatting import count, length
from capacity.reporting.instant import CLUSTER_COLUMN, chosen_clusters
from capacity.reporting.layout import Layout, PageColumn
from capacity.reporting.options import CLUSTER, ORDERING, Option
from capacity.web.cells import NONE


def coverage_list(viewer: Viewer, query: Query) -> Result:
    clusters = {cluster.id: cluster for cluster in chosen_clusters(viewer, query["cluster"])}
    pins = {key: cluster.last_snapshot or 0 for key, cluster in clusters.items()} | dict(query.pins or {})
    periods = CoveragePeriod.objects.filter(cluster_id__in=clusters, end__gt=query["from"] or 0)
    if query["to"] is not None:
        periods = periods.filter(start__lt=query["to"])
    if query["coverage"]:
        periods = periods.filter(coverage=query["coverage"])
    rows = [
        {
            "cluster": clusters[each.cluster_id].name,
            "start": to_datetime(each.start),
            "end": to_datetime(each.end),
            "seconds": each.end - each.start,
            "coverage": each.coverage,
            "snapshots": each.snapshots,
            "cause": (each.cause or None) if viewer.sees_everything else None,  # it can name any namespace
            "unknowns": " ".join(each.unknowns or ()) or None,
        }
        for each in periods.order_by("-start", "cluster_id")
        if each.start < pins[each.cluster_id]
    ]
    return Result(rows, pins=pins)


def _length(row: Row) -> SafeString:
    return format_html('<span title="{}">{}</span>', count(row["seconds"], "second"), length(row["seconds"]))


def _notes(row: Row) -> SafeString:
    """The cause and the unknowns share a column, since two columns of sentences would not fit."""
    if not (row["cause"] or row["unknowns"]):
        return NONE
    unknowns = render_to_string("web/unknowns.html", {"unknowns": row["unknowns"] and [row["unknowns"]]})
    return format_html('<div class="sentence">{}{}</div>', row["cause"] or "", unknowns)


COVERAGE = Report(
    name="coverage",
    title="Coverage",
    description="How well each period is known: replayed, sampled, backfilled or missed. Newest first.",
    columns=(
        CLUSTER_COLUMN,
        Column("start", "From", "time"),
        Column("end", "To", "time"),
        Column("seconds", "Seconds", "integer"),
        Column(
            "coverage", "Coverage", help="Unless replayed, a pod that lived between snapshots may be missing."
        ),
        Column("snapshots", "Snapshots", "integer"),
        Column("cause", "Cause", help="The last error before an outage ended.", nullable=True),
        Column("unknowns", "Not known", help="What a backfill's series could not tell.", nullable=True),
    ),
    options=(
        CLUSTER,
        Option("from", "Only periods that end after this time.", parse_time),
        Option("to", "Only periods that start before this time.", parse_time),
        Option("coverage", "Only these periods.", choices=tuple(CoveragePeriod.Coverage.values)),
        ORDERING,
    ),
    layout=Layout(
        columns=(
            "cluster",
            "start",
            "end",
            PageColumn("Length", _length, "-seconds", is_number=True),
            "coverage",
            "snapshots",
            PageColumn(
                "Notes", _notes, help="The last error before an outage ended, and what a backfill lacks."
            ),
        ),
        answer="coverage",
    ),
    run=coverage_list,
)
