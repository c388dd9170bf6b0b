from datetime import timedelta

import pytest
import requests
from django.conf import settings as django_settings
from django.db.models import F
from django.test import Client

from accounts.models import GroupMapping, User


class Provider:
    """`oidc-provider-mock`: a whole OpenID provider, but one that asks for no password."""

    def __init__(self, url):
        self.url = url

    def set_user(self, subject, **claims):
        requests.put(f"{self.url}/users/{subject}", json=claims, timeout=30).raise_for_status()

    def revoke(self, subject):
        requests.post(f"{self.url}/users/{subject}/revoke-tokens", timeout=30).raise_for_status()

    def authorize(self, client, subject, start="/accounts/oidc/login/"):
        """The URL to which the provider sends the browser back."""
        form = client.get(start, headers={"Host": "localhost"}).url
        return requests.post(form, {"sub": subject}, allow_redirects=False, timeout=30).headers["Location"]

    def sign_in(self, subject, **claims):
        self.set_user(subject, **claims)
        client = Client()
        client.landing = client.get(self.authorize(client, subject))
        return client


@pytest.fixture(scope="module")
def provider_url():
    import oidc_provider_mock

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with oidc_provider_mock.run_server_in_thread(require_nonce=True) as server:
            yield f"http://localhost:{server.server_port}"


@pytest.fixture
def single_sign_on(settings, shop_team):
    settings.ULLAGE_OIDC_CLIENT_ID = "ullage"
    settings.ULLAGE_OIDC_CLIENT_SECRET = "the-client-secret"
    settings.ULLAGE_OIDC_ADMIN_GROUPS = ["platform"]
    GroupMapping.objects.create(group="shop-developers").teams.add(shop_team)
    GroupMapping.objects.create(group="accounting", role="finance")


@pytest.fixture
def provider(provider_url, single_sign_on, settings):
    settings.ULLAGE_OIDC_ISSUER = provider_url
    return Provider(provider_url)


def pass_recheck_time():
    interval = timedelta(seconds=django_settings.ULLAGE_OIDC_RECHECK_SECONDS)
    User.objects.update(oidc_confirmed_at=F("oidc_confirmed_at") - interval)
