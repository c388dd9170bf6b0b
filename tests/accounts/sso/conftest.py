import pytest

from accounts.models import GroupMapping
from tests.accounts.sso.provider import CLIENT, Provider


@pytest.fixture(scope="session")
def running_provider(tmp_path_factory):
    provider = Provider(tmp_path_factory.mktemp("provider"))
    yield provider
    provider.process.stop()


@pytest.fixture
def provider(running_provider, settings, shop_team):
    """Ullage is set up for it, with three groups mapped."""
    for name, value in CLIENT.items():
        setattr(settings, name, value)
    settings.ULLAGE_OIDC_ISSUER = running_provider.url
    settings.ULLAGE_OIDC_ADMIN_GROUPS = ["platform"]
    GroupMapping.objects.create(group="shop-developers").teams.add(shop_team)
    GroupMapping.objects.create(group="accounting", role="finance")
    return running_provider
