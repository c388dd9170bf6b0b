"""Whether collection works: snapshots, gaps and errors."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from accounts.guards import ViewerRequest
from capacity.operations.reports.coverage import COVERAGE
from capacity.operations.reports.health import health_of
from capacity.reporting.core import Row
from capacity.reporting.run import parse_query, run_report_page
from capacity.reporting.scope import visible_clusters


def status(request: ViewerRequest) -> HttpResponse:
    viewer = request.viewer
    clusters = sorted(health_of(viewer, visible_clusters(viewer)), key=_is_in_trouble, reverse=True)
    late = [each for each in clusters if (each["lag_seconds"] or 0) > settings.ULLAGE_SNAPSHOT_INTERVAL]
    context = {
        "clusters": clusters,
        "late_count": len(late),
        "most_late": max(late, key=lambda each: each["lag_seconds"]) if late and len(clusters) > 1 else None,
        "coverage": run_report_page(COVERAGE, viewer, parse_query(COVERAGE, {}), offset=0, limit=20).rows,
    }
    return render(request, "operations/status.html", context)


def _is_in_trouble(health: Row) -> bool:
    is_overdue = health["stale"] and health["state"] == "active"
    return bool(health["failures"] or is_overdue or health.get("failed_steps"))
