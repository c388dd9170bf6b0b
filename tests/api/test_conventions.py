"""What holds for every route, shown on the routes for accounts."""

import pytest
from django.test import Client

from accounts import audit
from accounts.models import AuditEntry
from capacity.api import policies
from tests.accounts.fixtures import bearer, signed_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def api(token_client):
    return token_client("admin")


@pytest.mark.parametrize(
    ("query", "name", "advice"),
    [
        pytest.param("actoin=token", "actoin", "Did you mean action?", id="misspelt"),
        pytest.param("zzz=1", "zzz", "takes action, cursor, page_size, q, since", id="unknown"),
        pytest.param("action=", "action", "Give a value", id="empty"),
        pytest.param("action=a&action=b", "action", "once", id="repeated"),
        pytest.param("action=a%00", "action", "NUL", id="nul"),
        pytest.param("since=yesterday", "since", "format", id="bad-value"),
        pytest.param("page_size=0", "page_size", "greater than or equal to 1", id="no-rows"),
        pytest.param("page_size=1001", "page_size", "less than or equal to 1000", id="too-many-rows"),
        pytest.param("cursor=nonsense", "cursor", "not a cursor", id="bad-cursor"),
        pytest.param("cursor=cD14", "cursor", "not a cursor", id="cursor-of-text"),
    ],
)
def test_a_bad_parameter_is_a_400_that_names_it(api, query, name, advice):
    response = api.get(f"/api/v1/audit/?{query}")
    assert (response.status_code, response.json()["code"]) == (400, "invalid")
    assert advice in response.json()["fields"][name][0]
    assert name in response.json()["detail"]


@pytest.mark.parametrize(
    ("body", "name"),
    [
        pytest.param({"name": "a", "member": []}, "member", id="unknown"),
        pytest.param(
            {"name": "a", "grants": [{"namespace": "a", "clustr": "b"}]}, "grants.0.clustr", id="nested"
        ),
        pytest.param({"name": "a", "grants": [{"cluster": "b"}]}, "grants.0.cluster", id="no-such-cluster"),
        pytest.param({"name": "a", "grants": [{}]}, "grants", id="refused-by-the-service"),
        pytest.param({}, "name", id="missing"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(api, body, name):
    response = api.post("/api/v1/teams/", body, "application/json")
    assert (response.status_code, list(response.json()["fields"])) == (400, [name])
    assert api.get("/api/v1/teams/").json()["results"] == []


def test_every_error_has_one_format(api, token_client, monkeypatch):
    monkeypatch.setattr(audit, "entries", lambda: 1 / 0)
    api.raise_request_exception = False
    replies = {
        "invalid": [
            api.post("/api/v1/teams/", "{", "application/json"),
            api.post("/api/v1/teams/", "[" * 100_000, "application/json"),
        ],
        "not_authenticated": [Client().get("/api/v1/me/"), bearer("ull_0").get("/api/v1/me/")],
        "forbidden": [token_client("viewer").get("/api/v1/users/")],
        "not_found": [api.get("/api/v1/teams/9/"), api.get("/api/v1/nothing/"), api.get("/api/v1/%00/")],
        "method_not_allowed": [api.delete("/api/v1/me/")],
        "unsupported_media_type": [api.post("/api/v1/teams/", "name=a", "text/plain")],
        "server_error": [api.get("/api/v1/audit/")],
    }
    for code, responses in replies.items():
        for response in responses:
            assert response.json().keys() == {"code", "detail", "fields"}
            assert response.json()["code"] == code
    assert replies["not_authenticated"][0]["WWW-Authenticate"].startswith("Bearer")


def test_a_list_neither_skips_nor_repeats_while_it_changes(api):
    made = [audit.record("someone", "thing.make", number).id for number in range(7)]
    seen, url = [], "/api/v1/audit/?action=thing&page_size=2"
    while url:
        page = api.get(url).json()
        seen += [entry["id"] for entry in page["results"]]
        AuditEntry.objects.filter(pk=seen[-1]).delete()
        audit.record("someone", "thing.make", "later")
        url = page["next"]
    assert seen == made[::-1]


def test_each_caller_has_a_rate_limit_of_its_own(api, viewer_client, settings, monkeypatch):
    settings.ULLAGE_API_RATE_LIMIT = 2
    clock = type("Clock", (), {"time": staticmethod(lambda: 6000 + 45)})
    monkeypatch.setattr(policies, "time", clock)
    for caller in (api, viewer_client):
        replies = [caller.get("/api/v1/me/") for _ in range(3)]
        assert [reply.status_code for reply in replies] == [200, 200, 429]
        assert (replies[2]["Retry-After"], replies[2].json()["code"]) == ("15", "rate_limited")
    clock.time = lambda: 6060
    assert api.get("/api/v1/me/").status_code == 200


def test_the_limit_is_counted_in_redis_and_lapses_without_it(api, redis, settings, monkeypatch):
    settings.ULLAGE_API_RATE_LIMIT = 1
    settings.CACHES = {
        "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": redis.url}
    }
    monkeypatch.setattr(policies, "time", type("Clock", (), {"time": staticmethod(lambda: 6000)}))
    assert [api.get("/api/v1/me/").status_code for _ in range(2)] == [200, 429]
    redis.stop()
    assert api.get("/api/v1/me/").status_code == 200


def test_a_session_needs_the_csrf_token_to_change_anything(admin_user):
    browser = signed_in(admin_user)
    browser.handler.enforce_csrf_checks = True
    assert browser.get("/api/v1/teams/").status_code == 200
    assert browser.post("/api/v1/teams/", {"name": "a"}, "application/json").status_code == 403
