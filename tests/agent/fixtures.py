"""A kubelet's recorded replies behind a real socket."""

import pytest

from tests.kube.podresources.replay import ReplayedKubelet


@pytest.fixture
def replayed_kubelet():
    with ReplayedKubelet() as kubelet:
        yield kubelet
