"""The files of the `chargeback` report."""

from collections.abc import Iterator
from datetime import datetime
from typing import cast

from capacity.billing.chargeback.calculation import Chargeback
from capacity.billing.chargeback.cost_rows import CostRows
from capacity.billing.chargeback.query import ACCOUNT_KEYS
from capacity.billing.exports.delimited import DIALECTS, delimited
from capacity.billing.exports.focus import FocusContext, focus
from capacity.billing.exports.lines_csv import lines_csv
from capacity.billing.exports.tables import Cell, ExportTable, about_table, charges_table, lines_table
from capacity.billing.exports.workbook import workbook
from capacity.billing.models import Book
from capacity.history.times import reporting_zone
from capacity.reporting.core import Format, Query, Report, Result
from capacity.reporting.options import ORDERING, SEARCH, InvalidQuery, Option

DIALECT = Option(
    "dialect",
    "For CSV. semicolon also writes decimal commas, as Excel expects in much of Europe.",
    choices=tuple(DIALECTS),
    default="comma",
)


def _costs(query: Query, result: Result) -> Chargeback:
    if query[SEARCH.name]:
        raise InvalidQuery(
            SEARCH.name, "this format cannot be searched. Filter by namespace or team instead."
        )
    return cast(CostRows, result.rows).chargeback


def _lines(report: Report, result: Result) -> ExportTable:
    return lines_table(result.columns or report.columns, result.rows)


def _charges(costs: Chargeback) -> ExportTable:
    return charges_table(costs.with_query(detail=True).lines(), costs.query.group_by, reporting_zone())


def _write_csv(report: Report, query: Query, result: Result) -> Iterator[bytes]:
    table, dialect = _lines(report, result), query[DIALECT.name]
    if query[SEARCH.name] or query[ORDERING.name]:
        return delimited(table, dialect)
    return lines_csv(_costs(query, result), table.header, dialect)


def _write_charges(report: Report, query: Query, result: Result) -> Iterator[bytes]:
    return delimited(_charges(_costs(query, result)), query[DIALECT.name])


def _write_xlsx(report: Report, query: Query, result: Result) -> Iterator[bytes]:
    costs, zone = _costs(query, result), reporting_zone()
    facts: list[tuple[str, Cell]] = [
        ("Status", "Calculated on request. Only a statement is final."),
        ("From", datetime.fromtimestamp(costs.query.start, zone)),
        ("Up to", datetime.fromtimestamp(costs.query.end, zone)),
        ("Time zone", zone.key),
        ("Currency", costs.currency),
        ("Total", costs.total),
        *(("Note", notice) for notice in result.notices),
    ]
    return workbook([_lines(report, result), _charges(costs), about_table(facts, costs.coverage, zone)])


def _write_focus(report: Report, query: Query, result: Result) -> Iterator[bytes]:
    costs = _costs(query, result)
    keys = tuple(dict.fromkeys((*ACCOUNT_KEYS, *costs.query.group_by)))
    lines = costs.with_query(group_by=keys, step=costs.query.step or "month", detail=True).lines()
    return focus(lines, FocusContext(Book.current().issuer, reporting_zone()))


_CSV = "text/csv; charset=utf-8"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMATS = {
    "csv": Format(_CSV, "csv", _write_csv),
    "charges": Format(_CSV, "charges.csv", _write_charges),
    "xlsx": Format(_XLSX, "xlsx", _write_xlsx, is_binary=True),
    "focus": Format(_CSV, "focus.csv", _write_focus),
}
