"""The cards that show measured use on other pages."""

from collections.abc import Mapping
from typing import Any

from accounts.guards import ViewerRequest
from capacity.accounting.resources import CPU, from_milli
from capacity.history.read import ClusterView
from capacity.history.usage.summary import MEASURED
from capacity.reports import measured
from capacity.reports.plans.pool import pooled_namespaces
from capacity.web.charts import Chart, Series
from capacity.web.links import url
from capacity.web.page import instant_of, only_view, rows_of


def usage_card(request: ViewerRequest, scope: Mapping[str, str]) -> dict[str, Any]:
    """For usage/card.html. `scope` holds `cluster` and `namespace`, and may hold `workload` and `at`."""
    place = {key: value for key, value in scope.items() if key != "workload"}
    view = only_view(instant_of(request, place))
    row = next((each for each in rows_of(request, "usage", scope) if each["samples"]), None)
    return {
        "row": row,
        "resources": MEASURED,
        "days": measured.DAYS,
        "problem": measured.why_unmeasured(view),
        "pool": None if "workload" in scope else use_against_budget(view, scope["namespace"]),
        "csv": url("api-usage", **scope, format="csv"),
        "api": url("api-usage", **scope),
        "more": url("usage", **place, group_by="workload"),
    }


def use_against_budget(view: ClusterView, namespace: str) -> dict[str, Any] | None:
    """For usage/budget.html, as `pool`. None unless the namespace is pooled."""
    if not (pooled := pooled_namespaces(view.narrowed(namespace))):
        return None
    budget, latest = from_milli(pooled[0].millicores), measured.latest_cpu(view, namespace)
    hours = measured.hourly_cpu(view, namespace)
    series = [
        Series("Peak of each hour", [None if each is None else from_milli(each) for each in hours.values()]),
        Series("Budget", [budget] * len(hours), "dashed"),
    ]
    return {
        "budget": budget,
        "latest": latest,
        "used": latest and from_milli(latest.millicores),
        "problem": measured.why_unmeasured(view),
        "chart": Chart("CPU use against the budget", list(hours), series, CPU) if len(hours) > 1 else None,
    }
