"""Each container's use, read from a real VictoriaMetrics."""

import json
import math
import random
from collections.abc import Iterator
from itertools import accumulate

from benchmarks.bench import Bench, Row, bound, probe, ratio
from benchmarks.fleet import Fleet
from tests.support.prometheus import StoredSeries, serve

PODS, DAYS = 1500, 2
START = 1_772_323_200  # where `histories` begins, 2026-03-01
TIMES = range(START - 590, START + DAYS * 86_400, 120)


def _series() -> Iterator[StoredSeries]:
    """Load follows the time of day, with so much noise that a day's samples span a factor of 30 or more."""
    fleet, rng = Fleet(PODS), random.Random(1)
    loads = [
        [(1.5 + math.sin(at * math.tau / 86_400)) * rng.lognormvariate(0, 0.8) for at in TIMES]
        for _ in range(101)
    ]
    for number in range(PODS):
        pod = json.loads(fleet.item("pods", number))
        for container in (*pod["spec"]["initContainers"], *pod["spec"]["containers"]):
            labels = {"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"]}
            labels["container"] = container["name"]
            load, size = rng.choice(loads), rng.uniform(0.1, 0.3)
            seconds = accumulate(round(120 * size * each) for each in load)
            memory = (int(2e9 * size * (1 + each / 9)) for each in load)
            for metric, values in (
                ("cpu_usage_seconds_total", seconds),
                ("memory_working_set_bytes", memory),
            ):
                yield StoredSeries(f"container_{metric}", labels, list(zip(TIMES, values, strict=True)))


def container_use(bench: Bench) -> Iterator[Row]:
    with serve("victoria-metrics", _series()) as server:
        run = probe(bench.installation(), "call", "histories.fill_use", server.port, PODS, DAYS)
    figures = run["result"]
    own, sums = (figures[name] / figures["container_days"] for name in ("container_bytes", "sum_bytes"))
    yield bound("Storage for a container's use on one day", own, 1000, "B", "15 pods each")
    yield bound("With the workloads' sums, which 35 of the 90 days have", own + sums, 1000, "B")
    yield ratio(
        f"{DAYS} days of use of {PODS:,} pods, against fetching and decoding alone",
        figures["seconds"],
        figures["fetching"],
        3,
    )
    yield bound("Its resident memory", run["mb"], 500, "MB")
