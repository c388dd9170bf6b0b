"""An earlier commit of Ullage, to measure against. It runs with today's dependencies."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

from benchmarks.bench import ROOT, Bench
from tests.support.installation import Installation


class EarlierCommit:
    """That commit's code, with an installation that it has migrated."""

    def __init__(self, bench: Bench, source: Path) -> None:
        self._source = source
        settings = {"ULLAGE_DATABASE_URL": bench.postgres.create_database()} if bench.postgres else {}
        self.installation = Installation(source.with_name(f"{source.name}-installation"), **settings)
        self._python("capacity", "migrate")

    @classmethod
    def unpack(cls, bench: Bench, commit: str) -> "EarlierCommit | None":
        """Returns None without git, or in a copy of the source that lacks the commit."""
        try:
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return None
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(bench.folder / commit, filter="data")
        return cls(bench, bench.folder / commit)

    def probe(self, *words: object) -> dict[str, Any]:
        return json.loads(self._python("benchmarks.probe", *words).splitlines()[-1])

    def _python(self, module: str, *words: object) -> str:
        """`-m` puts the working folder first on the path, so that commit's modules hide today's."""
        command = [sys.executable, "-m", module, *map(str, words)]
        done = subprocess.run(
            command, env=self.installation.env, cwd=self._source, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{words} ended with {done.returncode}:\n{done.stderr}")
        return done.stdout
