"""What followed where a workload's requests were changed as advised."""

from accounts.viewer import Viewer
from capacity.accounting.footprint import footprint
from capacity.accounting.pods import Shape
from capacity.accounting.resources import base_units
from capacity.billing.chargeback.monthly import MonthlyPrices
from capacity.billing.ownership import payers_of
from capacity.billing.reports.cost_columns import PRICE_COLUMNS, cost_cells, unpriced_notices
from capacity.history.times import to_datetime
from capacity.history.usage.write import KEPT_DAYS
from capacity.planning.rightsizing.advice import SIZED
from capacity.reporting.core import Column, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views
from capacity.reporting.layout import Layout, PageColumn
from capacity.reporting.options import INSTANT_OPTIONS, Option, WholeNumber
from capacity.savings.recommendations.applied import MOST_CHANGES, applied_advice, changes_of_requests
from capacity.savings.reports.recommendations import TABS, TEAM_OPTION, chosen_views
from capacity.savings.reports.usage import WORKLOAD_OPTION


def applied_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod"])
    rows: list[Row] = []
    for view in chosen_views(instant, query):
        prices, payer = MonthlyPrices(view), payers_of(view)
        changes = [
            each
            for each in changes_of_requests(view, query["days"])
            if query["workload"] in (None, each.key[1])
        ]
        if len(changes) > MOST_CHANGES:
            instant.notices.append(
                f"{len(changes):,} workloads of {view.cluster.name} changed their requests. Only the latest "
                f"{MOST_CHANGES} were looked at. Choose a team or a namespace to see the others."
            )
        rows += (
            {
                "cluster": view.cluster.name,
                "namespace": each.namespace,
                "workload": each.workload,
                "team": payer(each.namespace) or None,
                "applied": to_datetime(each.at),
                "before": _requests(each.before, prices.minor),
                "after": _requests(each.after, prices.minor),
                "pods_before": each.pods_before,
                "pods": each.pods,
                **cost_cells(each.advised, "advised_saving"),
                **cost_cells(each.saved, "saved"),
                **cost_cells(each.saving, "monthly_saving"),
            }
            for each in applied_advice(viewer, view, changes[:MOST_CHANGES], prices)
        )
    instant.notices.extend(unpriced_notices(rows))
    return instant.result(rows)


def _requests(shape: Shape, minor: int) -> Row:
    requests = footprint(shape, minor).requests
    return dict(base_units({name: requests[name] for name in SIZED if name in requests}))


def _pods_cell(row: Row) -> str:
    before, now = row["pods_before"], row["pods"]
    return f"{now:,}" if before == now else f"{before:,} to {now:,}"


def _money(name: str, label: str, help: str) -> Column:
    return Column(name, label, "money", help, nullable=True)


APPLIED_SAVINGS = Report(
    name="applied-savings",
    title="Applied savings",
    description="Workloads whose requests were changed as advised, and what their bill did afterwards.",
    columns=(
        CLUSTER_COLUMN,
        Column("namespace", "Namespace"),
        Column("workload", "Workload"),
        Column("team", "Team", nullable=True, shown=False),
        Column("applied", "Applied", "time", "When the first pod with the new requests started."),
        Column("before", "Before", "resources", "One pod's effective requests."),
        Column("after", "After", "resources", "Likewise."),
        Column("pods_before", "Pods before", "integer"),
        Column("pods", "Pods now", "integer"),
        _money("advised_saving", "Advised", "What the advice of that day would have saved a month."),
        _money(
            "monthly_saving", "Saves a month", "The pods of that day less today's, so added replicas count."
        ),
        _money("saved", "Saved so far", "Likewise, over the time since the change."),
        *PRICE_COLUMNS,
    ),
    options=(
        *INSTANT_OPTIONS,
        WORKLOAD_OPTION,
        TEAM_OPTION,
        Option("days", "How far back to look for changes.", WholeNumber(1, KEPT_DAYS), default=30),
    ),
    run=applied_list,
    layout=Layout(
        columns=(
            *("workload", "namespace", "cluster", "applied", "before", "after"),
            PageColumn("Pods", _pods_cell, "pods", is_number=True),
            *("advised_saving", "saved", "monthly_saving"),
        ),
        answer="monthly_saving",
        ordering="-applied",
        tabs=TABS,
        nothing="No workload's requests were changed as advised in these days.",
    ),
)
