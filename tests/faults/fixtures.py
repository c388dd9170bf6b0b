"""Fixtures for breaking things on purpose."""

import threading

import pytest

from tests.faults.proxy import Proxy
from tests.faults.tunnel import Tunnel
from tests.lab.lab import Lab


@pytest.fixture(scope="session")
def bare_lab():
    """An API server with no controllers, so that nothing changes unless a test changes it."""
    with Lab(apiserver_only=True) as shared:
        yield shared


@pytest.fixture
def proxy(bare_lab):
    with Proxy(bare_lab) as running:
        yield running


@pytest.fixture
def tunnel(bare_lab):
    with Tunnel(bare_lab) as running:
        threading.Thread(target=running.serve_forever, args=[0.02], daemon=True).start()
        yield running
        running.shutdown()
