"""The pages that add a pushed cluster. tests/deploy runs their commands."""

import pytest

from accounts.models import Token
from capacity.history.models import Cluster

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("stored", "name", "cause"),
    [
        pytest.param({"state": "active"}, "prod", "already reads", id="read-directly"),
        pytest.param({"state": "active", "is_pushed": True}, "prod", "get a new token", id="pushed"),
        pytest.param({}, "a'; rm", "cannot name a cluster", id="not-a-name"),
    ],
)
def test_a_name_is_refused_and_no_token_is_made(admin_client, stored, name, cause):
    Cluster.objects.create(name="prod", **stored)
    before = list(Cluster.objects.values())
    assert cause in admin_client.post("/clusters/add/", {"name": name}).text
    assert (list(Cluster.objects.values()), Token.objects.count()) == (before, 0)


def test_an_imported_cluster_keeps_its_history_and_the_token_is_shown_once(admin_client, settings):
    settings.ULLAGE_PUBLIC_ORIGIN = "https://testserver"
    stored = Cluster.objects.create(name="prod")
    text = admin_client.post("/clusters/add/", {"name": "prod"}).text
    token = Token.objects.get()
    assert (token.role, token.cluster_id, Cluster.objects.get().is_pushed) == ("collector", stored.id, True)
    assert "push.server=https://testserver'" in text
    assert ("allowHttp" in text, "agent.enabled" in text) == (False, False)
    assert (f"token={token.hint}" in text, "token=" in admin_client.get("/clusters/prod/push/").text) == (
        True,
        False,
    )
