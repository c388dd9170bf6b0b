"""Parses the chargeback page's query string, and builds the links on that page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse

from accounts.viewer import Viewer
from capacity.accounting.objects import ANNOTATION_PREFIX
from capacity.accounting.periods import day_of, next_month
from capacity.billing.chargeback.query import LABEL_PREFIX, CostQuery, is_label
from capacity.billing.chargeback.rows import key_column
from capacity.billing.labels import plain_names
from capacity.billing.models import Statement
from capacity.billing.months import bounds, month_id, parse_month, this_month
from capacity.billing.reports.chargeback import OPTIONS as REPORT_OPTIONS
from capacity.billing.reports.chargeback import cost_query, filter_params
from capacity.billing.reports.cost_sources import as_billed
from capacity.billing.reports.period_summary import month_of
from capacity.billing.statements.keys import DETAIL_KEYS, LINE_KEYS, is_cluster_line
from capacity.history.times import format_time, parse_time, reporting_zone
from capacity.pricing.lines import CLUSTER_LINES, Line
from capacity.reporting.core import Query
from capacity.reporting.options import PAGE, InvalidQuery, Option, parse_boolean, parse_options
from capacity.reporting.scope import visible_clusters

KEY_NAMES = {
    "namespace": "Namespace",
    "team": "Team",
    "cost-center": "Cost centre",
    "cluster": "Cluster",
    "workload": "Workload",
    "pod": "Pod",
    "node": "Node",
    "uid": "Pod UID",
    "container": "Container",
}
_LONGEST = 400 * 86400
_DRILL = ("namespace", "workload", "pod")
_FILTERS = ("cluster", "team", "cost-center", "node", *_DRILL)


_OPTIONS = (
    *(option for option in REPORT_OPTIONS if option.name not in ("step", "search", "ordering")),
    Option("month", "Instead of from and to.", parse_month),
    Option("at", "Show the month of this instant, unless a period is given.", parse_time),
    Option("label", "Group by this label of pods or namespaces, or by annotation:KEY."),
    Option("line", "Explain one of the clusters' own lines.", choices=CLUSTER_LINES),
    Option("live", "Work a closed month out again at today's rates.", parse_boolean),
    PAGE,
)


def key_name(key: str) -> str:
    kind, _, name = key.partition(":")
    return KEY_NAMES.get(key) or f"{kind.capitalize()} {name}"


class Link(NamedTuple):
    label: str
    url: str
    is_current: bool = False


def months_for(viewer: Viewer) -> tuple[list[date], date]:
    """Returns the months to pick from, newest first, and the latest that has a snapshot."""
    seen = [
        at
        for each in visible_clusters(viewer)
        if each.first_snapshot and each.last_snapshot
        # The last snapshot ends the time that is billed, so one at midnight belongs to the day before.
        for at in (each.first_snapshot, max(each.first_snapshot, each.last_snapshot - 1))
    ]
    known = [day_of(at, reporting_zone()).replace(day=1) for at in seen] or [this_month()]
    months = [min(known + [parse_month(name) for name in Statement.objects.values_list("pk", flat=True)])]
    while months[-1] < max(this_month(), *known):
        months.append(next_month(months[-1]))
    return months[::-1], max(known)


@dataclass(frozen=True)
class ChargebackParams:
    query: CostQuery
    params: dict[str, str]  # those that the page's links carry on
    line: str
    live: bool
    page: int

    @classmethod
    def parse(cls, given: QueryDict, default_month: date) -> "ChargebackParams":
        values = parse_options(_OPTIONS, given)
        params = {name: text for name in given if (text := str(given[name])) and name != "page"}
        if values["from"] is None and values["to"] is None:
            if values["at"] is not None:
                default_month = min(default_month, day_of(values["at"], reporting_zone()).replace(day=1))
            month = values["month"] or default_month
            values["from"], values["to"] = bounds(month)
            params["month"] = month_id(month)
        elif values["month"]:
            raise InvalidQuery("month", "give a month, or from and to, but not both.")
        if label := params.pop("label", "").strip():
            key = label if label.startswith(ANNOTATION_PREFIX) else LABEL_PREFIX + label
            values["group_by"], params["group_by"] = (key,), key
        query = cost_query(Query(values))
        if query.end - query.start > _LONGEST:
            raise InvalidQuery("to", "this page shows up to 400 days. Use the API for a longer period.")
        if "idle" not in params:
            query = as_billed(query)
        is_deep = bool(values["line"] or query.where.keys() & set(_DRILL) or values["with_label"])
        return cls(
            replace(query, detail=is_deep, daily=True),
            params,
            values["line"] or "",
            bool(values["live"]),
            values["page"],
        )

    @property
    def month(self) -> date | None:
        return month_of(self.query)

    def url(self, **changes: object) -> str:
        return _url(reverse("chargeback"), self.params | changes)

    def period_url(self, month: date | None = None, day: date | None = None) -> str:
        period = {"from": day, "to": day and date.fromordinal(day.toordinal() + 1)}
        idle = self.query.idle if day else self.params.get("idle")
        return self.url(month=month and month_id(month), live=None, idle=idle, **period)

    def drill_url(self, line: Line) -> str:
        """Returns the link to a line's breakdown, if it has one."""
        if is_cluster_line(line):
            return "" if self.line else self.url(line=line.group, **line.keys)
        deeper = [key for key in _DRILL if key not in self.query.where and key not in line.keys]
        where = self.query.where | line.keys
        if len(where.keys() - set(_FILTERS)) > any(map(is_label, where)) or "pod" in self.query.where:
            return ""  # a report takes one label as a filter, and no container
        group_by = deeper[0] if deeper and "pod" not in line.keys else "uid,node"
        return self.url(group_by=group_by, **filter_params(line.keys))

    @property
    def label_key(self) -> str:
        """Returns the key of the label or annotation that the page is filtered by, if there is one."""
        return next(filter(is_label, self.query.where), "")

    def _steps(self) -> list[str]:
        """Returns the filters from the outermost inwards, without the cluster, which has its own picker."""
        keys = ("team", "cost-center", "node", self.label_key, *_DRILL)
        return [key for key in keys if key in self.query.where]

    def crumbs(self) -> list[tuple[str, str]]:
        steps, where, crumbs = self._steps(), self.query.where, []
        for index, key in enumerate(steps):
            dropped = dict.fromkeys(filter_params({each: where[each] for each in steps[index:]}))
            label = plain_names(where[steps[index - 1]]) if index else "Chargeback"
            crumbs.append((label, self.url(group_by=key, line=None, **dropped)))
        return crumbs or ([("Chargeback", self.url(line=None))] if self.line else [])

    def subject(self) -> tuple[str, str]:
        """Returns the name and the value of the innermost filter."""
        steps = self._steps()
        return (key_name(steps[-1]), self.query.where[steps[-1]]) if steps else ("", self.line)

    def groupings(self) -> list[Link]:
        keys = (key for key in KEY_NAMES if key in _FILTERS and key not in self.query.where)
        return [Link(KEY_NAMES[key], self.url(group_by=key), self.query.group_by == (key,)) for key in keys]

    def api_url(self, statement: str = "", **more: str) -> str:
        """Links to the page's lines in the report or, for a closed month, in the statement."""
        query = self.query
        params = {"group_by": ",".join(query.group_by), **filter_params(query.where)}
        if statement and {*query.group_by} <= set(DETAIL_KEYS):
            return _url(reverse("api-statement-lines", args=[statement]), params)
        period = {"from": format_time(query.start), "to": format_time(query.end), "idle": query.idle}
        return _url(reverse("api-chargeback"), period | params | more)

    def downloads(self, statement: str = "") -> list[Link]:
        """Links to files that hold the page's lines and no others."""
        if statement:
            where = self.query.where | ({"line": self.line} if self.line else {})
            return statement_downloads(statement, where, self.query.group_by)
        if self.line:  # the report selects a cluster's own line only by a search, which only CSV takes
            plain = {label: options for label, options in _DOWNLOADS.items() if options["format"] == "csv"}
            return [
                Link(label, self.api_url(search=self.line, **options)) for label, options in plain.items()
            ]
        by_pod = ",".join(dict.fromkeys((*self.query.group_by, "namespace", "workload", "pod")))
        return [
            Link(
                label,
                self.api_url(
                    **(options | {"group_by": by_pod} if options["format"] == "charges" else options)
                ),
            )
            for label, options in _DOWNLOADS.items()
        ]


_DOWNLOADS = {
    "CSV": {"format": "csv"},
    "CSV with semicolons and decimal commas": {"format": "csv", "dialect": "semicolon"},
    "Excel workbook": {"format": "xlsx"},
    "Quantity × price for every pod (CSV)": {"format": "charges"},
    "FOCUS 1.2": {"format": "focus"},
}


def statement_downloads(
    statement: str, where: Mapping[str, str], group_by: tuple[str, ...] = ()
) -> list[Link]:
    path = reverse("api-statement-download", args=[statement])
    filters = {key_column(key): value for key, value in where.items()}
    grouping = {"group_by": ",".join(group_by)}
    links = [
        Link(
            label, _url(path, options | filters | (grouping if options["format"] in ("csv", "xlsx") else {}))
        )
        for label, options in _DOWNLOADS.items()
    ]
    if where.keys() <= {*LINE_KEYS, "line"}:
        links.append(Link("PDF", _url(path, {"format": "pdf"} | filters)))
    return links


def _url(path: str, params: Mapping[str, object]) -> str:
    return f"{path}?{urlencode({name: value for name, value in params.items() if value})}"
