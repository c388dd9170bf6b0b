"""A period's costs, arranged for the chargeback page's table and chart."""

from datetime import date
from decimal import Context, Decimal
from typing import NamedTuple

from capacity.billing.labels import COMPONENTS, PRICE_SOURCES, SPECIAL, describe, plain_names
from capacity.billing.reports.cost_sources import group_of
from capacity.billing.reports.period_summary import CostTrend, PeriodTotals
from capacity.billing.reports.pod_hours import Held, pod_hours
from capacity.billing.statements.keys import LINE_KEYS, is_cluster_line
from capacity.billing.views.chargeback_params import ChargebackParams
from capacity.pricing.lines import IDLE, RESERVED, Charge, Line
from capacity.reporting.formatting import digits
from capacity.web.charts import Chart, Series

_SERIES = 6
_PRICE_DIGITS = Context(prec=6)
_SPARE_COLOURS = {IDLE: "idle", RESERVED: "amber"}


class DisplayName(NamedTuple):
    text: str
    meaning: str = ""


class ChargebackRow(NamedTuple):
    names: list[DisplayName]
    url: str
    line: Line
    costs: list[Decimal]
    last_month: Decimal | None
    change: Decimal | None
    held: list[Held]


class ChargeRow(NamedTuple):
    charge: Charge
    label: str
    quantity: str
    price: Decimal | None
    origin: str


def name_of(value: str) -> DisplayName:
    return DisplayName(*SPECIAL.get(value, (value, "")))


def charge_row(charge: Charge) -> ChargeRow:
    """Shortens the price, since one that is set by the month has endless decimals by the hour."""
    price = None if charge.price is None else _PRICE_DIGITS.normalize(charge.price)
    origin = PRICE_SOURCES.get(charge.price_source, "")
    return ChargeRow(charge, describe(charge), digits(charge.quantity or Decimal(0), 4), price, origin)


def components_in(sums: PeriodTotals) -> list[str]:
    """Returns the components that any line uses. Shares can sum to zero and still matter to a line."""
    return [name for name in COMPONENTS if sums.costs[name] or any(line.costs[name] for line in sums.lines)]


def rows_of(
    question: ChargebackParams, sums: PeriodTotals, movement: CostTrend | None
) -> list[ChargebackRow]:
    keys, components, rows = question.query.group_by, components_in(sums), []
    for line, held in zip(sums.lines, pod_hours(question.query, sums.lines), strict=True):
        values = [*line.keys.values(), line.group] if is_cluster_line(line) else list(line.keys.values())
        last = change = None
        if movement and movement.last_month and set(keys) <= set(LINE_KEYS):
            group = group_of(line, keys)
            last = movement.last_month.get(group, Decimal(0))
            change = (movement.run_rate or {}).get(group, line.total) - last
        costs = [line.costs[name] for name in components]
        rows.append(
            ChargebackRow(
                list(map(name_of, values)), question.drill_url(line), line, costs, last, change, held
            )
        )
    return rows


def chart_of(question: ChargebackParams, movement: CostTrend, currency: str) -> Chart | None:
    if len(movement.days) < 2 or not movement.by_group:
        return None

    def values(*amounts: dict[date, Decimal]) -> list[Decimal | None]:
        return [
            sum((each[day] for each in amounts if day in each), Decimal(0)) if day in billed else None
            for day in movement.days
        ]

    billed = {day for amounts in movement.by_group.values() for day in amounts}
    groups = movement.by_group
    if "" in groups or len(groups) == 1:
        used = {name: amounts for name, amounts in movement.by_component.items() if any(amounts.values())}
        series = [Series(COMPONENTS[name], values(amounts), "bar") for name, amounts in used.items()]
    else:
        ranked = sorted(
            groups.keys() - _SPARE_COLOURS.keys(), key=lambda name: (-sum(groups[name].values()), name)
        )
        shown = ranked if len(ranked) <= _SERIES + 1 else ranked[:_SERIES]
        series = [Series(plain_names(name), values(groups[name]), "bar") for name in shown]
        if rest := ranked[len(shown) :]:
            series.append(
                Series(f"{len(rest)} others", values(*(groups[name] for name in rest)), "bar", "slate")
            )
        spare = [name for name in (RESERVED, IDLE) if name in groups]
        series += [
            Series(plain_names(name), values(groups[name]), "bar", _SPARE_COLOURS[name]) for name in spare
        ]
    links = [question.period_url(day=day) for day in movement.days]
    return Chart("Cost by day", movement.days, series, currency=currency, stacked=True, links=links)
