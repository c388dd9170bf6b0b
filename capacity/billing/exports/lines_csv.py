"""A chargeback's lines as CSV, with the columns of `columns_for`.

This gives the same bytes as `line_of`, `row_of`, `lines_table` and `delimited` in turn. Those make several
objects for each cell, which would be most of the work for a file with a million pods.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache

from capacity.billing.chargeback.calculation import Chargeback
from capacity.billing.exports.delimited import DIALECTS, cell_text, delimited
from capacity.billing.exports.tables import Cell, ExportTable
from capacity.history.database import batches
from capacity.history.times import reporting_zone
from capacity.pricing.figures import UNIT_SECONDS, corrected_months
from capacity.pricing.money import cent_of, decimal_text, from_cents, to_cents
from capacity.pricing.sources import ESTIMATES, by_preference
from capacity.reporting.export import as_text

_REMEMBERED = 4000
# Text that is neither quoted nor taken for a formula, as any name in Kubernetes is.
_PLAIN = re.compile(r"\w[-\w./]*").fullmatch


def lines_csv(costs: Chargeback, header: Sequence[str], dialect: str) -> Iterator[bytes]:
    yield from delimited(ExportTable("Lines", header, ()), dialect)
    for batch in batches(_lines(costs, *DIALECTS[dialect]), 500):
        yield "\r\n".join([*batch, ""]).encode()


def _lines(costs: Chargeback, separator: str, mark: str) -> Iterator[str]:
    currency, cent, zone, join = costs.currency, cent_of(costs.currency), reporting_zone(), separator.join
    keys = [key for key in costs.query.group_by if key != "cluster"]

    def escaped(value: str) -> str:
        value = as_text(value)
        is_quoted = any(each in value for each in (separator, '"', "\r", "\n"))
        return '"' + value.replace('"', '""') + '"' if is_quoted else value

    @lru_cache(_REMEMBERED)
    def money(cents: int) -> str:
        return cell_text(from_cents(cents, currency), mark)

    @lru_cache(_REMEMBERED)
    def components(cents: tuple[int, ...]) -> str:
        return join(map(money, (sum(cents), *cents)))

    @lru_cache(_REMEMBERED)
    def extras(amounts: tuple[int, ...]) -> str:
        return join([money(amount and to_cents(amount, cent)) for amount in amounts])

    @lru_cache(_REMEMBERED)
    def context(cluster: str | None, start: int, end: int, sources: frozenset[str]) -> tuple[str, str, str]:
        times = (datetime.fromtimestamp(at, zone) for at in (start, end))
        cells: list[Cell] = [*times, currency, not ESTIMATES.isdisjoint(sources)]
        period = join(cell_text(each, mark) for each in cells)
        return escaped(cluster or ""), period, " ".join(by_preference(sources))

    for heading, figures, cents in costs.sums():
        cluster, period, sources = context(heading.cluster, heading.start, heading.end, figures.sources)
        numbers = [decimal_text(sum(figures.amounts))]
        for seconds, unit in zip(figures.seconds, UNIT_SECONDS, strict=True):
            numbers.append(decimal_text(seconds, unit) if seconds else "0")
        cells = [
            cluster,
            heading.group if _PLAIN(heading.group) else escaped(heading.group),
            period,
            components(cents),
            extras(figures.extras),
            join(numbers).replace(".", mark),
            " ".join(corrected_months(figures)) if figures.items else "",
            sources,
        ]
        for key in keys:
            value = heading.keys.get(key, "")
            cells.append(value if _PLAIN(value) else escaped(value))
        yield join(cells)
