"""A pushed cluster and a directly read one bill the same, whatever happens between the sender and the server.

Both are the same lab under churn, and each has an installation of its own.
"""

import contextlib
import random
import sqlite3
import threading
import time
from collections import Counter
from decimal import Decimal

import pytest
import requests

from capacity.history.times import format_time
from tests.faults import relay as faults
from tests.faults.ledger import MAX_LATENESS, Ledger
from tests.support.installation import Installation
from tests.support.processes import free_port, is_listening, wait_for

# At this price, each millicore costs a cent a second.
RATES = "resource,price,per,from\ncpu,36000,hour,2020-01-01\nmemory,0,hour,2020-01-01\n"


class Pushing:
    """Each public method that takes no argument is a fault, and returns when it has struck."""

    def __init__(self, installation, relay, kubeconfig, rng):
        self.installation, self.relay, self.rng = installation, relay, rng
        self.ledger, self.queue = Ledger.of(installation), installation.folder / "queue"
        made = installation.run("token", "create", "--name", "lab", "--role", "collector", "--cluster", "lab")
        installation.env |= {"ULLAGE_TOKEN": made.stdout.strip(), "ULLAGE_SNAPSHOT_INTERVAL": "1"}
        self._flags = ("--server", relay.url, "--cluster", "lab", "--kubeconfig", kubeconfig)
        self._start_server()
        self._start_sender()

    def _start_server(self):
        self.server = self.installation.start(
            "ullage", "serve", "--bind", f"127.0.0.1:{self.relay.upstream_port}"
        )
        self.server.wait_until(lambda: "is serving" in self.server.output, "it served")

    def _start_sender(self):
        self.sender = self.installation.start(
            "ullage", "push", *self._flags, "--queue", self.queue, "--queue-size", "3Ki"
        )

    def recovers(self, what):
        now = int(time.time())
        self.sender.wait_until(lambda: (self.ledger.last_snapshot or 0) > now, f"a snapshot after {what}")

    def _strike(self, fault):
        struck = threading.Event()

        def once(exchange):
            try:
                fault(exchange)
            finally:
                struck.set()

        self.relay.faults.append(once)
        wait_for(struck.is_set, "a message", pause=0.02)

    def _kill(self, process):
        """Half of the kills come while the server is storing a message."""
        if self.rng.random() < 0.5:
            time.sleep(self.rng.random())
        else:
            delay = self.rng.random() / 15
            self._strike(
                lambda exchange: faults.forward(exchange, lambda: (time.sleep(delay), process.kill()))
            )
        process.kill()

    def _post(self, body):
        headers = {"Authorization": f"Bearer {self.installation.env['ULLAGE_TOKEN']}"}
        url = f"http://127.0.0.1:{self.relay.upstream_port}/api/v1/push/"
        reply = requests.post(url, body, headers=headers, timeout=60)
        assert reply.status_code in (200, 409, 429), reply.text

    def _queued(self):
        with contextlib.closing(sqlite3.connect(self.queue)) as link:
            return [body for (body,) in link.execute("SELECT body FROM message ORDER BY number")]

    def kill_sender(self):
        self._kill(self.sender)
        self._start_sender()

    def kill_server(self):
        self._kill(self.server)
        wait_for(lambda: not is_listening(self.relay.upstream_port), "its port")
        self._start_server()

    def cut_connection(self):
        kinds = [faults.cut_request, faults.lose_answer, faults.cut_answer, faults.damage, faults.status(502)]
        self._strike(self.rng.choice(kinds))

    def fill_queue(self):
        before, self.relay.is_down = self.sender.output.count("reached its limit"), True
        self.sender.wait_until(lambda: self.sender.output.count("reached its limit") > before, "a full queue")
        time.sleep(self.rng.random() * 2)
        self.relay.is_down = False

    def repeat_messages(self):
        for body in [self.relay.messages[-1], *self.rng.choices(self.relay.messages, k=4)]:
            self._post(body)

    def reorder_messages(self):
        self.relay.is_down = True
        bodies = wait_for(lambda: len(queued := self._queued()) >= 3 and queued, "three queued messages")
        for body in [*reversed(bodies), *self.rng.sample(bodies, len(bodies))]:
            self._post(body)
        self.relay.is_down = False

    def lose_queue(self):
        """The only one of these faults that may lose pods."""
        self.relay.is_down = True
        wait_for(self._queued, "a queued message")
        self.sender.kill()
        for path in self.queue.parent.glob("queue*"):
            path.unlink()
        self.relay.is_down = False
        self._start_sender()


HARMLESS = [
    "kill_sender",
    "kill_server",
    "cut_connection",
    "fill_queue",
    "repeat_messages",
    "reorder_messages",
]


def billed(ledger, churn):
    """Each pod's billed seconds, and the seconds by which a late event may have moved its start or end."""
    last, seconds, leeway = ledger.last_snapshot, set(), set()
    columns = 'uid, start, "end", starts_late, ends_late'
    query = f"SELECT {columns} FROM history_podspan WHERE namespace = '{churn.namespace}'"
    for uid, start, end, starts_late, ends_late in ledger.query(query):
        seconds |= {(uid, each) for each in range(start, last if end is None else end)}
        for edge in [start] * starts_late + [end] * ends_late:
            leeway |= {(uid, each) for each in range(edge - MAX_LATENESS, edge)}
    return seconds, leeway


@pytest.mark.parametrize(
    ("count", "seed"),
    [pytest.param(7, 1, marks=pytest.mark.long), pytest.param(200, 2, marks=pytest.mark.slow)],
)
@pytest.mark.timeout(3000)
def test_a_pushed_cluster_bills_what_a_directly_read_one_does(
    count, seed, installation, bare_lab, churn, tmp_path
):
    rng = random.Random(seed)
    plan = [*HARMLESS * (count // 6)][: count - 1 - count // 25] + ["lose_queue"] * (1 + count // 25)
    rng.shuffle(plan)
    direct = Installation(tmp_path / "direct", ULLAGE_SNAPSHOT_INTERVAL="1")
    with contextlib.closing(direct), faults.Relay(free_port()) as relay:
        direct.run("cluster", "add", "lab", "--kubeconfig", bare_lab.kubeconfig)
        direct.start("ullage", "collect")
        pushing = Pushing(installation, relay, bare_lab.kubeconfig, rng)
        ledgers = pushing.ledger, Ledger.of(direct)
        pushing.recovers("the start")
        for name in plan:
            getattr(pushing, name)()
            pushing.recovers(name)
        churn.stop()
        stopped = int(time.time())
        wait_for(lambda: all((each.last_snapshot or 0) > stopped for each in ledgers), "the last snapshots")
        installation.close()

    # Each by itself: no second is billed twice or wrongly, and a lost one lies in a reported period.
    for ledger in ledgers:
        ledger.check(churn)
    gaps = [(start, end) for start, end, coverage in pushing.ledger.stretches() if coverage != "replayed"]
    assert 1 <= len(gaps) <= plan.count("lose_queue")
    gaps += [(start, end) for start, end, coverage in ledgers[1].stretches() if coverage != "replayed"]

    # Against each other, second by second and then in money.
    first = max(ledger.cluster("first_snapshot")[0] for ledger in ledgers)
    last = min(ledger.last_snapshot for ledger in ledgers)
    (ours, our_leeway), (theirs, their_leeway) = (billed(ledger, churn) for ledger in ledgers)
    differing = {(uid, at) for uid, at in ours ^ theirs if first <= at < last}
    reported = {(uid, at) for uid, at in differing if any(start <= at < end for start, end in gaps)}
    assert differing - reported <= our_leeway | their_leeway
    totals = []
    for each in (installation, direct):
        each.run("rates", "import", "-", stdin=RATES)
        rows = each.report("chargeback", "--from", format_time(first), "--to", format_time(last))
        totals += [Decimal(row["total"]) for row in rows if row["group"] == churn.namespace]
    cents = sum(churn.lives[uid].millicores * (1 if (uid, at) in ours else -1) for uid, at in differing)
    assert (totals[0] - totals[1]) * 100 == cents
    print(f"\n{len(plan)} faults in {last - first} s: {dict(Counter(plan))}")
    print(f"{len(churn.lives)} pods and {len(theirs)} pod-seconds. Pushed {totals[0]}, direct {totals[1]}.")
    print(f"Lost and reported: {len(reported)} s. Moved by a late event: {len(differing - reported)} s.")
