import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
import requests
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts import tokens
from accounts.access import viewer_of_token
from accounts.errors import AccountError
from accounts.models import AuditEntry, TeamGrant, Token
from accounts.viewer import OPERATOR, Grant
from tests.support.installation import Installation

pytestmark = pytest.mark.django_db


def viewer_of(secret):
    return viewer_of_token(tokens.authenticate(secret))


def test_the_secret_is_stored_nowhere(make_token):
    secret = make_token()
    stored = str([*Token.objects.values(), *AuditEntry.objects.values()])
    assert secret[:10] in stored
    assert secret[10:] not in stored


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        pytest.param({"revoked_at": timezone.now()}, "revoked", id="revoked"),
        pytest.param({"expires_at": timezone.now() - timedelta(seconds=1)}, "expired", id="expired"),
        pytest.param({"digest": "0" * 64}, "not known", id="unknown"),
    ],
)
def test_a_token_is_refused_with_the_reason(make_token, change, reason):
    secret = make_token()
    Token.objects.update(**change)
    with pytest.raises(tokens.TokenRefused, match=reason):
        tokens.authenticate(secret)


def test_use_is_noted_but_a_busy_token_costs_one_read(make_token):
    secret = make_token("agent", cluster_id=1)
    assert Token.objects.get().last_used_at is None
    viewer_of(secret)
    assert Token.objects.get().last_used_at is not None
    with CaptureQueriesContext(connection) as queries:
        viewer_of(secret)
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"]


@pytest.mark.parametrize(
    ("scope", "grants"),
    [
        pytest.param({}, (Grant(),), id="everything"),
        pytest.param({"cluster_id": 7}, (Grant(7),), id="one-cluster"),
        pytest.param({"namespaces": ["b", "a"]}, (Grant(None, "a"), Grant(None, "b")), id="namespaces"),
        pytest.param({"cluster_id": 7, "namespaces": ["a"]}, (Grant(7, "a"),), id="both"),
    ],
)
def test_scope_becomes_grants(make_token, scope, grants):
    assert viewer_of(make_token(**scope)).grants == grants


def test_an_agent_reads_nothing(make_token):
    viewer = viewer_of(make_token("agent", cluster_id=7))
    assert (viewer.can_read, viewer.grants, viewer.agent_cluster_id) == (False, (), 7)


def test_a_narrowed_finance_token_cannot_change_what_all_pay(make_token):
    assert viewer_of(make_token("finance")).is_finance
    assert not viewer_of(make_token("finance", namespaces=["shop"])).is_finance


def test_a_personal_token_is_no_wider_than_its_owner(make_token, member_user, shop_team):
    viewer = viewer_of(make_token(owner=member_user, namespaces=["shop", "rival"]))
    assert viewer.grants == (Grant(None, "shop"),)
    assert viewer.team_ids == (shop_team.id,)
    assert viewer.team_limits == (Grant(None, "rival"), Grant(None, "shop"))


def test_a_personal_token_loses_what_its_owner_loses(make_token, finance_user):
    secret = make_token("finance", owner=finance_user)
    finance_user.role = "viewer"
    finance_user.save()
    assert (viewer_of(secret).role, viewer_of(secret).grants) == ("viewer", ())
    finance_user.is_active = False
    finance_user.save()
    with pytest.raises(tokens.TokenRefused, match="disabled"):
        viewer_of(secret)


def test_a_team_token_follows_the_team(make_token, shop_team):
    secret = make_token(team=shop_team)
    TeamGrant.objects.create(team=shop_team, cluster_id=3, namespace="stock")
    assert viewer_of(secret).grants == (Grant(None, "shop"), Grant(3, "stock"))
    shop_team.delete()
    with pytest.raises(tokens.TokenRefused):
        viewer_of(secret)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        pytest.param({"role": "agent"}, "needs a cluster", id="agent-without-cluster"),
        pytest.param(
            {"role": "agent", "cluster_id": 1, "namespaces": ["a"]}, "no namespace", id="agent-scoped"
        ),
        pytest.param({"role": "admin", "namespaces": ["a"]}, "would not hold", id="admin-scoped"),
        pytest.param({"role": "root"}, "not a role", id="unknown-role"),
        pytest.param({"namespaces": [""]}, "not a namespace", id="empty-namespace-is-not-all"),
        pytest.param({"namespaces": ["a,b"]}, "not a namespace", id="comma-list"),
        pytest.param({"days": 0}, "lasts from 1", id="no-lifetime"),
        pytest.param({"name": " "}, "a name", id="no-name"),
    ],
)
def test_a_token_that_makes_no_sense_is_refused(values, reason):
    with pytest.raises(AccountError, match=reason):
        tokens.create_token(OPERATOR, **{"name": "job", "role": "viewer"} | values)
    assert not Token.objects.exists()


def test_nobody_gets_a_token_above_their_role(make_token, viewer_user):
    with pytest.raises(AccountError, match="lacks the finance role"):
        make_token("finance", owner=viewer_user)


@pytest.mark.slow
def test_a_token_is_checked_while_a_snapshot_holds_the_embedded_database(tmp_path):
    embedded = Installation(tmp_path)
    secret = embedded.run("token", "create", "--name", "job", "--role", "viewer").stdout.strip()
    embedded.serve("--no-collect")
    with closing(embedded), closing(sqlite3.connect(embedded.data_dir / "ullage.sqlite3")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        headers = {"Authorization": f"Bearer {secret}"}
        assert requests.get(f"{embedded.url}/api/v1/me/", headers=headers, timeout=60).ok
