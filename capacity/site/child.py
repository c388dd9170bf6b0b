"""Keeps `ullage collect` running beside the web server or a Celery worker."""

import os
import subprocess
import sys
import time
from contextlib import suppress

_RESTART_SECONDS = 5


class CollectorProcess:
    def __init__(self, *flags: str) -> None:
        self.flags = flags
        self.process: subprocess.Popen[bytes] | None = None
        self.started = float("-inf")

    def keep_running(self) -> None:
        if self.process and self.process.poll() is None:
            return
        if time.monotonic() - self.started >= _RESTART_SECONDS:
            self.started = time.monotonic()
            command = [sys.executable, "-P", "-m", "capacity", "collect", "--parent", str(os.getpid())]
            self.process = subprocess.Popen([*command, *self.flags], stdin=subprocess.DEVNULL)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(8)
            self.process.kill()
