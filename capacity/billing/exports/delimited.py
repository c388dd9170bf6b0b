"""A table as CSV that Excel opens with a double click."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import chain

from capacity.billing.exports.tables import Cell, ExportTable
from capacity.reporting.export import as_text, csv_chunks, to_json

# The separator and the decimal mark. Excel expects the pair that its computer's region uses.
DIALECTS = {"comma": (",", "."), "semicolon": (";", ",")}


def delimited(table: ExportTable, dialect: str) -> Iterator[bytes]:
    mark = DIALECTS[dialect][1]
    return delimited_texts(
        table.header, ([cell_text(cell, mark) for cell in row] for row in table.rows), dialect
    )


def delimited_texts(header: Sequence[str], rows: Iterable[Sequence[str]], dialect: str) -> Iterator[bytes]:
    """Takes rows whose cells are their `cell_text` already."""
    yield codecs.BOM_UTF8  # without it Excel reads UTF-8 as the Windows code page
    yield from csv_chunks(chain([list(map(as_text, header))], rows), delimiter=DIALECTS[dialect][0])


def cell_text(cell: Cell, mark: str) -> str:
    if isinstance(cell, Decimal):
        plain = str(cell)  # much faster than a format, which is needed only to spell out an exponent
        return (f"{cell:f}" if "E" in plain else plain).replace(".", mark)
    if isinstance(cell, str):
        return as_text(cell)
    if isinstance(cell, date):
        return to_json(cell).decode().strip('"')
    return "" if cell is None else str(cell).lower()
