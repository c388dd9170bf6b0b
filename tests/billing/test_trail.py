"""The chargeback page compares with what was billed, opens every line, and speaks plainly."""

import html
import re
from collections import deque
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import resolve, reverse
from django.utils.html import strip_tags

from accounts import teams
from accounts.models import Team
from accounts.viewer import OPERATOR, Grant
from capacity.billing import models
from capacity.billing.reports.month_to_date import month_to_date
from capacity.billing.services.closing import close_month
from tests.billing.chargeback.world import DAY, World, at
from tests.billing.fixtures import APRIL, body_of, csv_rows, save, set_rate
from tests.web.test_links import Addresses

INNER_WORDS = re.compile(r"__[a-z_]+__|(?<![\w-])--[a-z][a-z-]+|\b\w+_id\b|\d\.\d{11,}|`")


def inner_words(markup):
    """Looks in the text and in the charts' data. A command that a page offers is in a `code` element."""
    shown = re.sub(r'(?s)<(code|pre|textarea)\b.*?</\1>|"links": \[.*?\]', "", markup)
    return INNER_WORDS.findall(html.unescape(strip_tags(shown)))


def test_last_month_is_what_was_billed(april, finance_client):
    april.record(61 * DAY)
    close_month(APRIL, actor=OPERATOR, idle="share")
    set_rate("cpu", "0.10", start=APRIL)
    context = finance_client.get("/chargeback/?month=2025-05").context
    assert (context["last_month"], context["change"]) == (144, Decimal("153.60"))
    assert context["rows"][0].last_month == Decimal("115.20")  # shop's 72.00 and four fifths of 54.00
    assert "Last month was billed with idle shared" in context["last_month_hint"]
    assert month_to_date(OPERATOR, at=at("2025-04-11T12:00")).total == 48  # ten days of 4.80


def test_a_label_line_opens_down_to_its_pods_request_and_hours(april, finance_client):
    url = "/chargeback/?month=2025-04&label=example.com/cost-center"
    for name in ("cc-42", "shop", "Deployment/web", "web-1"):
        (row,) = [each for each in finance_client.get(url).context["rows"] if each.line.group == name]
        assert row.line.total == 54
        url = row.url
    page = finance_client.get(url)
    assert [row.held for row in page.context["rows"]] == [[(Decimal("1.5"), 0, 720 * 3600)]]
    assert [label for label, _ in page.context["question"].crumbs()][1:] == [
        "cc-42",
        "shop",
        "Deployment/web",
    ]
    inside = finance_client.get("/chargeback/?month=2025-04&with_label=example.com/cost-center=cc-42")
    file = csv_rows(body_of(finance_client.get(inside.context["downloads"][0].url)))
    assert [(row["group"], row["total"]) for row in file] == [("shop", "54.00")]
    assert finance_client.get("/api/v1/chargeback/?with_label=app").status_code == 400


def test_a_resized_pod_shows_each_request_and_its_hours(db, finance_client):
    world = World(at("2025-04-01T00:00"))
    world.node("n1", {"cpu": 4})
    world.pod("shop/web", {"cpu": 1, "memory": "1Gi"}, uid="web", until=DAY)
    world.pod("shop/web", {"cpu": 2, "memory": "1Gi"}, uid="web", since=DAY)
    world.record(3 * DAY)
    (row,) = finance_client.get("/chargeback/?month=2025-04&namespace=shop&group_by=pod").context["rows"]
    assert row.held == [(1, 2**30, DAY), (2, 2**30, 2 * DAY)]


def test_pages_use_no_inner_words(april, admin_client):
    models.OwnershipRule.objects.filter(namespace="rival").delete()
    set_rate("cpu", "0.10", per="month", start=date(2025, 2, 1))
    teams.save_team(OPERATOR, Team(), name="web", grants=[Grant(april.cluster.pk, "shop")])
    close_month(APRIL, actor=OPERATOR)
    for query in (
        "month=2025-04&team=__unallocated__&namespace=rival",
        "month=2025-04&group_by=cluster",
        "from=2025-04-02&to=2025-04-03",
        "cluster=prd",
    ):
        assert inner_words(admin_client.get(f"/chargeback/?{query}").text) == [], query
    assert "$0.000136986<" in admin_client.get("/chargeback/?month=2025-04&namespace=shop").text
    audit = admin_client.get("/audit/").text
    assert ("prod/shop" in audit, "storage class" in audit, "storage_class" in audit) == (True, True, False)
    file = SimpleUploadedFile("owners.csv", b"namespace,team,from\nshop,web,01/02/2025\n")
    refusal = admin_client.post(reverse("owners-import"), {"file": file}).text
    assert ("give the date order" in refusal, inner_words(refusal)) == (True, [])


@pytest.mark.parametrize(
    ("page", "content", "advice"),
    [
        ("rates", b"resource;price;per;from\ncpu;1.234;hour;2026-01-01\n", "give the decimal mark"),
        ("owners", "namespace,team\nshop,Księgowość\n".encode("cp1250"), "Give the encoding"),
        ("owners", "namespace,team\nshop,Équipe\n".encode("cp1252"), "with its encoding"),
    ],
)
def test_the_import_page_names_no_flag(page, content, advice, finance_client):
    file = SimpleUploadedFile("file.csv", content)
    reply = finance_client.post(reverse(f"{page}-import"), {"file": file}, follow=True).text
    assert (advice in strip_tags(reply), inner_words(reply)) == (True, [])


def test_the_terminal_table_adds_up_and_a_complete_month_has_no_warning(april, ullage):
    save(models.SharedNamespace, namespace="rival")
    save(models.Markup, percent=Decimal(10))
    printed = ullage("report chargeback --from 2025-04-01 --to 2025-05-01")
    header, *rows = (line.lower().split() for line in printed.out.splitlines())
    assert (printed.err, len(rows)) == ("", 3)
    for row in (dict(zip(header, each, strict=True)) for each in rows):
        assert sum(Decimal(row[name]) for name in row if name.endswith("_cost")) == Decimal(row["total"])
    assert "missed" in ullage("report chargeback --from 2025-04-01 --to 2025-05-02").err


@pytest.mark.slow
def test_a_crawl_of_the_demo_finds_no_inner_words(served_demo):
    origin, cookies = served_demo
    session = requests.Session()
    session.cookies.update({each["name"]: each["value"] for each in cookies})
    month = f"{datetime.now(UTC).replace(day=1) - timedelta(days=1):%Y-%m}"
    waiting, kinds, found = deque(["/", f"/statements/{month}/close/"]), set(), {}
    while waiting:
        parts = urlsplit(address := waiting.popleft())
        if parts.netloc or address.startswith(("/api/", "/static/")):
            continue
        params = dict(parse_qsl(parts.query))
        kind = (resolve(parts.path).url_name, params.get("group_by"), params.get("line"), "__" in address)
        if kind not in kinds:
            kinds.add(kind)
            reply = session.get(origin + address, timeout=120)
            if reply.headers["Content-Type"].startswith("text/html"):
                found |= dict.fromkeys(inner_words(reply.text), address)
                waiting.extend(target for target, _ in Addresses(address, reply.text).found)
    assert found == {}
    assert {"chargeback", "statement-close", "audit", "owners", "pod"} <= {kind[0] for kind in kinds}
