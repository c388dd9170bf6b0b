"""What pushing a large cluster costs: on the network, in the sender and in the web server."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Row, bound
from benchmarks.fleet import Fleet
from benchmarks.replay_server import ReplayServer
from capacity.push.message import MAX_BYTES
from tests.faults.ledger import Ledger
from tests.faults.relay import Relay
from tests.support.processes import wait_for


def _peak_mb(pid: int | str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def pushing(bench: Bench) -> Iterator[Row]:
    pods, ullage = bench.sized(150_000), bench.installation(ULLAGE_WEB_WORKERS="1")
    made = ullage.run("token", "create", "--name", "fleet", "--role", "collector", "--cluster", "fleet")
    ullage.env["ULLAGE_TOKEN"] = made.stdout.strip()
    web, ledger = ullage.serve("--no-collect").popen.pid, Ledger.of(ullage)
    with ReplayServer(Fleet(pods)) as server, Relay(int(ullage.url.rpartition(":")[2])) as relay:
        flags = ("--cluster", "fleet", "--kubeconfig", server.write_kubeconfig(ullage.folder / "kubeconfig"))
        started = time.monotonic()
        sender = ullage.start("ullage", "push", "--server", relay.url, *flags, "--interval", "10")
        wait_for(lambda: ledger.last_snapshot, "the first snapshot", seconds=600)
        seconds = time.monotonic() - started
        wait_for(lambda: len(relay.messages) > 1, "a snapshot without changes")
        server.replace_pods(pods // 100)
        changed_at = time.time()
        wait_for(lambda: ledger.last_snapshot > changed_at + 1, "the changes")
        first, quiet, *later = map(len, relay.messages)
        sender_mb = _peak_mb(sender.popen.pid)
    (worker,) = Path(f"/proc/{web}/task/{web}/children").read_text().split()
    assert ledger.query("SELECT count(*) FROM history_podspan") == [(pods + pods // 100,)]
    figures = (
        f"stored after {seconds:.0f} s; then {quiet} B without a change, {sum(later) / 1000:.0f} kB for 1%"
    )
    yield bound(f"The first message of {pods:,} pushed pods", first / 1000, MAX_BYTES / 1000, "kB", figures)
    yield bound("The sender's resident memory", sender_mb, 500, "MB")
    yield bound("That of the web process that stores it", _peak_mb(worker), 500, "MB")
