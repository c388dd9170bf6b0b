"""Whether collection works: snapshots, gaps and errors."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.guards import ViewerRequest
from capacity.reports.ask import ask_page, parse_query
from capacity.reports.collection_status import COVERAGE, cluster_health
from capacity.reports.scope import visible_clusters


def status(request: ViewerRequest) -> HttpResponse:
    viewer = request.viewer
    context = {
        "clusters": [cluster_health(viewer, cluster) for cluster in visible_clusters(viewer)],
        "stretches": ask_page(COVERAGE, viewer, parse_query(COVERAGE, {}), offset=0, limit=20).rows,
    }
    return render(request, "operations/status.html", context)


urlpatterns = [path("status/", status, name="status")]
