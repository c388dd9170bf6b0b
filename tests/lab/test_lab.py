"""The lab's own controls, on which the fault tests rely."""

import json

import pytest

from tests.lab.lab import Lab
from tests.lab.scenario import run_scenario


@pytest.mark.slow
def test_restarts_keep_the_state_and_stopping_leaves_nothing():
    with Lab(kubelet=True) as lab:
        run_scenario(lab)
        pods = {pod["metadata"]["uid"] for pod in lab.pods()}
        lab.restart_kubelet()
        lab.restart_apiserver()
        assert {pod["metadata"]["uid"] for pod in lab.pods()} == pods
        assert json.loads(lab.checkpoint.read_text())["defaultCpuSet"] == "0,5-8,12-15"
    assert not lab.path.exists()
    with pytest.raises(ConnectionRefusedError):
        lab.pods()
