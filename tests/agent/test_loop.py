"""The agent against a real socket, and an HTTP server that gives the faults Ullage itself does not."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise

import pytest
from msgspec.structs import replace

from capacity.agent.client import Misconfigured
from capacity.agent.loop import HEARTBEAT, Agent
from capacity.agent.sender import Sender
from capacity.kube.podresources import read_node
from capacity.kube.podresources.errors import KubeletError
from capacity.kube.podresources.report_format import parse_report


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        report = parse_report(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, body = self.server.faults.pop(0) if self.server.faults else (204, {}, "")
        if status is None:
            return
        if status == 204:
            self.server.taken.append(report)
            self.server.tokens.append(self.headers["Authorization"])
        self.send_response_only(status)
        for name, value in {
            "Date": formatdate(time.time() + self.server.ahead, usegmt=True),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.taken, server.tokens, server.ahead = [], [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


class Run:
    """An agent whose waits take no time."""

    def __init__(self, kubelet, server, token_file):
        self.now, self.kubelet, self.token_file = 1_000_000.0, kubelet, token_file
        self.agent = Agent(
            self.read, Sender(server.url, token_file=token_file), interval=10, clock=lambda: self.now
        )

    def read(self):
        return replace(read_node(self.kubelet.socket, "lab-node"), taken=int(self.now))

    def steps(self, count=1):
        for _ in range(count):
            wait = self.agent.step()
            self.now += wait
        return wait


@pytest.fixture
def run(replayed_kubelet, server, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    return Run(replayed_kubelet, server, tmp_path / "token")


def test_an_unchanged_node_sends_only_heartbeats(run, server):
    run.steps(20)
    times = [report.taken for report in server.taken[1:]]
    assert len(times) == 4
    assert all(HEARTBEAT - 20 <= later - earlier <= HEARTBEAT for earlier, later in pairwise(times))


def test_a_change_is_sent_at_once(run, server):
    run.steps(3)
    run.kubelet.replies["List"] = b""
    run.steps()
    assert [len(report.pods) for report in server.taken] == [12, 12, 0]


def test_it_outlasts_a_kubelet_restart_and_sends_nothing_meanwhile(run, server, caplog):
    run.steps()
    run.kubelet.stop()
    run.steps(12)
    assert (len(server.taken), caplog.text.count("Trying again")) == (1, 1)
    run.kubelet.start()
    run.steps()
    assert len(server.taken) == 2


@pytest.mark.parametrize("status", [None, 401, 409, 429, 502], ids=lambda status: str(status or "hang-up"))
def test_it_outlasts_a_server_outage_and_then_sends_a_new_reading(run, server, status):
    run.steps()
    server.faults = [(status, {}, "")] * 5
    run.steps(5)
    back = int(run.now)
    run.steps()
    assert [report.taken for report in server.taken[1:]] == [back]


def test_it_waits_as_long_as_the_server_asks(run, server):
    server.faults = [(429, {"Retry-After": "45"}, "")]
    assert run.steps() == 45


def test_it_stamps_reports_with_the_servers_time(run, server):
    server.ahead, server.faults = -3600, [(409, {}, "")]
    run.steps()
    now = run.now
    run.steps()
    assert server.taken[0].taken == pytest.approx(now - 3600, abs=30)


def test_a_rotated_token_is_picked_up(run, server):
    run.steps()
    run.token_file.write_text("newer")
    run.steps()
    assert server.tokens == ["Bearer secret", "Bearer newer"]


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ((401, {}, "<p>Bearer secret</p>"), "needs a valid token"),
        ((403, {}, json.dumps({"detail": "Wrong cluster."})), "Wrong cluster."),
        ((302, {"Location": "/elsewhere"}, ""), "redirect"),
        ((200, {}, "Sign in"), "Check --server"),
    ],
)
def test_a_wrong_set_up_fails_at_the_start(run, server, fault, says):
    server.faults = [fault]
    with pytest.raises(Misconfigured, match=says) as raised:
        run.steps()
    assert "secret" not in str(raised.value)


def test_a_missing_socket_fails_at_the_start(run):
    run.kubelet.stop()
    with pytest.raises(KubeletError, match="no socket"):
        run.steps()


@pytest.mark.parametrize(
    "address", ["ullage", "file:///x", "https://user:pw@127.0.0.1", "http://127.0.0.1:x"]
)
def test_the_address_is_checked(address):
    with pytest.raises(Misconfigured, match="--server must be"):
        Sender(address)


@pytest.mark.parametrize(("token", "says"), [("", "no token"), ("Bearer abc", "nothing else")])
def test_the_token_is_checked(monkeypatch, server, token, says):
    monkeypatch.setenv("ULLAGE_TOKEN", token)
    with pytest.raises(Misconfigured, match=says):
        Sender(server.url)
