"""Walks every URL pattern as each kind of caller. See `tests.scope.routes` when a new route fails here."""

import html
import io
import re
import zipfile
from collections import deque
from urllib.parse import urlencode, urljoin, urlsplit

import pytest
from django.db import transaction
from django.test import Client
from django.urls import Resolver404, resolve

from accounts import tokens
from accounts.models import AuditEntry, Token, User
from accounts.viewer import OPERATOR
from capacity.history.times import format_time
from capacity.reports.ask import all_reports
from capacity.reports.files import formats_of
from tests.accounts.fixtures import bearer, make_user, signed_in
from tests.scope.records import PRIVATE, add_records
from tests.scope.routes import addresses, routes
from tests.scope.world import FOREIGN_FIGURES, World

pytestmark = pytest.mark.django_db

PUBLIC = r"/(healthz|readyz|accounts/.*)$"
AGENTS_ONLY = r"/api/v1/node-reports/$"
ADMINS_ONLY = r"(/api/v1)?/(users|teams|groups|audit|clusters/.*/settings)/"
# What a caller may send something to. Finance's list is in addition to the readers'.
READERS_MAY_SEND = r"(/api/v1)?/(tokens/(new/)?|profile/|plans/(pool|sizes|scaling|fit)/)$"
FINANCE_MAY_SEND = (
    r"(/api/v1)?/(rates|node-prices|static-nodes|owners|shared-namespaces|fixed-sums|markups|quota-tags"
    r"|pool-budgets|invoices|statements|billing|plans/pool/budget)/"
)


@pytest.fixture(scope="module")
def world(django_db_setup, django_db_blocker):
    """Built once, and rolled back after the last test here."""
    with django_db_blocker.unblock(), transaction.atomic():
        built = World()
        add_records(built)
        yield built
        transaction.set_rollback(True)


@pytest.fixture(autouse=True)
def no_rate_limit(settings):
    settings.ULLAGE_API_RATE_LIMIT = 0


class Caller:
    def __init__(self, world, kind):
        self.world, self.token = world, ""
        people = {
            "admin": {"role": "admin"},
            "finance": {"role": "finance"},
            "viewer": {"all_namespaces": True},
            "member": {"teams": [world.shop]},
            "nobody's member": {},
        }
        scopes = {
            "agent token": {"role": "agent", "cluster_id": world.cluster.id},
            "team token": {"role": "viewer", "team": world.shop},
            "namespace token": {"role": "finance", "namespaces": ["shop"]},
        }
        if kind in scopes:
            _, self.token = tokens.create_token(OPERATOR, name="walker", **scopes[kind])
            self.client = bearer(self.token)
        else:
            self.client = signed_in(make_user("walker", **people[kind])) if kind in people else Client()

    def every_address(self):
        return [address for route in routes() for address in addresses(route, self.world, self.token)]

    def ask(self, address, method="GET"):
        """The status and all the text of the reply, with a spreadsheet unzipped."""
        body, media_type = (
            ("{}", "application/json") if "/api/" in address else ("", "application/x-www-form-urlencoded")
        )
        reply = self.client.generic(method, address, body if method != "GET" else "", media_type)
        content = reply.getvalue()
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        sent_to_sign_in = reply.get("Location", "").startswith("/accounts/login/")
        status = 401 if sent_to_sign_in else reply.status_code
        assert status < 500, f"{method} {address}"
        return status, f"{reply.headers.values()}\n{content.decode(errors='replace')}"


def foreign_pattern(world):
    """Other tenants' names, their sizes in cores or millicores, and their and the whole cluster's sums."""
    everything = bearer(tokens.create_token(OPERATOR, name="all", role="viewer")[1])
    lines = everything.get(
        "/api/v1/chargeback/", {"from": world.closed_month, "to": world.handover_day.replace(day=1)}
    )
    costs = [row["total"] for row in lines.json()["results"] if row["group"].startswith(("rival", "__idle"))]
    namespaces = everything.get("/api/v1/namespaces/").json()["results"]
    requested = sum(round(row["requests"].get("cpu", 0) * 1000) for row in namespaces)
    assert len(costs) == 3
    figures = [f"{each // 1000}[.,]?{each % 1000:03}" for each in (*FOREIGN_FIGURES, requested)]
    figures += [",?".join(map(re.escape, cost)) for cost in (*costs, "98765.43")]
    return re.compile(rf"rival[\w-]*|{'|'.join(PRIVATE)}|(?<![\w.+/-])(?:{'|'.join(figures)})0*(?![\d%])")


def leaks_in(text, address, foreign):
    """A name that the caller put in the address may be echoed."""
    echoes = set(re.findall(r"rival[\w-]*", address))
    found = (match for match in foreign.finditer(text) if match[0] not in echoes)
    return [" ".join(text[max(0, match.start() - 60) : match.end() + 30].split()) for match in found][:1]


def questions(address, world):
    """The address with the parameters that would widen, move or regroup its answer."""
    period = {"from": world.closed_month, "to": format_time(world.now)}
    queries = [
        {"namespace": "rival-alpha"},
        {"namespace": "taken-over", **period},
        {"namespace": "handed-over"},
        {"at": format_time(world.before)},
        {"q": "riv"},
        {"search": "riv"},
        {"node": "shared-1"},
        period,
    ]
    if report := all_reports().get(address.removeprefix("/api/v1/").strip("/")):
        dated = period if any(option.name == "from" for option in report.options) else {}
        queries += [{each.name: choice, **dated} for each in report.options for choice in each.choices]
        queries += [{"format": name, **dated} for name in formats_of(report)]
    if re.search("chargeback|statements", address):
        keys = ("cluster", "node", "workload,pod", "team,cost-center", "label:app")
        dated = period if "chargeback" in address else {}
        queries += [{"group_by": key, **dated} for key in keys] + [{"format": "xlsx"}, {"format": "focus"}]
    if "plans" in address:
        queries += [{"namespace": "shop", "limit": 8}, {"cpu_request_percent": 50}]
    return [f"{address}?{urlencode(query)}" for query in queries]


def links_in(text, address):
    targets = (html.unescape(link) for link in re.findall(r'(?:href|hx-get)="([^"#]+)', text))
    return [urljoin(address, target) for target in targets if not target.startswith(("/static/", "http"))]


def kind_of(address):
    """Its route, and the names of its parameters."""
    parts = urlsplit(address)
    try:
        return resolve(parts.path).route, frozenset(re.findall(r"(\w+)=", parts.query))
    except Resolver404:
        raise AssertionError(f"A page links to {address}, which does not exist") from None


def explore(caller, foreign):
    """Tries every route with every question, and follows one link of each kind. Returns leaks by address."""
    leaks, starts = {}, caller.every_address()
    waiting, kinds = deque(starts), set()
    while waiting:
        address = waiting.popleft()
        status, text = caller.ask(address)
        if found := leaks_in(text, address, foreign):
            leaks[address] = found[0]
        if address in starts and status in (200, 400) and not re.search(f"{PUBLIC}|/schema/|/docs/", address):
            waiting += questions(address, caller.world)
        for link in links_in(text, address):
            if kind_of(link) not in kinds:
                kinds.add(kind_of(link))
                waiting += [] if link in starts else [link]
    return leaks


def test_the_walk_would_notice_a_leak(world):
    caller, foreign = Caller(world, "admin"), foreign_pattern(world)
    period = f"?from={world.closed_month}&to={world.handover_day.replace(day=1)}"
    for address, expected in {
        "/api/v1/pods/": {"rival-alpha", "rival-late-0", "7.913"},
        f"/api/v1/pods/?format=csv&at={format_time(world.before)}": {"rival-early-0", "5.443"},
        f"/api/v1/chargeback/{period}&format=xlsx": {"rival-beta"},
        "/api/v1/invoices/": {"98765.43"},
        "/tokens/": {"private-user", "private-token"},
    }.items():
        assert expected <= set(foreign.findall(caller.ask(address)[1])), address


@pytest.mark.parametrize("kind", ["anonymous", "agent token"])
def test_a_stranger_is_turned_away_everywhere(world, kind):
    caller, foreign = Caller(world, kind), foreign_pattern(world)
    is_open = PUBLIC if kind == "anonymous" else f"{PUBLIC}|{AGENTS_ONLY}"
    for address in caller.every_address():
        for method in ("GET", "POST", "PATCH", "DELETE"):
            status, text = caller.ask(address, method)
            assert status in (401, 403) or re.match(is_open, address), f"{method} {address}: {status}"
            assert not leaks_in(text, address, foreign), f"{method} {address}"


@pytest.mark.parametrize(
    "kind", ["member", "team token", pytest.param("namespace token", marks=pytest.mark.slow)]
)
def test_a_tenant_finds_nothing_of_another(world, kind):
    assert explore(Caller(world, kind), foreign_pattern(world)) == {}


def test_a_user_without_a_team_does_not_even_find_the_first_team(world):
    caller = Caller(world, "nobody's member")
    anyone = re.compile(rf"{foreign_pattern(world).pattern}|ours-(?:early|late)|pinned-0|shared-2")
    assert [
        address for address in caller.every_address() if leaks_in(caller.ask(address)[1], address, anyone)
    ] == []


def test_what_is_foreign_looks_like_what_does_not_exist(world):
    caller = Caller(world, "member")
    plain = caller.every_address()
    for address in [*plain, *(f"{each}?namespace=rival-alpha" for each in plain if "/api/" in each)]:
        if "rival" in address:
            assert caller.ask(address)[0] == caller.ask(address.replace("rival", "ghost"))[0], address


@pytest.mark.parametrize("kind", ["admin", "finance", "viewer"])
def test_those_who_see_every_tenant_still_see_no_secret(world, kind):
    caller = Caller(world, kind)
    secrets = [
        *Token.objects.values_list("digest", flat=True),
        *User.objects.values_list("password", flat=True),
    ]
    for address in caller.every_address():
        status, text = caller.ask(address)
        assert not [each for each in (*secrets, *(() if kind == "admin" else PRIVATE)) if each in text], (
            address
        )
        if re.match(ADMINS_ONLY, address):
            assert (status == 403) == (kind != "admin"), address


@pytest.mark.parametrize("kind", ["finance", "viewer", "member", "namespace token"])
def test_nobody_sends_what_their_role_may_not(world, kind):
    caller, entries = Caller(world, kind), AuditEntry.objects.count()
    allowed = "|".join([PUBLIC, READERS_MAY_SEND, *([FINANCE_MAY_SEND] if kind == "finance" else [])])
    accepted = []
    for address in (addresses(route, world, caller.token)[0] for route in routes()):
        methods = ("POST", "PUT", "PATCH", "DELETE") if "/api/" in address else ("POST",)
        for method in () if re.match(allowed, address) else methods:
            status, text = caller.ask(address, method)
            if status not in (401, 403, 404, 405) and not _is_ignored(text, caller.ask(address)[1]):
                accepted.append(f"{method} {address}: {status}")
    assert accepted == []
    assert AuditEntry.objects.count() == entries


def _is_ignored(after_sending, after_reading):
    """A page without a form answers any method as it does GET, bar its CSRF token and its clock."""
    return (
        len({re.sub(r"\w{64}|\d+", "", text.partition("\n")[2]) for text in (after_sending, after_reading)})
        == 1
    )
