"""A loopback proxy in front of an Ullage server, which breaks what `ullage push` sends."""

import contextlib
import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    """`faults` each answer one message. With a `certificate` it speaks TLS, as an ingress would."""

    def __init__(self, port, certificate=None):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.upstream_port = port
        self.faults, self.messages, self.is_down = [], [], False
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate.file, certificate.key_file)
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The server is killed on purpose, and the sender then sees its connection close."""


class _Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.is_down:
            return
        is_message = self.headers["Content-Type"] == "application/octet-stream"
        if is_message:
            self.server.messages.append(self.body)
        (self.server.faults.pop(0) if is_message and self.server.faults else forward)(self)

    do_POST = do_GET

    @contextlib.contextmanager
    def upstream(self, part=None):
        """Sends the request on, with only the first `part` bytes of its body if that is given."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)) as link:
            link.request(self.command, self.path, self.body[:part], dict(self.headers))
            yield link

    def reply(self, status, body, part=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:part])

    def log_message(self, *_):
        pass


def forward(exchange, meanwhile=lambda: None):
    with exchange.upstream() as link:
        meanwhile()
        reply = link.getresponse()
        exchange.reply(reply.status, reply.read())


def cut_request(exchange):
    with exchange.upstream(len(exchange.body) // 2):
        pass


def lose_answer(exchange):
    with exchange.upstream() as link:
        link.getresponse().read()


def cut_answer(exchange):
    with exchange.upstream() as link:
        reply = link.getresponse()
        exchange.reply(reply.status, reply.read(), 10)


def damage(exchange):
    exchange.body = exchange.body[:-9] + bytes(9)
    forward(exchange)


def status(code):
    return lambda exchange: exchange.reply(code, b"<html>A proxy's own page</html>")
