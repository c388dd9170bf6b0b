import pytest


@pytest.fixture
def tenants(db):
    """The cluster of `tests.scope.world`. Its teams own their namespaces, and have no grants."""
    from tests.scope.world import World

    return World()
