"""The Savings page. It shows at once, and loads the advice and the plans afterwards."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from accounts.guards import ViewerRequest
from capacity.planning.rightsizing.need import DAY, LEAST_SPAN, THROTTLED
from capacity.reporting.core import Row
from capacity.reporting.run import parse_query
from capacity.savings.reports.applied import APPLIED_SAVINGS
from capacity.savings.reports.recommendations import RECOMMENDATIONS, TABS, recommendation_list
from capacity.web.links import Links, url
from capacity.web.page import Params, dashboard_page, params_of, part_of, part_url, requested_views
from capacity.web.report_page import filter_context
from capacity.web.tables import report_table

MOST = 10  # workloads in a list; the table of recommendations has all
_PLACE = ("cluster", "namespace", "at")
_CHANGES = ("lower", "raise", "rebalance")
_MAY_LAG = replace(RECOMMENDATIONS, run=partial(recommendation_list, may_lag=True))


@dataclass(frozen=True)
class Item:
    """One workload's rows of the report."""

    rows: list[Row]
    links: Links
    params: Params

    @property
    def url(self) -> str:
        return self.links.workload(*self._place.values())

    @property
    def has_patch(self) -> bool:
        return any(row["patch"] for row in self.rows)

    @property
    def patch_url(self) -> str:
        return _file(self.params, "patch", **self._place) if self.has_patch else ""

    @property
    def snooze_urls(self) -> dict[str, str]:
        """By container."""
        return {
            row["container"]: url("snooze", **self._place, container=row["container"]) for row in self.rows
        }

    @property
    def _place(self) -> dict[str, str]:
        return {name: self.first[name] for name in ("cluster", "namespace", "workload")}

    @property
    def first(self) -> Row:
        return self.rows[0]

    @property
    def changes(self) -> list[Row]:
        return [row for row in self.rows if row["action"] in _CHANGES]

    @property
    def saving(self) -> Decimal | None:
        return _sum(self.changes, "monthly_saving")

    @property
    def amount(self) -> Decimal:
        return abs(self.saving or Decimal(0))

    @property
    def is_measured(self) -> bool:
        return any(row["samples"] for row in self.rows)

    @property
    def is_estimated(self) -> bool:
        return any(row["estimated"] for row in self.changes)

    @property
    def is_raise(self) -> bool:
        return any(row["action"] != "lower" for row in self.changes)

    @property
    def costs_more(self) -> bool:
        return (self.saving or 0) < 0

    @property
    def is_starved(self) -> bool:
        return any(row["oom_kills"] or (row["throttled"] or 0) >= THROTTLED for row in self.changes)


@dashboard_page
def savings(request: ViewerRequest) -> HttpResponse:
    params = params_of(request, *_PLACE, "workload", "team", "setting", "days")
    part = part_of(request)
    if part == "applied":
        return render(request, "savings/applied_part.html", _applied(request, params))
    if part:
        template = "workload_advice" if part == "workload" else "advice_part"
        return render(request, f"savings/{template}.html", _advice(request, params))
    parse_query(RECOMMENDATIONS, params)  # so that a mistake is shown for the page, and not in each part
    links, filters = Links(request), filter_context(request, RECOMMENDATIONS, params)
    views = requested_views(request, params_of(request, *_PLACE)).views
    is_whole = not {"team", "workload"} & params.keys()
    scope = params_of(request, "namespace", "team")
    context = filters | {
        "title": "Savings",
        "is_live": True,
        "filters": _filters(params),
        "tabs": [(tab.label, links.page(tab.report, **scope), tab.report == "savings") for tab in TABS],
        "advice": part_url(request, "advice"),
        "node_plans": [
            links.page("plan-nodes", cluster=view.cluster.name, part="savings", setting=params.get("setting"))
            for view in views
            if is_whole and view.namespaces is None
        ],
        "quotas": links.page("plan-quotas", namespace=params.get("namespace")),
    }
    return render(request, "savings/savings.html", context)


def _filters(params: Params) -> list[tuple[object, str]]:
    shown = ("team", "namespace", "setting", *({"workload", "days"} & params.keys()))
    return [(each, params.get(each.name, "")) for each in RECOMMENDATIONS.options if each.name in shown]


def _advice(request: ViewerRequest, params: Params) -> dict[str, Any]:
    table, links = (
        report_table(request, _MAY_LAG, params, columns=["action"], limit=1_000_000),
        Links(request),
    )
    by_workload = defaultdict(list)
    for row in table.rows:
        by_workload[row["cluster"], row["namespace"], row["workload"]].append(row)
    items = [Item(rows, links, params) for rows in by_workload.values()]
    changed = [each for each in items if each.changes]
    cuts = sorted((each for each in changed if not each.is_raise), key=lambda each: -each.amount)
    raises = sorted(
        (each for each in changed if each.is_raise), key=lambda each: (not each.is_starved, -each.amount)
    )
    patched = sorted({each.first["cluster"] for each in changed if each.has_patch})
    actions = Counter(row["action"] for row in table.rows)
    return {
        "table": table,
        "notices": table.result.notices,
        "items": items,
        "lists": [
            ("Could request less", "Largest saving first.", cuts[:MOST], len(cuts[MOST:])),
            (
                "Should request more",
                "OOM-killed and throttled containers first.",
                raises[:MOST],
                len(raises[MOST:]),
            ),
        ],
        "currency": table.rows[0]["currency"] if table.rows else "",
        "is_estimated": any(each.is_estimated for each in changed),
        "totals": _totals(changed),
        "teams": _teams(changed, links, params),
        "several_clusters": len(table.result.pins) > 1,
        "patches": [
            (name, _file(params, "patch", cluster=name), _file(params, "kubectl", cluster=name))
            for name in patched
        ],
        "others": [
            (actions[action], label, links.page("recommendations", **params, action=action))
            for action, label in (
                ("keep", "the right size"),
                ("withheld", "without advice"),
                ("snoozed", "snoozed"),
            )
            if actions[action]
        ],
        "applied": part_url(request, "applied"),
        "has_advice": bool(changed or actions["keep"]),
        "has_history": any(row["days_of_history"] * DAY >= LEAST_SPAN for row in table.rows),
    }


def _file(params: Params, format: str, **place: str) -> str:
    return url("api-recommendations", **{**params, **place}, format=format)


def _totals(items: list[Item]) -> dict[str, Decimal | None]:
    def of(chosen: Iterable[Item]) -> Decimal | None:
        return _sum([row for each in chosen for row in each.changes], "monthly_saving")

    raised = of(each for each in items if each.costs_more)
    return {
        "net": of(items),
        "cuts": of(each for each in items if not each.costs_more),
        "raises": raised and -raised,
        "patched": _sum([row for each in items for row in each.changes if row["patch"]], "monthly_saving"),
    }


def _teams(
    items: list[Item], links: Links, params: Params
) -> list[tuple[str | None, str, int, Decimal | None]]:
    by_team = defaultdict(list)
    for each in items:
        by_team[each.first["team"]].append(each)
    rows = [
        (team, links.page("savings", **{**params, "team": team}), len(own), _totals(own)["net"])
        for team, own in by_team.items()
    ]
    return sorted(rows, key=lambda row: -(row[3] or 0))


def _applied(request: ViewerRequest, params: Params) -> dict[str, Any]:
    own = {name: value for name, value in params.items() if name not in ("setting", "days")}
    columns = ("workload", "namespace", "applied", "advised_saving", "saved", "monthly_saving")
    table = report_table(request, APPLIED_SAVINGS, own, columns=columns, limit=MOST)
    return {"table": table, "total": _sum(list(table.result.rows), "monthly_saving")}


def _sum(rows: list[Row], column: str) -> Decimal | None:
    """Returns None if there are rows and none has a price."""
    amounts = [Decimal(row[column]) for row in rows if row[column] is not None]
    return sum(amounts, Decimal(0)) if amounts or not rows else None
