"""One cluster's rows of the recommendations report, in the form in which they are stored."""

from collections.abc import Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypedDict, cast

from capacity.accounting.footprint import footprint
from capacity.accounting.periods import day_of
from capacity.accounting.resources import CPU, MEMORY, Milli, Number, base_units, from_milli, to_units
from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.billing.ownership import payers_of
from capacity.billing.reports.cost_columns import cost_cells
from capacity.history.read import ClusterView
from capacity.history.times import reporting_zone
from capacity.planning.rightsizing.advice import SIZED, ContainerAdvice, resized
from capacity.planning.rightsizing.need import DAY
from capacity.pricing.terms import Budget, QuotaTag
from capacity.reporting.core import Row
from capacity.reporting.scope import viewer_of
from capacity.savings import measured
from capacity.savings.answers.answer import Answer
from capacity.savings.recommendations.pricing import savings_of
from capacity.savings.recommendations.read import DAYS, Advisor, WorkloadAdvice
from capacity.savings.recommendations.words import instruction
from capacity.savings.reports.container_usage import ratio_cell

_PAYS_FOR_QUOTA = (
    "This namespace pays for unused quota, so its bill drops only when its quota is lowered too."
)


Amounts = dict[str, Number]


class AdviceRow(TypedDict):
    """The report's columns describe these."""

    cluster: str
    namespace: str
    workload: str
    container: str
    role: str
    team: str | None
    pods: int
    action: str
    current: Amounts
    recommended: Amounts | None
    current_limits: Amounts
    recommended_limits: Amounts | None
    frees: Amounts
    monthly_saving: str | None
    currency: str
    estimated: bool
    unpriced: list[str]
    withheld: str | None
    advice: str | None
    notes: list[str]
    days_of_history: Number
    samples: int
    cpu_p95: Number | None
    cpu_peak: Number | None
    memory_peak: int | None
    oom_kills: int | None
    throttled: Number | None
    cpu_above_current: Number | None
    memory_above_current: Number | None
    cpu_above_recommended: Number | None
    memory_above_recommended: Number | None
    snooze: int | None
    patch: dict[str, Any] | None


class ClusterAdvice(NamedTuple):
    rows: list[AdviceRow]
    why_unmeasured: str


def advice_answer(setting: str, days: int = DAYS, workload: str | None = None) -> Answer[ClusterAdvice]:
    """Only the usual days of all workloads are stored, which keeps the stored answers few."""

    def advice_in(view: ClusterView, prices: MonthlyPrices) -> ClusterAdvice:
        if view.is_empty:
            return ClusterAdvice([], "")
        payer = payers_of(view)
        rows = [
            cast(AdviceRow, row)
            for advice in Advisor(viewer_of(view), view, days, setting).workloads()
            if workload in (None, advice.workload)
            for row in _rows(view, advice, prices, payer(advice.namespace))
        ]
        return ClusterAdvice(rows, measured.why_unmeasured(view) if view.is_current else "")

    return Answer(f"advice-{setting}", ClusterAdvice, advice_in, is_stored=days == DAYS and not workload)


def _rows(view: ClusterView, advice: WorkloadAdvice, prices: MonthlyPrices, team: str) -> Iterator[Row]:
    savings, nothing = savings_of(advice, prices), prices.of_nothing()
    rounded = _in_cents({name: each.cost for name, each in savings.items()})
    for each in advice.containers:
        notes = [*each.notes, *(() if each.withheld else each.kept.values())]
        notes += filter(None, [advice.not_patchable.get(each.name)])
        notes += [_PAYS_FOR_QUOTA] if each.is_changed and _pays_for_quota(view, advice, prices) else []
        notes += _held_by_init(advice, each) if each.is_changed else []
        snooze = advice.snoozes.get(each.name)
        yield {
            "cluster": view.cluster.name,
            "namespace": advice.namespace,
            "workload": advice.workload,
            "container": each.name,
            "role": each.current.role,
            "team": team or None,
            "pods": sum(replicas.pods for replicas in advice.replicas),
            "action": "snoozed" if snooze else _action(each),
            "current": _sized(each.current.requests),
            "recommended": None if each.withheld else _sized(each.recommended.requests),
            "current_limits": _sized(each.current.limits),
            "recommended_limits": None if each.withheld else _sized(each.recommended.limits),
            "frees": base_units(savings[each.name].requests) if each.is_changed else {},
            **cost_cells(nothing, "monthly_saving"),
            **rounded.get(each.name, {"monthly_saving": None} if each.withheld else {}),
            "withheld": each.withheld,
            "advice": instruction([each]) or None,
            "notes": notes,
            **_evidence(each),
            "snooze": snooze.pk if snooze else None,
            "patch": advice.patch if each.is_changed and each.name not in advice.not_patchable else None,
        }


def _held_by_init(advice: WorkloadAdvice, container: ContainerAdvice) -> list[str]:
    causes = footprint(resized(advice.shape, advice.containers)).request_causes
    holders = {causes[name] for name in SIZED if name in causes and container.change_in(name) < 0} - {
        container.name
    }
    return [
        f"Init container {name} still holds more than this, which limits the saving."
        for name in sorted(holders)
    ]


def _in_cents(costs: dict[str, MonthlyCost]) -> dict[str, Row]:
    """Rounds the running total, so that a workload's rows add up to its saving to the cent."""
    cells, parts, before = {}, [], Decimal(0)
    for name, cost in costs.items():
        parts.append(cost)
        cells[name], after = cost_cells(cost, "monthly_saving"), MonthlyCost.total(parts).amount
        if cost.amount is not None and after is not None:
            cells[name]["monthly_saving"], before = f"{after - before:f}", after
    return cells


def _pays_for_quota(view: ClusterView, advice: WorkloadAdvice, prices: MonthlyPrices) -> bool:
    today, terms = day_of(view.at, reporting_zone()), prices.terms
    rules: tuple[QuotaTag | Budget, ...] = (*terms.quota_tags, *terms.budgets)
    return any(
        each.applies(view.cluster.name, today) and fnmatchcase(advice.namespace, each.namespace)
        for each in rules
    )


def _action(advice: ContainerAdvice) -> str:
    changes = [advice.change_in(name) for name in SIZED]
    if min(changes) < 0:
        return "rebalance" if max(changes) > 0 else "lower"
    return "raise" if max(changes) > 0 else "withheld" if advice.withheld else "keep"


def _sized(amounts: Milli) -> Row:
    return dict(base_units({name: amount for name, amount in to_units(amounts).items() if name in SIZED}))


def _evidence(advice: ContainerAdvice) -> Row:
    evidence, use = advice.evidence, advice.evidence.use

    def above(resource: str, requests: Milli) -> Decimal | None:
        share = evidence.share_above(resource, to_units(requests).get(resource, 0))
        return ratio_cell(share)

    sides = {"current": advice.current.requests, "recommended": advice.recommended.requests}
    return {
        "days_of_history": round(Decimal(evidence.span) / DAY, 1),
        "samples": use.cpu.samples,
        "cpu_p95": from_milli(use.cpu.percentile(95)) if use.cpu.samples else None,
        "cpu_peak": from_milli(use.cpu.peak) if use.cpu.samples else None,
        "memory_peak": use.memory_peak if use.memory_samples else None,
        "oom_kills": use.oom_kills or (1 if evidence.was_oom_killed else use.oom_kills),
        "throttled": ratio_cell(use.throttled_share()),
        **{
            f"{resource}_above_{side}": None
            if side == "recommended" and advice.withheld
            else above(resource, requests)
            for side, requests in sides.items()
            for resource in (CPU, MEMORY)
        },
    }
