"""The decorator and helpers that dashboard views share."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.guards import ViewerRequest
from capacity.errors import UllageError
from capacity.history.database import consistent_read
from capacity.history.read import ClusterView
from capacity.reporting.core import Query, Report, Row
from capacity.reporting.instant import ClusterViews, cluster_views
from capacity.reporting.options import INSTANT_OPTIONS, parse_options
from capacity.reporting.run import parse_query, run_report
from capacity.reporting.scope import has_snapshot, visible_clusters
from capacity.web.links import with_query

View = Callable[..., HttpResponse]
Params = Mapping[str, str]


class ObjectNotFound(UllageError):
    """The object in the URL does not exist at that time, or the viewer may not see it."""

    def __init__(self, message: str, at: str = "") -> None:
        super().__init__(message)
        self.at = at  # when it did exist


def dashboard_page(view: View) -> View:
    """Runs a view in a consistent read, and shows a page for a bad query or an empty installation."""

    @require_safe
    @wraps(view)
    def page(request: ViewerRequest, **names: Any) -> HttpResponse:
        with consistent_read():
            if not has_snapshot(request.viewer):
                clusters = visible_clusters(request.viewer)
                return render(request, "web/connect.html", {"clusters": clusters, "is_live": True})
            try:
                return view(request, **names)
            except UllageError as error:
                return _refusal(request, error)

    return page


def _refusal(request: HttpRequest, error: UllageError) -> HttpResponse:
    is_missing = isinstance(error, ObjectNotFound)
    context = {
        "error": error,
        "is_missing": is_missing,
        "title": "Not found" if is_missing else "Cannot show that",
    }
    if part_of(request):  # htmx shows only a successful reply
        return render(request, "web/refusal_part.html", context)
    return render(request, "web/refusal.html", context, status=404 if is_missing else 400)


def params_of(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: request.GET[name] for name in names if request.GET.get(name)}


def part_of(request: HttpRequest) -> str:
    """Returns the name of the lazily loaded fragment that is requested, or "" for the whole page."""
    return request.GET.get("part", "")


def part_url(request: HttpRequest, part: str) -> str:
    return with_query(request.get_full_path().partition("?")[0], request.GET.dict() | {"part": part})


def requested_views(request: ViewerRequest, params: Params) -> ClusterViews:
    return cluster_views(request.viewer, Query(parse_options(INSTANT_OPTIONS, params)))


def only_view(instant: ClusterViews) -> ClusterView:
    if not instant.views:
        raise ObjectNotFound(" ".join(instant.notices))
    return instant.views[0]


def rows_of(request: ViewerRequest, report: Report, params: Params) -> list[Row]:
    return list(run_report(report, request.viewer, parse_query(report, params)).rows)
