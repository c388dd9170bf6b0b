"""The first page: whether anything needs attention, and where capacity and money go."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.guards import ViewerRequest
from capacity.alerts.selectors import visible_alerts
from capacity.reports.capacity_split import knows_pods
from capacity.reports.chargeback.glance import month_so_far
from capacity.web.layouts import LAYOUTS
from capacity.web.links import Links, url
from capacity.web.page import Params, dashboard_page, instant_of, params_of, part_of, part_url
from capacity.web.pages.findings import finding_lists
from capacity.web.splits import splits
from capacity.web.tables import report_table

NEAREST = 8


@dashboard_page
def overview(request: ViewerRequest) -> HttpResponse:
    scope = params_of(request, "cluster", "at")
    if part_of(request) == "findings":
        return render(request, "dashboard/overview_findings.html", finding_lists(request, scope, limit=5))
    if part_of(request) == "cost":
        return render(request, "dashboard/cost_stat.html", month_context(request, scope))
    instant, links = instant_of(request, scope), Links(request)
    capacity = report_table(request, "capacity", scope, limit=10_000)
    bars = splits(capacity.rows, links, **params_of(request, "cluster"))
    tallies = [view.tally() for view in instant.views]
    nearest = report_table(
        request, "namespaces", scope, columns=LAYOUTS["namespaces"].columns[:3], limit=NEAREST
    )
    nearest.rows[:] = [row for row in nearest.rows if row["quota_fill"] is not None]
    context = {
        "title": "Overview",
        "is_live": True,
        "notices": instant.notices,
        "clusters": sum(bool(tally.pods or tally.nodes) for tally in tallies),
        "nodes": sum(tally.nodes for tally in tallies),
        "pods": sum(tally.pods for tally in tallies)
        if any(map(knows_pods, instant.views, tallies))
        else None,
        "pending": sum(tally.pending_pods for tally in tallies),
        "capacity": capacity,
        "splits": bars,
        "headline": bars[:2],
        "promises": [bar for bar in bars if bar.figures["promised"] and bar.figures["allocatable"]],
        "nearest": nearest,
        "firing": 0 if links.at else visible_alerts(request.viewer).filter(ended=None).count(),
        "urls": {name: url(name, **scope) for name in ("pods", "nodes", "capacity")},
        "parts": {name: part_url(request, name) for name in ("findings", "cost")},
    }
    return render(request, "dashboard/overview.html", context)


def month_context(request: ViewerRequest, scope: Params) -> dict[str, Any]:
    where = {name: scope[name] for name in ("cluster", "namespace") if name in scope}
    return {
        "month": month_so_far(request.viewer, **where),
        "chargeback": url("chargeback", **where, group_by="workload" if "namespace" in where else None),
    }


urlpatterns = [path("", overview, name="overview")]
