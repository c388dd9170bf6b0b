"""Whether collection works: snapshots, gaps and errors."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from accounts.guards import ViewerRequest
from capacity.operations.reports.coverage import COVERAGE, cluster_health
from capacity.reporting.run import parse_query, run_report_page
from capacity.reporting.scope import visible_clusters


def status(request: ViewerRequest) -> HttpResponse:
    viewer = request.viewer
    clusters = [cluster_health(viewer, cluster) for cluster in visible_clusters(viewer)]
    late = [each for each in clusters if (each["lag_seconds"] or 0) > settings.ULLAGE_SNAPSHOT_INTERVAL]
    context = {
        "clusters": clusters,
        "late_count": len(late),
        "most_late": max(late, key=lambda each: each["lag_seconds"]) if late and len(clusters) > 1 else None,
        "coverage": run_report_page(COVERAGE, viewer, parse_query(COVERAGE, {}), offset=0, limit=20).rows,
    }
    return render(request, "operations/status.html", context)
