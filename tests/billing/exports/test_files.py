import codecs
import io
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from accounts.viewer import OPERATOR
from capacity.billing import models
from capacity.billing.exports import workbook
from capacity.billing.exports.delimited import delimited
from capacity.billing.exports.tables import ExportTable, lines_table
from capacity.reporting.options import InvalidQuery
from capacity.reporting.run import parse_query, run_report
from tests.billing.fixtures import csv_rows, save
from tests.support.objects import REPORTS_BY_NAME

FORMULAS = ['=HYPERLINK("http://x","y")', "+1+1", "-2+3", "@SUM(A1)", "{=1+1}", "<r><t>x</t></r>"]


def export(format, **params):
    report = REPORTS_BY_NAME["chargeback"]
    query = parse_query(report, {"from": "2025-04-01", "to": "2025-05-01"} | params)
    return b"".join(report.formats[format].write(report, query, run_report(report, OPERATOR, query)))


def sheets(content):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))}


def test_csv_tells_excel_that_it_is_utf8(april):
    content = export("csv", group_by="cost-center")
    assert content.startswith(codecs.BOM_UTF8)
    assert csv_rows(content)[0]["cost_center"] == "Büro"


def test_semicolons_come_with_decimal_commas_in_numbers_only(april):
    save(models.OwnershipRule, namespace="shop", cost_center="4.2", cluster=april.cluster)
    row = csv_rows(export("csv", group_by="cost-center", dialect="semicolon"), ";")[0]
    assert (row["group"], row["total"], row["period_start"]) == ("4.2", "72,00", "2025-04-01T00:00:00Z")


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_label_chosen_as_a_column_holds_its_value(april, format):
    content = export(format, group_by="namespace,label:example.com/cost-center")
    header, *rows = sheets(content)["Lines"] if format == "xlsx" else [None]
    rows = [dict(zip(header, row, strict=True)) for row in rows] if header else csv_rows(content)
    assert [Decimal(row["total"]) for row in rows if row["label:example.com/cost-center"] == "cc-42"] == [54]


@pytest.mark.parametrize(
    ("format", "column"), [("csv", "total"), ("charges", "amount"), ("focus", "BilledCost")]
)
def test_every_file_adds_up_to_the_cent(april, format, column):
    models.Rate.objects.filter(resource="cpu").update(price=Decimal("0.031611"))
    rows = csv_rows(export(format, group_by="pod", step="day", idle="share"))
    assert sum(Decimal(row[column]) for row in rows) == Decimal("91.04")  # 2,880 core-hours


def test_text_never_becomes_a_formula(april):
    for day, text in enumerate(FORMULAS, 2):
        save(models.OwnershipRule, namespace="shop", team=text, cost_center=text, start=f"2025-04-0{day}")
    for format in ("csv", "charges", "focus"):
        cells = [
            cell for row in csv_rows(export(format, group_by="team,cost-center")) for cell in row.values()
        ]
        assert f"'{FORMULAS[0]}" in cells
        assert not [cell for cell in cells if cell.startswith(tuple(FORMULAS[:4]))]
    book = openpyxl.load_workbook(io.BytesIO(export("xlsx", group_by="team")))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert set(FORMULAS) <= {str(cell.value).strip() for cell in cells}
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def test_a_workbook_states_its_coverage(april):
    about = dict(sheets(export("xlsx"))["About"])
    assert (about["Total"], about["Hours replayed, prod"], about["Hours missed, prod"]) == (144, 720, 0)


def test_a_full_sheet_goes_on_in_the_next(monkeypatch):
    monkeypatch.setattr(workbook, "ROWS_PER_SHEET", 2)
    content = b"".join(workbook.workbook([ExportTable("Lines", ["n"], ([n] for n in range(4)))]))
    assert sheets(content) == {"Lines": [("n",), (0,), (1,)], "Lines 2": [("n",), (2,), (3,)]}


def test_a_search_is_refused_where_it_would_be_ignored(april):
    with pytest.raises(InvalidQuery, match="cannot be searched"):
        export("focus", search="shop")


@pytest.mark.parametrize("dialect", ["comma", "semicolon"])
def test_csv_holds_the_rows_of_the_report(april, dialect):
    for day, text in enumerate([*FORMULAS, 'a "b"', "a;b", "a,b", "1.5"], 2):
        save(models.OwnershipRule, namespace="shop", cost_center=text, start=date(2025, 4, day))
    models.Rate.objects.filter(resource="cpu").update(price=Decimal("0.031611"))
    save(models.SharedNamespace, namespace="rival", start=date(2025, 4, 20))
    params = {"group_by": "cost-center,cluster,pod", "step": "day", "dialect": dialect}
    report = REPORTS_BY_NAME["chargeback"]
    query = parse_query(report, {"from": "2025-04-01", "to": "2025-05-01"} | params)
    result = run_report(report, OPERATOR, query)
    assert export("csv", **params) == b"".join(delimited(lines_table(result.columns, result.rows), dialect))
