"""Ullage's real processes, collecting every second, and ways to catch them at a bad moment."""

import contextlib
import sqlite3
import threading
import time
from decimal import Decimal
from pathlib import Path

from capacity.history.times import format_time
from tests.faults import proxy as faults
from tests.faults.ledger import Ledger, connect
from tests.support.processes import wait_for

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


class Deployment:
    def __init__(self, installation, proxy):
        self.installation = installation
        self.proxy = proxy
        self.url = installation.env.get("ULLAGE_DATABASE_URL")
        self.ledger = Ledger.of(installation)
        self.query = self.ledger.query
        installation.env["ULLAGE_SNAPSHOT_INTERVAL"] = "1"
        installation.run("cluster", "add", "lab", "--kubeconfig", proxy.kubeconfig)

    def celery(self, *args):
        return self.installation.start("celery", "-A", "capacity.site", *args)

    def worker(self):
        name = f"worker-{len(self.installation.processes)}"
        return self.celery(
            "worker", "--concurrency", "2", "--hostname", name, "--without-mingle", "-l", "info"
        )

    def collects(self, snapshots=2):
        """Returns once that many snapshots, all taken from now on, are stored."""
        seen = int(time.time())
        for _ in range(snapshots):
            wait_for(lambda seen=seen: (self.ledger.last_snapshot or 0) > seen, "a snapshot", 150)
            seen = self.ledger.last_snapshot

    def finish(self, churn):
        """Checks the invariant in the tables, and then in the chargeback that people see."""
        self.collects()
        churn.stop()
        self.collects(1)
        self.installation.close()
        millicore_seconds = self.ledger.check(churn)
        first, last = map(format_time, self.ledger.cluster("first_snapshot", "last_snapshot"))
        rows = self.installation.report("chargeback", "--from", first, "--to", last)
        (hours,) = (row["cpu_core_hours"] for row in rows if row["group"] == churn.namespace)
        # The smallest pod adds 0.000027 core-hours a second.
        assert abs(Decimal(str(hours)) - Decimal(millicore_seconds) / 3_600_000) < Decimal("0.00001")

    @contextlib.contextmanager
    def in_mid_replay(self):
        """A snapshot is waiting for the events that it asked for."""
        arrived, released = threading.Event(), threading.Event()
        self.proxy.inject(faults.after(lambda: (arrived.set(), released.wait())), "pods", "watch", times=1)
        wait_for(arrived.is_set, "a replay")
        try:
            yield
        finally:
            released.set()

    def in_mid_write(self):
        """A snapshot has written its spans, and has not committed. On SQLite it never will."""
        return self._held_on_postgres() if self.url else self._held_on_sqlite()

    @contextlib.contextmanager
    def _held_on_postgres(self):
        waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'history_stretch'::regclass"
        with connect(self.installation) as link:
            link.execute("BEGIN; LOCK history_stretch IN EXCLUSIVE MODE")
            wait_for(lambda: self.query(waiting), "a write")
            yield

    @contextlib.contextmanager
    def _held_on_sqlite(self):
        self.query(f"CREATE TRIGGER hold BEFORE UPDATE OF cursors ON history_cluster BEGIN {ENDLESS}; END")
        wait_for(self._stays_locked, "a write")
        yield
        self.query("DROP TRIGGER hold")

    def _stays_locked(self):
        with connect(self.installation, timeout=2) as link:
            try:
                link.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False


def collector_pid(server):
    """Of the child process in which this `ullage serve` collects."""
    pid = server.popen.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    (found,) = (child for child in children if b"\0collect\0" in Path(f"/proc/{child}/cmdline").read_bytes())
    return int(found)
