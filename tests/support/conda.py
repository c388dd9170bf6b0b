"""Programs from conda-forge, fetched once into the user's cache."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ullage-tests"


def conda_program(package, program):
    path = CACHE / package / "bin" / program
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            if not shutil.which("micromamba"):
                return shutil.which(program) or pytest.skip(f"{program} or micromamba is needed")
            command = [
                "micromamba",
                "create",
                "-y",
                "-q",
                "-p",
                CACHE / package,
                "-c",
                "conda-forge",
                package,
            ]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                pytest.skip(f"{package} could not be installed: {done.stderr[-300:]}")
    return path
