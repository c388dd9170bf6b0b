"""Private Postgres and Redis servers on loopback."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import Process, free_port, is_listening


def find_program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or pytest.skip(f"{name} is not installed")


class Service:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def restart(self):
        self.stop()
        self.start()


class Postgres(Service):
    def __init__(self, *, durable=False):
        self.flags = [] if durable else ["-F"]  # no fsync
        initdb = find_program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        self.bin = Path(initdb).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="ullage-postgres-"))
        self.port = free_port()
        self.numbers = itertools.count()
        self.options = {"cwd": self.folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            account = pwd.getpwnam("nobody")
            os.chown(self.folder, account.pw_uid, account.pw_gid)
            self.options |= {"user": account.pw_uid, "group": account.pw_gid}
        command = [
            initdb,
            "-D",
            "data",
            "-U",
            "ullage",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(command, check=True, capture_output=True, **self.options)

    def start(self):
        command = [
            self.bin / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            self.port,
            "-k",
            "",
            *self.flags,
        ]
        self.process = Process(command, self.folder / "log", **self.options)
        self.process.wait_until(self._answers, "Postgres answered")

    def stop(self):
        self.process.stop(signal.SIGINT)

    def url(self, name="postgres"):
        return f"postgresql://ullage@127.0.0.1:{self.port}/{name}"

    def create_database(self, template=None):
        """The URL of a new database: empty, or a copy of the one at the URL `template`."""
        name = f"ullage_{next(self.numbers)}"
        source = template.rpartition("/")[2] if template else "template1"
        with psycopg.connect(self.url(), autocommit=True) as link:
            link.execute(f"CREATE DATABASE {name} TEMPLATE {source}")
        return self.url(name)

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    def __init__(self):
        self.program = find_program("redis-server")
        self.folder = Path(tempfile.mkdtemp(prefix="ullage-redis-"))
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [self.program, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.process = Process(command, self.folder / "log", cwd=self.folder)
        self.process.wait_until(lambda: is_listening(self.port), "Redis listened")

    def stop(self):
        self.process.stop()
