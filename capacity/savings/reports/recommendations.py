"""The requests that each container should have, the evidence, and what the change would save."""

from decimal import Decimal
from typing import cast

from django.utils.html import format_html

from accounts.viewer import Viewer
from capacity.billing.ownership import payers_of
from capacity.billing.reports.cost_columns import PRICE_COLUMNS, unpriced_notices
from capacity.history.read import ClusterView
from capacity.history.usage.write import KEPT_DAYS
from capacity.inventory.search import namespace_names
from capacity.planning.rightsizing.need import SETTINGS
from capacity.reporting.core import Column, ColumnType, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, ClusterViews, cluster_views
from capacity.reporting.layout import Layout, PageColumn, Tab
from capacity.reporting.options import INSTANT_OPTIONS, InvalidQuery, Option, WholeNumber
from capacity.savings.answers.read import answers_for, dated_result, lag_notices
from capacity.savings.recommendations.patches import FORMATS
from capacity.savings.recommendations.read import AUTOSCALER, DAYS
from capacity.savings.recommendations.rows import advice_answer
from capacity.savings.reports.usage import WORKLOAD_OPTION
from capacity.web.templatetags.components import badge

TEAM_OPTION = Option("team", "Only the namespaces that this team pays for.")
SETTING_OPTION = Option("setting", "How much margin to leave.", choices=tuple(SETTINGS), default="default")
TABS = (Tab("Ranked", "savings"), Tab("By container", "recommendations"), Tab("Applied", "applied-savings"))


def recommendation_list(viewer: Viewer, query: Query, *, may_lag: bool = False) -> Result:
    """By default the advice is about the last snapshot, since a patch cannot say that it is older."""
    instant = cluster_views(viewer, query, needs=["Pod", AUTOSCALER])
    wanted = advice_answer(query["setting"], query["days"], query["workload"])
    answers = answers_for(wanted, chosen_views(instant, query), query, may_lag=may_lag)
    rows = [cast(Row, row) for each in answers for row in each.value.rows]
    instant.notices[:0] = lag_notices("recommendations", answers)
    instant.notices.extend(f"{view.cluster.name}: {why}" for view, (_, why), _ in answers if why)
    if query["workload"] and instant.views and not rows:
        instant.notices.append(
            f"No workload named {query['workload'][:200]!r} has pods here. Write it as Kind/name, "
            "such as Deployment/web."
        )
    rows.sort(key=lambda row: (row["cluster"], row["namespace"], row["workload"]))
    rows.sort(key=lambda row: (row["monthly_saving"] is None, -Decimal(row["monthly_saving"] or 0)))
    instant.notices.extend(unpriced_notices(rows))
    return dated_result(
        instant.result([row for row in rows if query["action"] in (None, row["action"])]), answers
    )


def chosen_views(instant: ClusterViews, query: Query) -> list[ClusterView]:
    """Narrows each view to the options `team` and `workload`."""
    team, found, has_namespaces = query["team"], [], False
    for view in instant.views:
        if team:
            payer = payers_of(view)
            view = view.within(
                name for name in namespace_names(view) if payer(name).casefold() == team.casefold()
            )
            has_namespaces = has_namespaces or bool(view.namespaces)
        if workload := query["workload"]:
            kind, _, name = workload.partition("/")
            pods, objects = (
                view.pod_spans().filter(workload=workload),
                view.object_spans(kind).filter(name=name),
            )
            view = view.within(
                each for spans in (pods, objects) for each in spans.values_list("namespace", flat=True)
            )
        found.append(view)
    if team and instant.views and not has_namespaces:
        raise InvalidQuery("team", f"no namespace here belongs to a team named {team[:80]!r}.")
    return found


def _action_cell(row: Row) -> str:
    tone = {"lower": "success", "raise": "warning", "rebalance": "info"}.get(row["action"], "neutral")
    reason = format_html('<div class="reason muted">{}</div>', row["withheld"]) if row["withheld"] else ""
    return format_html("{}{}", badge(row["action"], tone), reason)


def _optional(name: str, label: str, type_: ColumnType, help: str, *, shown: bool = False) -> Column:
    return Column(name, label, type_, help, nullable=True, shown=shown)


ACTIONS = ("lower", "raise", "rebalance", "keep", "withheld", "snoozed")
RECOMMENDATIONS = Report(
    name="recommendations",
    title="Recommendations",
    description="The requests that each container should have, judging by its use, and what that would save.",
    columns=(
        CLUSTER_COLUMN,
        Column("namespace", "Namespace"),
        Column("workload", "Workload"),
        Column("container", "Container"),
        Column("role", "Role", help="app, sidecar or init.", shown=False),
        _optional("team", "Team", "text", "Who pays for the namespace."),
        Column("pods", "Pods", "integer", shown=False),
        Column(
            "action",
            "Action",
            help=f"One of {', '.join(ACTIONS)}. To rebalance is to lower one and raise one.",
        ),
        Column("current", "Current", "resources", "The container's CPU and memory requests."),
        _optional("recommended", "Recommended", "resources", "Null if the advice is withheld.", shown=True),
        Column("current_limits", "Current limits", "resources", shown=False),
        _optional(
            "recommended_limits", "Recommended limits", "resources", "They change only where they must."
        ),
        Column(
            "frees", "Frees", "resources", "The fall in the effective requests of all its pods.", shown=False
        ),
        _optional("monthly_saving", "Saves a month", "money", "Negative for a raise.", shown=True),
        *PRICE_COLUMNS,
        _optional("withheld", "Withheld", "text", "Why there is no advice.", shown=True),
        _optional("advice", "Advice", "text", "The change, as a sentence."),
        Column("notes", "Notes", "list", "What shaped the advice, and why it has no patch.", shown=False),
        Column(
            "days_of_history", "Days of history", "number", "From the first sample to the last.", shown=False
        ),
        Column("samples", "Samples", "integer", "One for each pod in each five minutes.", shown=False),
        _optional("cpu_p95", "CPU p95", "cpu", "The 95th percentile of the samples."),
        _optional("cpu_peak", "CPU peak", "cpu", "The highest sample."),
        _optional("memory_peak", "Memory peak", "bytes", "The highest working set that was seen."),
        _optional("oom_kills", "OOM kills", "integer", "At least this many. Null if unknown."),
        _optional("throttled", "Throttled", "ratio", "The share of CFS periods, under a CPU limit."),
        _optional("cpu_above_current", "CPU above current", "ratio", "The share of samples above it."),
        _optional("memory_above_current", "Memory above current", "ratio", "The share of hours above it."),
        _optional(
            "cpu_above_recommended", "CPU above recommended", "ratio", "The share of samples above it."
        ),
        _optional(
            "memory_above_recommended", "Memory above recommended", "ratio", "The share of hours above it."
        ),
        _optional("snooze", "Snooze", "integer", "Its id at /api/v1/snoozes/."),
        _optional("patch", "Patch", "object", "The whole workload's strategic merge patch."),
    ),
    options=(
        *INSTANT_OPTIONS,
        WORKLOAD_OPTION,
        TEAM_OPTION,
        SETTING_OPTION,
        Option("action", "Only rows with this action.", choices=ACTIONS),
        Option(
            "days",
            "How many days of samples, the last one included.",
            WholeNumber(1, KEPT_DAYS),
            default=DAYS,
        ),
    ),
    run=recommendation_list,
    formats=FORMATS,
    layout=Layout(
        columns=(
            *("workload", "container", "namespace", "cluster"),
            PageColumn("Action", _action_cell, "action"),
            *("current", "recommended", "monthly_saving"),
        ),
        answer="monthly_saving",
        tabs=TABS,
    ),
)
