"""The plans that can take long. Their pages show first, and then load them from here."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from accounts.guards import ViewerRequest
from capacity.errors import UllageError
from capacity.history.database import consistent_read
from capacity.planners.reports.cluster_state import plan_context
from capacity.planners.reports.node_savings import node_savings_answer
from capacity.planners.reports.run import run_planner
from capacity.planners.views.pool_pictures import pool_picture
from capacity.planning.consolidation.plan import drain_commands
from capacity.planning.quota_proposal import quotas_yaml
from capacity.reporting.core import Query
from capacity.savings.answers.read import answers_for, lag_notices
from capacity.web.links import Links

LOADED_LATER = ("nodes", "quotas")


def plan_part(request: ViewerRequest, planner: str, given: Mapping[str, str], part: str) -> HttpResponse:
    try:
        if part == "savings" and planner == "nodes":
            return render(request, "planners/node_savings.html", _node_savings(request, given))
        view = plan_context(request.viewer, given).view
        plan = run_planner(request.viewer, planner, given)
    except UllageError as error:
        # htmx shows only a successful reply.
        return render(request, "web/refusal_part.html", {"error": error})
    context = {"plan": plan, "at": view.at, "api": f"{reverse(f'api-plan-{planner}')}?{urlencode(given)}"}
    context |= _nodes(plan) if planner == "nodes" else {"yaml": quotas_yaml(plan["quotas"])}
    return render(request, f"planners/{planner}.html", context)


def _nodes(plan: Mapping[str, Any]) -> dict[str, Any]:
    pools = sorted(
        plan["pools"],
        key=lambda pool: (-Decimal(pool["monthly_saving"] or 0), pool["after"] - pool["before"]),
    )
    return {
        "pictures": [(pool, pool_picture(pool)) for pool in pools],
        "blocked": len({each["node"] for each in plan["blockers"]}),
        "commands": drain_commands(plan["remove"]),
    }


def _node_savings(request: ViewerRequest, given: Mapping[str, str]) -> dict[str, Any]:
    with consistent_read():
        view = plan_context(request.viewer, given).view
        answers = answers_for(node_savings_answer(given), [view], Query({"at": given.get("at")}))
    today, advised = answers[0].value.today, answers[0].value.advised
    pools = [
        (now, later, (later.monthly_saving or 0) + (other.monthly_saving if other else 0))
        for now, later in zip(today.pools, advised.pools, strict=True)
        if (other := later.cheaper_type) or min(now.after, later.after) < now.before
    ]
    links = Links(request)
    return {
        "cluster": view.cluster.name,
        "notices": lag_notices("node plans", answers),
        "today": today,
        "advised": advised,
        "pools": sorted(pools, key=lambda each: -(each[1].monthly_saving or 0)),
        "has_cheaper_type": any(pool.cheaper_type for pool in advised.pools),
        "today_url": links.page("plan-nodes", **given),
        "advised_url": links.page("plan-nodes", **{**given, "recommended": "true"}),
        "earlier": answers[0].value.earlier,
    }
