"""Walks every URL pattern as each kind of caller. See `tests.scope.routes` when a new route fails here."""

import re

import pytest
from django.db import connection, transaction

from accounts.models import AuditEntry, Token, User
from capacity.history.times import format_time
from tests.scope.records import PRIVATE, SECRET, add_records
from tests.scope.routes import addresses, routes
from tests.scope.walker import PUBLIC, Caller, explore, foreign_pattern, leaks_in
from tests.scope.world import World

pytestmark = pytest.mark.django_db

AGENTS_ONLY = r"/api/v1/node-reports/$"
ADMINS_ONLY = r"(/api/v1)?/(users|teams|groups|audit|clusters/.*/settings)/"
# What a caller may send something to. Finance's list is in addition to the readers'.
READERS_MAY_SEND = r"(/api/v1)?/(tokens/(new/)?|profile/|snoozes/.*|savings/snooze/|plans/[a-z]+/)$"
AUDITORS_MAY_SEND = r"(/api/v1)?/(profile/|plans/[a-z]+/)$"
# What any reader's request may store: its session, its token's use, and a statement's file when first made.
READERS_WRITE = r'django_session|SET "last_used_at"|billing_statementfile|billing_fileblock'
FINANCE_MAY_SEND = (
    r"(/api/v1)?/(rates|node-prices|static-nodes|gpu-resources|owners"
    r"|shared-namespaces|fixed-sums|markups|quota-tags|assignments|reconcile-only-rules"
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


def test_the_walk_would_notice_a_leak(world):
    caller, foreign = Caller(world, "admin"), foreign_pattern(world)
    period = f"?from={world.closed_month}&to={world.handover_day.replace(day=1)}"
    for address, expected in {
        "/api/v1/pods/": {"rival-alpha", "rival-late-0", "7.913"},
        f"/api/v1/pods/?format=csv&at={format_time(world.before)}": {"rival-early-0", "5.443"},
        f"/api/v1/chargeback/{period}&format=xlsx": {"rival-beta"},
        "/cpus/prod/shared-1/": {"rival-pinned-0"},
        "/gpus/prod/shared-1/": {"rival-api-gpu"},
        "/api/v1/usage/": {"rival-alpha"},
        "/api/v1/container-usage/": {"rival-api-main"},
        "/metrics": {"rival-alpha"},
        "/api/v1/invoices/": {"98765.43"},
        "/tokens/": {"private-user", "private-token"},
    }.items():
        assert expected <= set(foreign.findall(caller.ask(address)[1])), address


@pytest.mark.parametrize("kind", ["anonymous", "agent token", "collector token"])
def test_a_stranger_is_turned_away_everywhere(world, kind):
    caller, foreign = Caller(world, kind), foreign_pattern(world)
    is_open = PUBLIC if kind == "anonymous" else f"{PUBLIC}|{AGENTS_ONLY}"
    is_open += "|/api/v1/push/(failures/)?$" * (kind == "collector token")
    for address in caller.every_address():
        for method in ("GET", "POST", "PATCH", "DELETE"):
            status, text = caller.ask(address, method)
            assert status in (401, 403) or re.match(is_open, address), f"{method} {address}: {status}"
            assert not leaks_in(text, address, foreign), f"{method} {address}"


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "kind",
    [
        "member",
        pytest.param("team token", marks=pytest.mark.slow),
        pytest.param("namespace token", marks=[pytest.mark.slow, pytest.mark.both_databases]),
    ],
)
def test_a_tenant_who_follows_every_link_finds_nothing_of_another(world, kind):
    assert explore(Caller(world, kind), foreign_pattern(world)) == {}


@pytest.mark.parametrize("namespace", ["shop", "rival-alpha", "handed-over"])
def test_asking_whether_a_pod_fits_tells_nothing_of_another(world, namespace):
    container = {"name": "main", "image": "a", "resources": {"requests": {"cpu": "200"}}}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "big", "namespace": namespace},
        "spec": {"containers": [container]},
    }
    reply = Caller(world, "member").client.post("/api/v1/plans/fit/", pod, "application/json")
    assert (reply.status_code == 200) == (namespace == "shop")
    assert not leaks_in(reply.text, namespace, foreign_pattern(world))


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


@pytest.mark.long
@pytest.mark.both_databases
@pytest.mark.parametrize("kind", ["admin", "auditor", "finance", "viewer"])
def test_those_who_see_every_tenant_still_see_no_secret(world, kind):
    caller, can_audit = Caller(world, kind), kind in ("admin", "auditor")
    secrets = [
        SECRET,
        *Token.objects.values_list("digest", flat=True),
        *User.objects.values_list("password", flat=True),
    ]
    for address in caller.every_address():
        status, text = caller.ask(address)
        assert not [each for each in (*secrets, *(() if can_audit else PRIVATE)) if each in text], address
        if re.match(ADMINS_ONLY, address):
            assert (status == 403) == (not can_audit), address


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


@pytest.mark.long
@pytest.mark.parametrize("kind", ["", " token"])
def test_an_auditor_reads_all_that_an_administrator_does(world, kind):
    admin, auditor = Caller(world, f"admin{kind}"), Caller(world, f"auditor{kind}")
    private, seen = re.compile("|".join(PRIVATE)), set()
    for address in (addresses(route, world)[0] for route in routes()):
        (expected, whole), (status, text) = admin.ask(address), auditor.ask(address)
        assert (status, set(private.findall(text))) == (expected, set(private.findall(whole))), address
        seen.update(private.findall(text))
    assert seen == set(PRIVATE)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["auditor", "auditor token"])
def test_an_auditor_changes_nothing(world, kind):
    caller, writes = Caller(world, kind), []

    def note_writes(execute, sql, *more):
        if re.match("INSERT|UPDATE|DELETE", sql) and not re.search(READERS_WRITE, sql):
            writes.append(sql)
        return execute(sql, *more)

    for address in (addresses(route, world, caller.token)[0] for route in routes()):
        for method in () if re.match(PUBLIC, address) else ("GET", "POST", "PUT", "PATCH", "DELETE"):
            with connection.execute_wrapper(note_writes):
                status, text = caller.ask(address, method)
            assert writes == [], f"{method} {address}"
            if method != "GET" and not re.match(AUDITORS_MAY_SEND, address):
                is_refused = status in (401, 403, 404, 405)
                assert is_refused or _is_ignored(text, caller.ask(address)[1]), f"{method} {address}"


def test_a_scoped_auditor_token_reads_no_administration(world):
    caller = Caller(world, "scoped auditor token")
    for name in ("audit", "users", "teams", "alert-rules"):
        assert caller.ask(f"/api/v1/{name}/")[0] == 403
    for name in ("tokens", "alerts", "clusters"):
        assert not leaks_in(caller.ask(f"/api/v1/{name}/")[1], "", foreign_pattern(world))


def _is_ignored(after_sending, after_reading):
    """A page without a form answers any method as it does GET, bar its CSRF token and its clock."""
    return (
        len({re.sub(r"\w{64}|\d+", "", text.partition("\n")[2]) for text in (after_sending, after_reading)})
        == 1
    )
