"""The CPU pages: the clusters' split, a node's map, and the parts that other pages load."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import BadRequest
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from accounts.guards import ViewerRequest
from capacity.accounting.resources import from_milli
from capacity.accounting.tally import HOLDING
from capacity.history.database import consistent_read
from capacity.history.read import ClusterView
from capacity.reports.container_cpus import container_rows
from capacity.reports.core import InvalidQuery, Query, Row
from capacity.reports.cpu_findings import finding_rows, ranked
from capacity.reports.cpus import cpu_row, node_states, shared_limit
from capacity.reports.instant import Instant, instant_for
from capacity.reports.options import AT, parse_options
from capacity.web.cpus.node_map import cells_of, groups_of, holdings_of, legend_of
from capacity.web.cpus.split import split_of

FINDINGS_SHOWN = 8


@consistent_read()
def node_page(request: ViewerRequest, cluster: str, node: str) -> HttpResponse:
    instant = _instant(request, cluster)
    state = next(node_states(instant.views[0], node), None)
    if state is None:
        raise Http404
    groups = groups_of(state.answer) if state.answer else []
    context = {
        "cluster": cluster,
        "crumbs": [("CPUs", _url(request, "cpus")), (cluster, _url(request, "cpus", cluster=cluster))],
        "instant": instant,
        "state": state,
        "row": cpu_row(state),
        "groups": groups,
        "cells": cells_of(groups),
        "legend": legend_of(groups),
        "holdings": holdings_of(state.answer) if state.answer else [],
        "shared_requests": from_milli(state.whole.shared_cpu),
        "shared_limits": from_milli(shared_limit(state.whole)),
        "api_url": _url(request, "api-cpus", cluster=cluster, node=node),
        "csv_url": _url(request, "api-container-cpus", cluster=cluster, node=node, format="csv"),
    }
    findings = _findings(request, finding_rows(state.view, node), cluster=cluster, node=node)
    return render(request, "cpus/node.html", context | findings)


@consistent_read()
def of_namespace(request: ViewerRequest, cluster: str, namespace: str) -> HttpResponse:
    view = _instant(request, cluster, namespace).views[0]
    context = {"split": split_of([view]), "coverage": _coverage(view)}
    findings = _findings(request, finding_rows(view), cluster=cluster, namespace=namespace)
    return render(request, "cpus/of_namespace.html", context | findings)


@consistent_read()
def of_pod(request: ViewerRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    view = _instant(request, cluster, namespace).views[0]
    pods = list(view.pods(view.pod_spans().filter(name=name, standing__in=HOLDING), labels=False))
    rows = list(container_rows(view, pods))
    findings = _findings(request, finding_rows(view, pod=name))
    if not (findings["findings"] or any(row["is_exclusive"] or row["devices"] or row["memory"] for row in rows)):
        return HttpResponse()
    context = {"containers": rows, "map_url": reverse("cpu-map", args=[cluster, rows[0]["node"]]) + _kept(request)}
    return render(request, "cpus/of_pod.html", context | findings)


def _instant(request: ViewerRequest, cluster: str, namespace: str | None = None) -> Instant:
    """Of one cluster. What the reader may not see does not exist."""
    try:
        at = parse_options([AT], request.GET)
        instant = instant_for(request.viewer, Query({"cluster": cluster, "namespace": namespace, **at}))
    except InvalidQuery as error:
        if error.parameter == "cluster":
            raise Http404 from error
        raise BadRequest(str(error)) from error
    if not instant.views or (namespace and not instant.views[0].shows(namespace)):
        raise Http404
    return instant


def _coverage(view: ClusterView) -> str:
    nodes = view.node_tallies()
    reporting = len(nodes.keys() & set(view.object_spans("NodeCpus").values_list("name", flat=True)))
    return f"Kubelets report on {reporting} of the {len(nodes)} nodes that its pods are on." if nodes else ""


def _findings(request: ViewerRequest, rows: list[Row], **filters: str) -> dict[str, Any]:
    more = _url(request, "cpu-findings", **filters) if len(rows) > FINDINGS_SHOWN and filters else ""
    return {"findings": ranked(rows)[:FINDINGS_SHOWN], "findings_url": more, "kept": _kept(request)}


def _url(request: ViewerRequest, route: str, **parameters: str) -> str:
    return reverse(route) + _kept(request, **parameters)


def _kept(request: ViewerRequest, **parameters: str) -> str:
    """A query string that keeps the instant being looked at."""
    given = {name: value for name, value in (parameters | {"at": request.GET.get("at", "")}).items() if value}
    return f"?{urlencode(given)}" if given else ""


urlpatterns = [
    path("cpus/<str:cluster>/<str:node>/", node_page, name="cpu-map"),
    path("fragments/cpus/<str:cluster>/<str:namespace>/", of_namespace, name="cpus-of-namespace"),
    path("fragments/cpus/<str:cluster>/<str:namespace>/<str:name>/", of_pod, name="cpus-of-pod"),
]
