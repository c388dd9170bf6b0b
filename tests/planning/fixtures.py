import pytest


@pytest.fixture
def hub(db, tmp_path):
    """The cluster of `tests.planning.hub`. Its only x1.xlarge node has been scaled away."""
    from tests.planning.hub import Hub

    return Hub(tmp_path)
