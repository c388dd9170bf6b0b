"""A chargeback's lines as the cells of a CSV file, in the order of `columns_for`.

This gives the same text as `line_of`, `row_of`, `lines_table` and `delimited` in turn. It takes a fraction
of their time, which is most of the time of a file with a million pods.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from capacity.billing.chargeback.calculation import Chargeback
from capacity.billing.exports.delimited import cell_text
from capacity.history.times import reporting_zone
from capacity.pricing.figures import UNIT_SECONDS, corrected_months
from capacity.pricing.money import cent_of, decimal_text, from_cents, to_cents
from capacity.pricing.sources import ESTIMATES, by_preference
from capacity.reporting.export import as_text

_REMEMBERED = 4000


def line_texts(costs: Chargeback, mark: str) -> Iterator[list[str]]:
    """`mark` is the decimal mark."""
    currency, cent, zone = costs.currency, cent_of(costs.currency), reporting_zone()
    keys = [key for key in costs.query.group_by if key != "cluster"]

    @lru_cache(_REMEMBERED)
    def money(cents: int) -> str:
        return cell_text(from_cents(cents, currency), mark)

    @lru_cache(_REMEMBERED)
    def columns(*cents: int) -> list[str]:
        return [money(sum(cents)), *map(money, cents)]

    @lru_cache(_REMEMBERED)
    def context(start: int, end: int, sources: frozenset[str]) -> tuple[list[str], str]:
        times = (datetime.fromtimestamp(at, zone) for at in (start, end))
        cells = [cell_text(each, mark) for each in (*times, currency, not ESTIMATES.isdisjoint(sources))]
        return cells, " ".join(by_preference(sources))

    for heading, figures, cents in costs.sums():
        opening, sources = context(heading.start, heading.end, figures.sources)
        cells = [as_text(heading.cluster or ""), as_text(heading.group), *opening, *columns(*cents)]
        for amount in figures.extras:
            cells.append(money(amount and to_cents(amount, cent)))
        cells.append(decimal_text(sum(figures.amounts)).replace(".", mark))
        for seconds, unit in zip(figures.seconds, UNIT_SECONDS, strict=True):
            cells.append(decimal_text(seconds, unit).replace(".", mark) if seconds else "0")
        cells += " ".join(corrected_months(figures)) if figures.items else "", sources
        for key in keys:
            cells.append(as_text(heading.keys.get(key, "")))
        yield cells
