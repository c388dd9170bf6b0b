"""A table as CSV that Excel opens with a double click."""

import codecs
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from itertools import chain

from capacity.billing.exports.tables import Cell, ExportTable
from capacity.reporting.export import as_text, csv_chunks, to_json

# The separator and the decimal mark. Excel expects the pair that its computer's region uses.
DIALECTS = {"comma": (",", "."), "semicolon": (";", ",")}


def delimited(table: ExportTable, dialect: str) -> Iterator[bytes]:
    separator, mark = DIALECTS[dialect]
    yield codecs.BOM_UTF8  # without it Excel reads UTF-8 as the Windows code page
    rows = ([cell_text(cell, mark) for cell in row] for row in chain([table.header], table.rows))
    yield from csv_chunks(rows, delimiter=separator)


def cell_text(cell: Cell, mark: str) -> str:
    if isinstance(cell, Decimal):
        plain = str(cell)  # much faster than a format, which is needed only to spell out an exponent
        return (f"{cell:f}" if "E" in plain else plain).replace(".", mark)
    if isinstance(cell, str):
        return as_text(cell)
    if isinstance(cell, date):
        return to_json(cell).decode().strip('"')
    return "" if cell is None else str(cell).lower()
