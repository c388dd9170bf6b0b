"""The Dockerfile's build steps, run in a folder instead of an image."""

import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.fixtures import ROOT
from tests.support.installation import Installation


@pytest.mark.parametrize("pins", ["deploy/requirements.txt", ".ci/constraints.txt"])
def test_the_pins_satisfy_the_project(pins):
    """If not, run `make requirements`."""
    versions = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / pins).read_text(), re.MULTILINE))
    for wanted in map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ):
        assert versions[canonicalize_name(wanted.name)] in wanted.specifier


@pytest.mark.slow
def test_the_build_stage_gives_a_working_command(tmp_path):
    stage = (ROOT / "Dockerfile").read_text().replace("\\\n", "").split("\nFROM ")[1]
    source, prefix = tmp_path / "source", tmp_path / "opt"
    for verb, rest in re.findall(r"^(COPY|RUN) (.*)", stage, re.MULTILINE):
        if verb == "RUN":
            script = rest.replace("/opt/ullage", str(prefix)).replace("python -m", f"{sys.executable} -m")
            subprocess.run(script, shell=True, check=True, cwd=source)
            continue
        *names, target = rest.split()
        (source / target).mkdir(parents=True, exist_ok=True)
        for name in names:
            assert f"!{name}\n" in (ROOT / ".dockerignore").read_text()
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, source / target, dirs_exist_ok=True)
            else:
                shutil.copy(ROOT / name, source / target)
    shutil.rmtree(source)
    before = set(prefix.rglob("*"))
    with closing(Installation(tmp_path / "home", programs=prefix / "bin")) as ullage:
        ullage.serve("--demo")
        assert ullage.get("/api/v1/namespaces/").json()["results"]
    assert set(prefix.rglob("*")) == before  # so it can be read-only
