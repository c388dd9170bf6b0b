"""Real Kubernetes clusters for tests."""

from contextlib import ExitStack

import pytest

from tests.lab.lab import Lab
from tests.lab.scenario import run_scenario


@pytest.fixture(scope="session")
def lab():
    """A control plane with no kubelet. It is shared: work in `lab.namespace()` and never restart it."""
    with Lab() as shared:
        yield shared


@pytest.fixture(scope="session")
def node_lab():
    """A cluster whose real kubelet runs scenario.yaml. It is shared: leave it as you found it."""
    with Lab(kubelet=True) as shared:
        run_scenario(shared)
        yield shared


@pytest.fixture
def make_lab():
    """Starts a private cluster, with the options of `Lab`, that ends with the test."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Lab(**options))
