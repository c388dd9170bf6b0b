"""The first page: whether anything needs attention, and where capacity and money go."""

import time
from typing import Any, cast

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts import tokens
from accounts.guards import ViewerRequest, finance_required
from accounts.models import User
from capacity.alerts.reports import visible_alerts
from capacity.billing.chargeback.monthly import MonthlyCost
from capacity.billing.views.month_to_date import month_context
from capacity.dashboard.monthly_cost import CLUSTER_COST
from capacity.dashboard.next_steps import STEPS, next_steps
from capacity.dashboard.services import dismiss_step
from capacity.history.read import ClusterView
from capacity.inventory.reports.capacity import CAPACITY, knows_pods
from capacity.inventory.reports.namespaces import NAMESPACES
from capacity.inventory.views.capacity_bars import capacity_bars
from capacity.reporting.core import Query
from capacity.reporting.options import INSTANT_OPTIONS, parse_options
from capacity.reporting.unread import unread_in
from capacity.savings.answers.read import answers_for
from capacity.savings.views.findings import finding_lists
from capacity.web.links import Links, url
from capacity.web.page import Params, dashboard_page, params_of, part_of, part_url, requested_views
from capacity.web.tables import report_table

NEAREST = 8


@dashboard_page
def overview(request: ViewerRequest) -> HttpResponse:
    scope = params_of(request, "cluster", "at")
    if part_of(request) == "findings":
        return render(request, "dashboard/overview_findings.html", finding_lists(request, scope, limit=5))
    if part_of(request) == "cost":
        return render(request, "billing/cost_stat.html", month_context(request, scope))
    instant, links = requested_views(request, scope), Links(request)
    if part_of(request) == "monthly":
        return render(request, "dashboard/monthly_cost.html", _monthly_cost(instant.views, scope))
    capacity = report_table(request, CAPACITY, scope, limit=10_000)
    bars = capacity_bars(capacity.rows, links, **params_of(request, "cluster"))
    tallies = [view.tally() for view in instant.views]
    nearest = report_table(request, NAMESPACES, scope, columns=NAMESPACES.layout.columns[:3], limit=NEAREST)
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
        "knows_pods": any(map(knows_pods, instant.views, tallies)),
        "unread_quotas": unread_in(request.viewer, instant.views, "ResourceQuota"),
        "is_this_week": time.time() - max((view.at for view in instant.views), default=0) < 86400,
        "splits": bars,
        "headline": bars[:2],
        "promises": [bar for bar in bars if bar.figures["promised"] and bar.figures["allocatable"]],
        "nearest": nearest,
        "firing": 0 if links.at else visible_alerts(request.viewer).filter(ended=None).count(),
        "urls": {name: url(name, **scope) for name in ("pods", "nodes", "capacity")},
        "parts": {name: part_url(request, name) for name in ("findings", "monthly", "cost")},
        "steps": next_steps(request.viewer),
        "expiring": tokens.expiring(tokens.tokens_of(request.viewer, cast(User, request.user))),
    }
    return render(request, "dashboard/overview.html", context)


@finance_required
@require_POST
def step_dismiss(request: ViewerRequest) -> HttpResponse:
    step = next((each for each in STEPS if each.route == request.POST.get("step")), None)
    if step is None:
        raise Http404("There is no such set-up step.")
    if not step.allows(request.viewer):
        raise PermissionDenied("This set-up step is for administrators.")
    dismiss_step(request.viewer, step)
    messages.success(request, f"“{step.title}” is no longer listed, for any user.")
    return redirect(Links(request).page("overview"))


def _monthly_cost(views: list[ClusterView], scope: Params) -> dict[str, Any]:
    answers = answers_for(CLUSTER_COST, views, Query(parse_options(INSTANT_OPTIONS, scope)))
    return {
        "cost": MonthlyCost.total([each.value.cost for each in answers]) if answers else None,
        "of_nodes": any(each.value.is_of_nodes for each in answers),
        "as_of": min((each.at for each in answers if each.lags), default=None),
        "workloads": url("workloads", **scope),
    }
