"""A forward proxy, as a company network has, that leads to one lab only."""

import select
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Tunnel(ThreadingHTTPServer):
    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), _Connect)
        self.lab = lab
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.targets = []


class _Connect(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.targets.append(self.path)
        with socket.create_connection(("127.0.0.1", self.server.lab.port)) as upstream:
            self.send_response(200)
            self.end_headers()
            peers = {self.connection: upstream, upstream: self.connection}
            while True:
                source = select.select(list(peers), [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                peers[source].sendall(data)

    def log_message(self, *_):
        pass
