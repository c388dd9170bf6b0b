"""A hundred clusters that are due twice as often as the collectors can read them."""

import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import datetime
from itertools import pairwise

from benchmarks.bench import Bench, Row, probe, ratio
from benchmarks.fleet import Fleet
from benchmarks.replay_server import ReplayServer
from tests.support.installation import Installation
from tests.support.processes import wait_for
from tests.support.services import Redis

CLUSTERS, ROUNDS = 100, 4


def overload(bench: Bench) -> Iterator[Row]:
    """On Postgres, two Celery worker slots collect. On SQLite, the embedded collector does."""
    with Redis() if bench.postgres else nullcontext() as redis, ReplayServer(Fleet(150)) as server:
        ullage = bench.installation(ULLAGE_LOG_FORMAT="json", ULLAGE_REDIS_URL=redis.url if redis else "")
        probe(ullage, "add_clusters", server.write_kubeconfig(ullage.folder / "kubeconfig"), CLUSTERS)
        # With every cluster always due, the time between two of its snapshots is all that can be done.
        flat_out = statistics.mean(_gaps(ullage, interval=1, rounds=2))
        interval = max(1, round(flat_out / 2))
        waits = [gap - interval for gap in _gaps(ullage, interval=interval, rounds=ROUNDS)]
    row = ratio(
        "With twice the work, the longest wait against the mean", max(waits), statistics.mean(waits), 2
    )
    yield row._replace(figures=f"{row.figures}; due every {interval} s, and a round takes {flat_out:.0f} s")


def _gaps(ullage: Installation, *, interval: int, rounds: int) -> list[float]:
    """Returns the times between each cluster's snapshots, after a first round that is left out."""
    ullage.env["ULLAGE_SNAPSHOT_INTERVAL"] = str(interval)
    commands = ("worker", "beat") if ullage.env["ULLAGE_REDIS_URL"] else ("collect",)
    collector, *others = (ullage.start("ullage", command) for command in commands)

    def snapshots() -> dict[str, list[float]]:
        times = defaultdict(list)
        for at, name in re.findall(r'"time": "([^"]+)".*Snapshot of (cluster-\d+)', collector.output):
            times[name].append(datetime.fromisoformat(at).timestamp())
        return times

    def is_done() -> bool:
        time.sleep(1)
        return sum(len(times) > rounds for times in snapshots().values()) == CLUSTERS

    # A cluster that is starved keeps this from ending, and so fails the benchmark.
    wait_for(is_done, f"{rounds} rounds of every cluster", seconds=900)
    for process in (*others, collector):
        process.stop()
    return [later - earlier for times in snapshots().values() for earlier, later in pairwise(times[1:])]
