"""The findings of all clusters: problems first, then savings from the largest down."""

from operator import itemgetter

from accounts.viewer import Viewer
from capacity.billing.reports.cost_columns import UNPRICED_COLUMN, unpriced_notices
from capacity.history.times import to_datetime
from capacity.reporting.core import Column, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views
from capacity.reporting.layout import Layout
from capacity.reporting.options import INSTANT_OPTIONS, Option
from capacity.reporting.unread import is_read
from capacity.savings.answers.read import answers_for, dated_result, lag_notices
from capacity.savings.findings.finding import SEVERITIES
from capacity.savings.findings.gather import CLUSTER_FINDINGS, Rank

_SHOW_REFUSALS = ("Deployment", "ReplicaSet", "Event")


def finding_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod", "ResourceQuota", "Node"])
    answers = answers_for(CLUSTER_FINDINGS, instant.views, query)
    severity, workload = query["severity"], query["workload"]
    found: list[tuple[Rank, Row]] = []
    for answer in answers:
        as_of = to_datetime(answer.at)
        found += [
            (rank, {**row, "as_of": as_of})
            for rank, row in answer.value.ranked
            if severity in (None, row["severity"]) and workload in (None, row["workload"])
        ]
    rows = [row for _, row in sorted(found, key=itemgetter(0))]
    lags = lag_notices("findings", answers)
    instant.notices[:] = [*lags, *instant.notices, *unpriced_notices(rows)]  # a page folds the later ones
    result = dated_result(instant.result(rows), answers)
    result.for_page = {
        "lags": lags,
        "knows_refusals": all(is_read(view, kind) for view in instant.views for kind in _SHOW_REFUSALS),
        "knows_gpus": all(each.value.has_no_idle_gpus for each in answers),
        "knows_usage": all(each.value.has_no_slack for each in answers),
    }
    return result


FINDINGS = Report(
    name="findings",
    title="Findings",
    description="What needs attention, then what could be freed, ranked by what it costs a month.",
    columns=(
        CLUSTER_COLUMN,
        Column("severity", "Severity", help="critical, warning or saving."),
        Column("kind", "Kind", shown=False),
        Column("namespace", "Namespace", nullable=True),
        Column("workload", "Workload", nullable=True, shown=False),
        Column("title", "Finding"),
        Column("detail", "Detail", shown=False),
        Column("fix", "Fix", shown=False),
        Column("frees", "Frees", "resources", "The most that the fix would free.", shown=False),
        Column(
            "monthly_saving", "Saves a month", "money", "What that costs at today's rates.", nullable=True
        ),
        Column("currency", "Currency", nullable=True, shown=False),
        Column("estimated", "Estimated", "boolean", "The saving rests on an estimated price.", shown=False),
        UNPRICED_COLUMN,
        Column("quota", "Quota", help="The quota that is filling.", nullable=True, shown=False),
        Column("resource", "Key", help="Its key.", nullable=True, shown=False),
        Column("as_of", "As of", "time", "The snapshot that the finding is about.", shown=False),
    ),
    options=(
        *INSTANT_OPTIONS,
        Option("severity", "Only findings of this severity.", choices=SEVERITIES),
        Option("workload", "Only this workload's findings, as Kind/name."),
    ),
    run=finding_list,
    layout=Layout(has_own_view=True),
)
