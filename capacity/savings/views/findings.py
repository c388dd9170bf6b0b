"""The findings page, which lists what needs attention and what could be saved."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from accounts.guards import ViewerRequest
from capacity.inventory.columns import charges_page
from capacity.reporting.core import Row
from capacity.savings.reports.findings import FINDINGS
from capacity.web.links import Links
from capacity.web.page import Params, dashboard_page, params_of, part_of
from capacity.web.report_page import filter_context
from capacity.web.tables import report_table

MOST = 200  # on a page; the CSV has all


@dashboard_page
def findings(request: ViewerRequest) -> HttpResponse:
    params = params_of(request, "cluster", "namespace", "at", "workload", "severity", "search", "ordering")
    if part_of(request):  # the few that a namespace's or a workload's page loads
        return render(request, "savings/local_findings.html", finding_lists(request, params, limit=5))
    context = finding_lists(request, params, limit=MOST) | filter_context(request, FINDINGS, params)
    return render(request, "savings/findings.html", context | {"title": "Findings", "is_live": True})


def finding_lists(request: ViewerRequest, params: Params, limit: int) -> dict[str, Any]:
    table = report_table(request, FINDINGS, params, columns=["title"], limit=1_000_000)
    links = Links(request)
    problems = [row for row in table.rows if row["severity"] != "saving"]
    savings = [row for row in table.rows if row["severity"] == "saving"]
    return {
        "table": table,
        "unread_pods": [each for each in table.result.unread if each.kind == "Pod"],
        **table.result.for_page,
        "notices": table.result.notices,
        "several_clusters": len(table.result.pins) > 1,
        "problems": [(row, _subject(row, links)) for row in problems[:limit]],
        "savings": [(row, _subject(row, links)) for row in savings[:limit]],
        "more_problems": len(problems[limit:]),
        "more_savings": len(savings[limit:]),
    }


def _subject(row: Row, links: Links) -> str:
    """Returns the URL of the page that shows a finding's cause."""
    cluster = row["cluster"]
    if row["workload"]:
        return links.workload(cluster, row["namespace"], row["workload"])
    if row["resource"] and not row["namespace"]:
        target = charges_page(row)
        return links.page(target.route, **target.params)
    if row["resource"]:
        return links.page("namespace", cluster, row["namespace"], key=f"{row['quota']}:{row['resource']}")
    if row["namespace"]:
        return links.namespace(cluster, row["namespace"])
    if row["kind"].startswith("quota-"):
        return links.page("quotas", cluster=cluster)
    if row["kind"].endswith("-gpus"):
        return links.page("gpus", cluster=cluster, ordering=f"-{row['kind'].removesuffix('-gpus')}")
    if resource := next(iter(row["frees"]), None):
        return links.page("nodes", cluster=cluster, heat=resource, ordering=f"-idle.{resource}")
    return links.page("nodes", cluster=cluster, ordering="ready")
