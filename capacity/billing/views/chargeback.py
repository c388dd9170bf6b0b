"""The chargeback page: a month's costs, from the whole bill down to quantity times price for one pod."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from accounts.guards import ViewerRequest
from capacity.billing.labels import COMPONENTS, estimated_from, for_page
from capacity.billing.models import Statement
from capacity.billing.months import month_id, this_month
from capacity.billing.reports.cost_sources import CostSource, source_for
from capacity.billing.reports.period_summary import (
    CostTrend,
    PeriodTotals,
    cost_trend,
    observed_share,
    period_totals,
)
from capacity.billing.reports.pod_hours import lists_pods
from capacity.billing.views import chargeback_table
from capacity.billing.views.chargeback_params import ChargebackParams, Link, key_name, months_for
from capacity.errors import UllageError
from capacity.history.database import consistent_read
from capacity.reporting import formatting

PAGE_SIZE = 100
_COMPARABLE = Decimal("0.99")
_LEVEL = Decimal("0.0005")  # a smaller change than this share is rounding


def chargeback_page(request: ViewerRequest) -> HttpResponse:
    try:
        with consistent_read():
            context = _context(request)
    except UllageError as error:
        context = {"title": "Chargeback", "error": for_page(str(error))}
        return render(request, "billing/refused.html", context, status=400)
    return render(request, "billing/chargeback.html", context)


def _context(request: ViewerRequest) -> dict[str, Any]:
    viewer = request.viewer
    months, latest = months_for(viewer)
    question = ChargebackParams.parse(request.GET, latest)
    query, month = question.query, question.month
    source = source_for(viewer, query, live=question.live)
    sums = period_totals(source, (question.page - 1) * PAGE_SIZE, PAGE_SIZE, only=question.line)
    movement = cost_trend(viewer, source, only=question.line)
    closed = set(Statement.objects.values_list("pk", flat=True))
    name = month_id(month) if month else ""
    frozen = name if source.statement else ""
    kind, subject = question.subject()
    rows = chargeback_table.rows_of(question, sums, movement)
    return {
        "question": question,
        "query": query,
        "month": month,
        "month_id": name,
        "months": [(each, question.period_url(each), month_id(each) in closed) for each in months],
        "kind": kind,
        "subject": chargeback_table.name_of(subject),
        "source": source,
        "notices": list(map(for_page, source.notices)),
        "shows_pods": lists_pods(query),
        "currency": source.currency,
        "is_closed": name in closed,
        "can_close": viewer.is_finance
        and month
        and month < this_month()
        and name not in closed
        and sums.count,
        "frozen_url": question.url(live=None, idle=None, group_by=None),
        "sums": sums,
        "total_hint": _total_hint(source, sums),
        "estimated_from": estimated_from(sums.price_sources),
        "idle_share": sums.idle / sums.total if sums.idle is not None and sums.total else None,
        "observed": observed_share(source.coverage),
        "backfilled": sum(each.backfilled for each in source.coverage),
        "sparse_snapshots": sum(each.sparse_snapshots for each in source.coverage),
        "chart": movement and chargeback_table.chart_of(question, movement, source.currency),
        "heading": " / ".join(map(key_name, query.group_by)),
        "components": [(COMPONENTS[each], sums.costs[each]) for each in chargeback_table.components_in(sums)],
        "rows": rows,
        "is_compared": any(row.change is not None for row in rows),
        "charges": list(map(chargeback_table.charge_row, sums.charges)),
        "idle_modes": [
            Link(label, question.url(idle=mode), query.idle == mode)
            for mode, label in (("separate", "Idle apart"), ("share", "Idle shared"))
        ],
        "downloads": question.downloads(frozen),
        "api_url": question.api_url(frozen),
        "previous_url": question.url(page=question.page - 1) if question.page > 1 else "",
        "next_url": question.url(page=question.page + 1) if question.page * PAGE_SIZE < sums.count else "",
        **_trend(sums, movement, source.currency, query.idle),
    }


def _total_hint(source: CostSource, sums: PeriodTotals) -> str:
    hints = ["An estimate"] if sums.estimated else []
    if source.cutoff is not None:
        hints.append(f"Up to {formatting.moment(source.cutoff)}")
    return ". ".join(hints)


def _trend(sums: PeriodTotals, movement: CostTrend | None, currency: str, idle: str) -> dict[str, Any]:
    run_rate = sum(movement.run_rate.values(), Decimal(0)) if movement and movement.run_rate else None
    if movement is None or movement.last_month is None:
        return {
            "run_rate": run_rate,
            "last_month": None,
            "not_comparable": movement and movement.not_comparable,
        }
    last = sum(movement.last_month.values(), Decimal(0))
    change = (sums.total if run_rate is None else run_rate) - last
    hint = f"{_direction(change, last).capitalize()} from {formatting.money(last, currency)}"
    days, last_days = len(movement.days), (movement.days[0] - timedelta(days=1)).day
    if days != last_days and last > 0:
        daily = _direction((last + change) / days - last / last_days, last / last_days)
        hint += f". By the day, {daily} ({days} days against {last_days})"
    if not movement.invoiced_alike:
        hint += ". Only one of the two months is invoiced"
    if movement.last_idle != idle:
        hint += f". Last month was billed with idle {'shared' if movement.last_idle == 'share' else 'apart'}"
    if movement.last_observed is not None and movement.last_observed < _COMPARABLE:
        hint += f". Only {formatting.percent(movement.last_observed)} of last month was observed"
    return {
        "run_rate": run_rate,
        "last_month": last,
        "change": change,
        "last_month_hint": hint,
        "ended": movement.ended,
        "ended_change": -movement.ended,
    }


def _direction(change: Decimal, base: Decimal) -> str:
    way = "down" if change < 0 else "up"
    if base <= 0:
        return way
    return f"{formatting.percent(abs(change) / base)} {way}" if abs(change) >= base * _LEVEL else "level"
