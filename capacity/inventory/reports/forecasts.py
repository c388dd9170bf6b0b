"""When each quota key will be full at its present trend."""

from collections.abc import Sequence
from itertools import takewhile

from accounts.viewer import Viewer
from capacity.accounting.resources import from_milli
from capacity.history.read import ClusterView
from capacity.history.times import to_datetime
from capacity.inventory.columns import QUOTA_TABS, charges_page
from capacity.inventory.reports.quotas import QuotaKey, quota_keys
from capacity.inventory.time_series import DAY, instants_of, quota_series
from capacity.planning.forecast import WINDOW_DAYS, Forecast, forecast
from capacity.reporting.core import Column, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views
from capacity.reporting.layout import Layout
from capacity.reporting.options import INSTANT_OPTIONS
from capacity.reporting.scope import reach_of


def visible_quota_keys(view: ClusterView) -> list[QuotaKey]:
    """Returns the view's quota keys. A shared quota is counted if the viewer may see all its namespaces."""
    return quota_keys(view, reach_of(view))


def forecasts_of(view: ClusterView, entries: Sequence[QuotaKey]) -> list[Forecast]:
    """Returns a forecast for each quota key, from its latest unbroken run of known days."""
    result = []
    for entry, series in zip(
        entries, quota_series(view, entries, instants_of(view, WINDOW_DAYS, DAY)), strict=True
    ):
        known = [value or 0 for value in takewhile(lambda value: value is not None, reversed(series.used))]
        result.append(forecast(known[::-1], entry.hard))
    return result


def runs_out(view: ClusterView, outlook: Forecast) -> int | None:
    return None if outlook.days_left is None else view.at + round(outlook.days_left * DAY)


def forecast_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["ResourceQuota"])
    rows = []
    for view in instant.views:
        entries = [entry for entry in visible_quota_keys(view) if entry.fill is not None]
        rows += [_row(view, *pair) for pair in zip(entries, forecasts_of(view, entries), strict=True)]
    return instant.result(rows)


def _row(view: ClusterView, entry: QuotaKey, outlook: Forecast) -> Row:
    growth, full_at = outlook.growth_per_day, runs_out(view, outlook)
    return {
        "cluster": view.cluster.name,
        "namespace": entry.quota.namespace or None,
        "quota": entry.quota.name,
        "resource": entry.key,
        "hard": from_milli(entry.hard),
        "used": from_milli(entry.best_used or 0),
        "fill": entry.fill,
        "outlook": outlook.outlook,
        "growth_per_day": None if growth is None else from_milli(round(growth)),
        "runs_out": None if full_at is None else to_datetime(full_at),
        "days_of_history": outlook.days_of_history,
    }


FORECASTS = Report(
    name="forecasts",
    title="Forecasts",
    description="When each quota key will be full. A date is given only where steady growth supports one.",
    columns=(
        CLUSTER_COLUMN,
        Column("namespace", "Namespace", help="Null for a ClusterResourceQuota.", nullable=True),
        Column("quota", "Quota"),
        Column("resource", "Resource"),
        Column("hard", "Hard", "quantity"),
        Column("used", "Used", "quantity"),
        Column("fill", "Fill", "ratio"),
        Column("outlook", "Outlook", help="full, running-out, distant, steady, irregular or too-early."),
        Column("growth_per_day", "Growth a day", "quantity", "Of the fitted line.", nullable=True),
        Column("runs_out", "Runs out", "time", "An estimate.", nullable=True),
        Column("days_of_history", "Days of history", "integer", shown=False),
    ),
    options=INSTANT_OPTIONS,
    run=forecast_list,
    layout=Layout(
        columns=(
            "namespace",
            "resource",
            "quota",
            "cluster",
            "fill",
            "outlook",
            "growth_per_day",
            "runs_out",
        ),
        answer="runs_out",
        opens={"resource": charges_page},
        ordering="runs_out,-fill",
        tabs=QUOTA_TABS,
        badges={"outlook": {"full": "danger", "running-out": "warning"}},
    ),
)
