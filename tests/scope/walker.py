"""Asks the site as one kind of caller, and looks for other tenants in what comes back."""

import html
import io
import re
import zipfile
from collections import deque
from urllib.parse import urlencode, urljoin, urlsplit

from django.test import Client
from django.urls import Resolver404, resolve

from accounts import tokens
from accounts.viewer import OPERATOR
from capacity.history.times import format_time
from capacity.reporting.export import formats_of
from tests.accounts.fixtures import bearer, make_user, signed_in
from tests.scope.records import PRIVATE
from tests.scope.routes import addresses, routes
from tests.scope.world import FOREIGN_FIGURES
from tests.support.objects import REPORTS_BY_NAME

PUBLIC = r"/(healthz|readyz|accounts/.*)$"
WITHOUT_DATA = PUBLIC + r"|/(schema|docs|tokens|profile|me)/"


class Caller:
    def __init__(self, world, kind):
        self.world, self.token = world, ""
        people = {
            "admin": {"role": "admin"},
            "finance": {"role": "finance"},
            "auditor": {"role": "auditor"},
            "viewer": {"all_namespaces": True},
            "member": {"teams": [world.shop]},
            "nobody's member": {},
        }
        scopes = {
            "agent token": {"role": "agent", "cluster_id": world.cluster.id},
            "collector token": {"role": "collector", "cluster_id": world.cluster.id},
            "admin token": {"role": "admin"},
            "auditor token": {"role": "auditor"},
            "scoped auditor token": {"role": "auditor", "namespaces": ["shop"]},
            "team token": {"role": "viewer", "team": world.shop},
            "namespace token": {"role": "finance", "namespaces": ["shop"]},
        }
        if kind in scopes:
            _, self.token = tokens.create_token(OPERATOR, name="walker", **scopes[kind])
            self.client = bearer(self.token)
        else:
            self.client = (
                signed_in(make_user(f"walker-{kind}", **people[kind])) if kind in people else Client()
            )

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
    queries = [{"at": format_time(world.before)}, period]
    if "/prod/" not in address:  # a list, not the page of one thing
        queries += [{"namespace": "rival-alpha"}, {"namespace": "taken-over", **period}]
        queries += [{"q" if "search" in address else "search": "riv"}, {"node": "shared-1"}]
    if report := REPORTS_BY_NAME.get(address.removeprefix("/api/v1/").strip("/")):
        dated = period if any(option.name == "from" for option in report.options) else {}
        queries += [{each.name: choice, **dated} for each in report.options for choice in each.choices]
        queries += [{"format": name, **dated} for name in formats_of(report)]
    if re.search("chargeback|statements", address):
        keys = ("cluster", "node", "workload,pod", "team,cost-center", "label:app")
        dated = period if "chargeback" in address else {}
        queries += [{"group_by": key, **dated} for key in keys] + [{"format": "xlsx"}, {"format": "focus"}]
    if re.search("/model/|/compute", address):  # other names for the same views
        return []
    if "allocation" in address:
        window = f"{world.start},{world.now}"
        queries = [
            {"window": window, "includeIdle": "true", "aggregate": key} for key in ("", "node", "label:app")
        ]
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
    """Tries every route with every question, and follows its links. Returns what leaked, by address.

    Links with the same route and the same names of parameters are followed only once.
    """
    leaks, starts = {}, caller.every_address()
    waiting, kinds = deque(starts), set()
    while waiting:
        address = waiting.popleft()
        status, text = caller.ask(address)
        if found := leaks_in(text, address, foreign):
            leaks[address] = found[0]
        if address not in starts or status in (401, 403, 405) or re.search(WITHOUT_DATA, address):
            continue
        waiting += questions(address, caller.world) if status != 404 or "-over/" in address else []
        for link in links_in(text, address):
            kind = kind_of(link)
            if link not in starts and kind not in kinds:
                kinds.add(kind)
                waiting.append(link)
    return leaks
