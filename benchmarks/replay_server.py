"""Serves a `Fleet` as an API server would: lists in pages, and a watch that replays changes."""

import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from benchmarks.fleet import Fleet


class ReplayServer(ThreadingHTTPServer):
    """A context manager. With `hangs`, it takes requests and never answers them."""

    request_queue_size = 128

    def __init__(self, fleet: Fleet, *, hangs: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fleet = fleet
        self.hangs = hangs
        self.closing = threading.Event()
        self.events: list[bytes] = []  # the one at index n has the resourceVersion n + 2
        self.requests = 0
        self._rng = random.Random(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client closes a watch as soon as it has caught up."""

    def replace_pods(self, count: int, *, moves: bool = False) -> None:
        """A new pod is like the old one and on its node, unless it `moves`: then both differ."""
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        for number in self._rng.sample(range(self.fleet.pods), count):
            self._emit(b"DELETED", self.fleet.pod(number, len(self.events) + 2))
            self.fleet.generation[number] += 1
            if moves:
                self.fleet.moved.add(number)
            self._emit(b"ADDED", self.fleet.pod(number, len(self.events) + 2, now))

    def write_kubeconfig(self, path: Path) -> Path:
        config = {
            "current-context": "fleet",
            "clusters": [{"name": "fleet", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "users": [{"name": "fleet", "user": {}}],
            "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "fleet"}}],
        }
        path.write_text(json.dumps(config))
        return path

    def _emit(self, kind: bytes, pod: bytes) -> None:
        self.events.append(b'{"type": "%s", "object": %s}\n' % (kind, pod))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ReplayServer

    def do_GET(self) -> None:
        self.server.requests += 1
        if self.server.hangs:
            self.server.closing.wait()
            return
        url = urlsplit(self.path)
        body = self._answer(url.path, dict(parse_qsl(url.query)))
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_: object) -> None:
        pass

    def _answer(self, path: str, query: dict[str, str]) -> bytes | None:
        fleet, plural = self.server.fleet, path.rpartition("/")[2]
        if "openshift" in path or "metrics" in path:
            return None
        if plural in ("version", "kube-system"):
            return b'{"gitVersion": "v1.34.3", "metadata": {"uid": "fleet"}}'
        if "watch" in query:
            return b"".join(self.server.events[int(query["resourceVersion"]) - 1 :])
        first = int(query.get("continue", 0))
        total = 0 if "fieldSelector" in query else fleet.count(plural)
        last = min(total, first + int(query.get("limit", total)))
        version = len(self.server.events) + 1 if plural == "pods" else 1
        metadata = {"resourceVersion": str(version), "continue": str(last) if last < total else ""}
        items = b",".join(fleet.item(plural, number) for number in range(first, last))
        return b'{"kind": "List", "metadata": %s, "items": [%s]}' % (json.dumps(metadata).encode(), items)
