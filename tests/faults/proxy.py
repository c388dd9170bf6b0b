"""A loopback proxy in front of a lab's API server, which breaks the requests that a test picks."""

import contextlib
import gzip
import http.client
import json
import ssl
import threading
import time
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    path: str
    query: dict
    headers: http.client.HTTPMessage

    @property
    def resource(self):
        return self.path.rsplit("/", 1)[-1]

    @property
    def purpose(self):
        """`watch`, `list` (a first page), `continue` (a later one) or `other`."""
        for name in ("watch", "continue"):
            if name in self.query:
                return name
        return "list" if int(self.query.get("limit", 0)) > 1 else "other"


class Proxy:
    def __init__(self, lab):
        self.lab = lab
        self.requests = []
        self.hits = 0  # requests that met a fault
        self.clock_offset = 0  # seconds added to the Date header
        self.closing = threading.Event()
        self._rules = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Exchange)
        self._server.proxy = self
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(lab.certificate, lab.key)
        self._server.socket = tls.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        port = self._server.server_port
        self.url = f"https://127.0.0.1:{port}"
        self.kubeconfig = lab.write_kubeconfig(f"proxy-{port}", {"token": lab.token}, server=self.url)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def inject(self, fault, resource=None, purpose=None, *, times=float("inf")):
        """Lets `fault(exchange)` answer the next `times` requests that match."""
        self._rules.append([fault, resource, purpose, times])

    def heal(self):
        self._rules = []

    def seen(self, resource, purpose):
        return [r for r in self.requests if (r.resource, r.purpose) == (resource, purpose)]

    def fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                fault, resource, purpose, times = rule
                if times and resource in (None, request.resource) and purpose in (None, request.purpose):
                    rule[-1] -= 1
                    self.hits += 1
                    return fault
        return forward


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.proxy = self.server.proxy
        url = urlsplit(self.path)
        self.proxy.fault_for(Request(url.path, dict(parse_qsl(url.query)), self.headers))(self)

    @contextlib.contextmanager
    def upstream(self):
        with contextlib.closing(self.proxy.lab.connect()) as link:
            link.putrequest("GET", self.path, skip_host=True, skip_accept_encoding=True)
            for name, value in self.headers.items():
                link.putheader(name, value)
            link.endheaders()
            yield link.getresponse()

    def fetch(self):
        """The real server's whole reply, decompressed."""
        with self.upstream() as reply:
            body = reply.read()
            return gzip.decompress(body) if reply.headers.get("Content-Encoding") else body

    def begin(self, code, headers=()):
        self.send_response(code)
        for name, value in {**dict(headers), "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, data):
        """Empty data ends the reply."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, code, body, headers=()):
        self.begin(code, headers)
        if body:
            self.send(body)
        self.send(b"")

    def date_time_string(self, timestamp=None):
        return formatdate(time.time() + self.proxy.clock_offset, usegmt=True)

    def log_message(self, *_):
        pass


def forward(exchange):
    with exchange.upstream() as reply:
        kept = ("Content-Type", "Content-Encoding", "Retry-After")
        exchange.begin(reply.status, {name: reply.headers[name] for name in kept if name in reply.headers})
        while chunk := reply.read1(1 << 16):
            exchange.send(chunk)
        exchange.send(b"")


def _status(code, message):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}


def status(code, message="injected", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda exchange: exchange.reply(code, json.dumps(_status(code, message)).encode(), headers)


def body(content, code=200, headers=()):
    return lambda exchange: exchange.reply(code, content, headers)


def stall(exchange):
    exchange.proxy.closing.wait()


def trickle(opening):
    """Sends `opening` and then blanks, too often for any read timeout."""

    def fault(exchange):
        exchange.wfile.write(opening)
        while not exchange.proxy.closing.wait(0.02):
            exchange.wfile.write(b" ")

    return fault


def cut(exchange):
    """Drops the connection half way through a list, or through a watch's second event."""
    with exchange.upstream() as reply:
        exchange.begin(reply.status, {"Content-Encoding": reply.headers.get("Content-Encoding", "identity")})
        if "watch=" in exchange.path:
            exchange.send(reply.readline())
            data = reply.readline()
        else:
            data = reply.read()
        exchange.send(data[: len(data) // 2])
    exchange.close_connection = True


def end_watch(*, after, code=None, message="injected"):
    """Passes on `after` events and ends cleanly, with an ERROR event if there is a `code`."""

    def fault(exchange):
        with exchange.upstream() as reply:
            lines = [reply.readline() for _ in range(after)]
        if code:
            lines.append(json.dumps({"type": "ERROR", "object": _status(code, message)}).encode() + b"\n")
        exchange.reply(200, b"".join(lines))

    return fault


def replace(old, new):
    """Swaps bytes in the real reply."""

    def fault(exchange):
        if "watch=" not in exchange.path:
            return exchange.reply(200, exchange.fetch().replace(old, new))
        with exchange.upstream() as reply:
            exchange.begin(200)
            for line in reply:
                exchange.send(line.replace(old, new))
            exchange.send(b"")

    return fault


def after(action, then=forward):
    """Runs `action` while the client waits for its answer."""

    def fault(exchange):
        action()
        then(exchange)

    return fault
