"""Gathers every finder's findings about one cluster, in the form in which they are stored."""

from decimal import Decimal
from typing import NamedTuple, TypedDict, cast

from capacity.accounting.resources import CPU, base_units
from capacity.billing.chargeback.monthly import MonthlyPrices
from capacity.billing.reports.cost_columns import cost_cells
from capacity.history.read import ClusterView
from capacity.inventory.gpus import node_gpus
from capacity.reporting.core import Row
from capacity.reporting.scope import viewer_of
from capacity.savings import measured
from capacity.savings.answers.answer import Answer
from capacity.savings.findings import gpus, pinning, problems, slack, unused
from capacity.savings.findings.advised import with_advice
from capacity.savings.findings.finding import SEVERITIES, Finder, Finding

FINDERS: list[Finder] = [
    pinning.pinning,
    problems.refused_pods,
    problems.unscheduled_pods,
    problems.quotas,
    problems.unready_nodes,
    unused.init_surplus,
    unused.sandboxes,
    gpus.unused_gpus,
    slack.slack,
]

Rank = tuple[int, int, int, float]  # problems first, then savings from the largest down


class FindingRow(TypedDict):
    cluster: str
    severity: str
    kind: str
    namespace: str | None
    workload: str | None
    title: str
    detail: str
    fix: str
    frees: dict[str, int | Decimal]
    monthly_saving: str | None
    currency: str | None
    estimated: bool
    unpriced: list[str]
    quota: str | None
    resource: str | None


class ClusterFindings(NamedTuple):
    ranked: list[tuple[Rank, FindingRow]]
    # An all-clear names only what could be checked. These are false if there is a saving.
    has_no_idle_gpus: bool
    has_no_slack: bool


def findings_in(view: ClusterView, prices: MonthlyPrices) -> ClusterFindings:
    found = [] if view.is_empty else [each for finder in FINDERS for each in finder(view, prices)]
    found = list(with_advice(viewer_of(view), view, prices, found))
    is_clear = all(each.severity != "saving" for each in found)
    return ClusterFindings(
        [(_rank(each), _row(view.cluster.name, each)) for each in found],
        has_no_idle_gpus=is_clear and _knows_gpus(view),
        has_no_slack=is_clear and (not _may_have_pods(view) or _is_measured(view)),
    )


CLUSTER_FINDINGS = Answer("findings", ClusterFindings, findings_in)


def _rank(finding: Finding) -> Rank:
    saving = finding.saving.fine if finding.saving else 0
    return SEVERITIES.index(finding.severity), -saving, -finding.frees.get(CPU, 0), -finding.urgency


def _row(cluster: str, finding: Finding) -> FindingRow:
    no_saving: Row = {"monthly_saving": None, "currency": None, "estimated": False, "unpriced": []}
    row = {
        "cluster": cluster,
        "severity": finding.severity,
        "kind": finding.kind,
        "namespace": finding.namespace or None,
        "workload": finding.workload or None,
        "title": finding.title,
        "detail": finding.detail,
        "fix": finding.fix,
        "frees": base_units(finding.frees),
        **(cost_cells(finding.saving, "monthly_saving") if finding.saving else no_saving),
        "quota": finding.quota or None,
        "resource": finding.resource or None,
    }
    return cast(FindingRow, row)


def _knows_gpus(view: ClusterView) -> bool:
    is_whole = view.namespaces is None and view.knows("Node")
    return is_whole and all(each.idle is not None for each in node_gpus(view))


def _may_have_pods(view: ClusterView) -> bool:
    return not view.knows_some("Pod") or view.tally().pods > 0


def _is_measured(view: ClusterView) -> bool:
    return any(each.samples >= slack.LEAST_SAMPLES for each in measured.namespace_summaries(view).values())
