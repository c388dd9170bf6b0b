"""The side navigation. An entry shows only if its route exists and the viewer's role may use it."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import NoReverseMatch, reverse

from accounts.viewer import Viewer

_ADMIN = attrgetter("is_admin")
_SEES_EVERYTHING = attrgetter("sees_everything")
_CLUSTER = ("cluster",)
_INSTANT = ("cluster", "at")


class Entry(NamedTuple):
    label: str
    route: str
    icon: str
    keeps: tuple[str, ...] = ()  # query parameters that follow the reader to this page
    allows: Callable[[Viewer], bool] = attrgetter("can_read")


class Link(NamedTuple):
    label: str
    url: str
    icon: str
    is_current: bool


GROUPS = {
    "": (
        Entry("Overview", "overview", "layout-dashboard", _INSTANT),
        Entry("Findings", "findings", "list-check", _INSTANT),
        Entry("What changed", "changes", "arrows-diff", _CLUSTER),
        Entry("Alerts", "alerts", "bell"),
    ),
    "Capacity": (
        Entry("Namespaces", "namespaces", "folders", _INSTANT),
        Entry("Quotas", "quotas", "gauge", _INSTANT),
        Entry("Workloads", "workloads", "stack-2", _INSTANT),
        Entry("Pods", "pods", "box", _INSTANT),
        Entry("Nodes", "nodes", "server", _INSTANT),
        Entry("Overhead", "overhead", "layers-subtract", _INSTANT),
        Entry("CPUs", "cpus", "cpu", _INSTANT),
        Entry("Actual use", "usage", "chart-bar", _CLUSTER),
    ),
    "Cost": (
        Entry("Chargeback", "chargeback", "coin", _CLUSTER),
        Entry("Statements", "statements", "file-invoice"),
        Entry("Rates", "rates", "tag", allows=_SEES_EVERYTHING),
        Entry("Owners", "owners", "users-group", allows=_SEES_EVERYTHING),
        Entry("Invoices", "invoices", "receipt-2", allows=_SEES_EVERYTHING),
    ),
    "Plan": (Entry("Planners", "plans", "calculator", _CLUSTER),),
    "Manage": (
        Entry("Clusters", "clusters", "topology-star-3"),
        Entry("Status", "status", "circle-check"),
        Entry("Users", "users", "users", allows=_ADMIN),
        Entry("Teams", "teams", "users-group", allows=_ADMIN),
        Entry("Tokens", "tokens", "key"),
        Entry("Audit log", "audit", "history", allows=_ADMIN),
        Entry("API", "api-docs", "api"),
    ),
}
# Pages that are reached by a tab on another entry's page.
_TABS_OF = {
    "forecasts": "quotas",
    "capacity": "quotas",
    "daemonsets": "overhead",
    "cpu-findings": "cpus",
    "container-cpus": "cpus",
}


def navigation(request: HttpRequest, viewer: Viewer) -> dict[str, list[Link]]:
    paths = {
        entry: path
        for entries in GROUPS.values()
        for entry in entries
        if entry.allows(viewer) and (path := _path(entry.route))
    }
    # A page belongs to the entry with the longest path above it. The overview has nothing below it.
    above = (
        path
        for entry, path in paths.items()
        if request.path == path or (entry.route != "overview" and request.path.startswith(path))
    )
    match = request.resolver_match
    current = max(above, key=len, default="") or _path(
        _TABS_OF.get(match.url_name or "" if match else "", "")
    )
    groups = {
        title: [
            Link(entry.label, paths[entry] + _kept(request, entry), entry.icon, paths[entry] == current)
            for entry in entries
            if entry in paths
        ]
        for title, entries in GROUPS.items()
    }
    return {title: links for title, links in groups.items() if links}


def _path(route: str) -> str:
    try:
        return reverse(route)
    except NoReverseMatch:
        return ""


def _kept(request: HttpRequest, entry: Entry) -> str:
    query = urlencode({name: request.GET[name] for name in entry.keeps if request.GET.get(name)})
    return f"?{query}" if query else ""
