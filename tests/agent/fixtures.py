"""A kubelet's recorded replies behind a real socket."""

import pytest

from tests.kube.podresources.replay import ReplayedKubelet


@pytest.fixture
def replayed_kubelet():
    with ReplayedKubelet() as kubelet:
        yield kubelet


@pytest.fixture
def recorded_cluster(db):
    """The 1.34 recording with its checkpoint. Nothing is stored until its `snapshot` is called."""
    from tests.agent.recorded import RecordedCluster

    return RecordedCluster()
