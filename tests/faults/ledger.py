"""Compares what is stored with what an independent watch saw."""

import contextlib
import itertools
import sqlite3
from collections import defaultdict

import psycopg

from tests.faults.churn import NODE

# An event can be stamped just before a snapshot and written just after it. It then counts from that snapshot.
MAX_LATENESS = 2


def connect(installation, timeout=60):
    if url := installation.env.get("ULLAGE_DATABASE_URL"):
        return contextlib.closing(psycopg.connect(url, autocommit=True))
    path = installation.data_dir / "ullage.sqlite3"
    return contextlib.closing(sqlite3.connect(path, timeout=timeout, isolation_level=None))


class Ledger:
    """`query` runs SQL on the database under test, which holds one cluster, and returns the rows."""

    def __init__(self, query):
        self.query = query

    @classmethod
    def of(cls, installation):
        def query(sql):
            with connect(installation) as link:
                return link.execute(sql).fetchall()

        return cls(query)

    def cluster(self, *columns):
        rows = self.query(f"SELECT {', '.join(columns)} FROM history_cluster")
        assert len(rows) <= 1
        return rows[0] if rows else (None,) * len(columns)

    @property
    def last_snapshot(self):
        return self.cluster("last_snapshot")[0]

    def stretches(self):
        return self.query('SELECT start, "end", coverage FROM history_stretch ORDER BY start')

    def coverages(self):
        return [coverage for *_, coverage in self.stretches()]

    def contents(self):
        """Everything that a failed snapshot must leave alone."""
        tables = ("podspan", "objectspan", "stretch", "currenttally", "trendpoint")
        rows = {table: self.query(f"SELECT * FROM history_{table} ORDER BY id") for table in tables}
        return rows | {"cluster": self.cluster("uid", "first_snapshot", "last_snapshot", "cursors")}

    def check(self, churn):
        """No second is billed twice or wrongly, and any that is not billed is reported as uncertain.

        Call it when the churn has stopped and a later snapshot is stored.
        """
        first, last = self.cluster("first_snapshot", "last_snapshot")
        stretches = self.stretches()
        edges = [first, *itertools.chain.from_iterable(row[:2] for row in stretches), last]
        assert edges[::2] == edges[1::2], f"the stretches leave a hole or overlap: {stretches}"
        uncertain = {
            s for start, end, coverage in stretches if coverage != "replayed" for s in range(start, end)
        }

        spans = defaultdict(list)
        columns = 'uid, start, "end", starts_late, ends_late'
        where = f"namespace = '{churn.namespace}' AND node = '{NODE}'"
        for uid, *span in self.query(f"SELECT {columns} FROM history_podspan WHERE {where}"):
            spans[uid].append(span)
        assert spans.keys() <= churn.lives.keys()
        still_open = {uid for uid, own in spans.items() if any(end is None for _, end, *_ in own)}
        assert still_open == {uid for uid, life in churn.lives.items() if life.end is None}

        millicore_seconds = 0
        for uid, life in churn.lives.items():
            billed = [s for start, end, *_ in spans[uid] for s in range(start, last if end is None else end)]
            lived = set(range(max(first, life.start), min(last, life.end or last)))
            early, late = _leeway(spans[uid], life)
            story = f"{life}, stored as {spans[uid]}, in {stretches}"
            assert len(billed) == len(set(billed)), f"billed twice: {story}"
            assert set(billed) - late <= lived, f"billed for time that it did not live: {story}"
            assert lived - set(billed) - early <= uncertain, f"not billed, and not reported: {story}"
            millicore_seconds += life.millicores * len(billed)
        assert millicore_seconds > 0
        return millicore_seconds


def _leeway(spans, life):
    """The seconds that may be missing at a pod's start, and added at its end, because an event came late."""
    early = range(life.start, life.start + MAX_LATENESS) if any(span[2] for span in spans) else ()
    late = range(life.end, life.end + MAX_LATENESS) if any(span[3] for span in spans) else ()
    return set(early), set(late)
