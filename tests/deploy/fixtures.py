import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def remote_kubeconfig(lab):
    """Unattended credentials for the lab, made as docs/install.md says."""
    lab.apply(ROOT / "deploy/remote/reader.yaml")
    env = os.environ | lab.env | {"PATH": f"{lab._prefix / 'bin'}:{os.environ['PATH']}"}
    command = [ROOT / "deploy/remote/make-kubeconfig", "edge"]
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout
