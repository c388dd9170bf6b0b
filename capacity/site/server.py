"""The web server, and the collector that runs beside it as a child process."""

import os
import socket
from collections.abc import Callable
from typing import Any

from django.db import connections
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from capacity.environment import whole_number
from capacity.errors import UllageError
from capacity.site.child import CollectorProcess

_SILENT_UPLOAD_SECONDS = 30


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UllageError(f"Cannot listen on {host}:{port}: {cause}. Choose another with --bind.") from None


def run_server(listener: socket.socket, *, collect: bool, when_ready: Callable[[], None]) -> None:
    """Serves until SIGTERM or SIGINT, and then raises SystemExit."""
    collector = CollectorProcess()
    application = _Application(
        bind=f"fd://{listener.detach()}",
        worker_class="gthread",
        workers=whole_number("ULLAGE_WEB_WORKERS", 2, least=1),
        threads=8,
        preload_app=True,
        graceful_timeout=10,
        loglevel="warning",
        control_socket_disable=True,
        worker_tmp_dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
        pre_request=_limit_silence,
        when_ready=lambda arbiter: when_ready(),
        on_exit=lambda arbiter: collector.stop(),
    )

    class Supervisor(Arbiter):
        def manage_workers(self) -> None:
            super().manage_workers()
            if collect:
                collector.keep_running()

    Supervisor(application).run()


def _limit_silence(worker: object, request: Any) -> None:
    """A sender whose connection is dropped in mid-upload would otherwise keep its thread for ever."""
    request.unreader.sock.settimeout(None if request.method in ("GET", "HEAD") else _SILENT_UPLOAD_SECONDS)


class _Application(BaseApplication):
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from capacity.site.wsgi import application

        connections.close_all()  # a connection must not cross a fork
        return application
