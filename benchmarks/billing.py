"""Chargebacks of a long month and of many clusters, and what history takes on disk."""

import csv
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, Row, bound, probe, ratio
from benchmarks.earlier import EarlierCommit
from tests.support.installation import Installation

_FIRST_RELEASE = "f65fa09"

_PER_POD = (
    "report",
    "chargeback",
    "--from",
    "2026-03-01",
    "--to",
    "2026-04-01",
    "--group-by",
    "namespace,pod",
)


def chargeback(bench: Bench) -> Iterator[Row]:
    sizes, times, exports, lines = (10_000, max(10_000, bench.sized(1_000_000))), [], [], []
    for lifetimes in sizes:
        probe(ullage := bench.installation(), "call", "histories.month", lifetimes)
        times.append(probe(ullage, "call", "histories.by_namespace")["result"])
        path = ullage.folder / "pods.csv"
        exports.append(probe(ullage, "command", *_PER_POD, "--output", path))
        with path.open("rb") as file:
            lines.append(sum(b"team-" in line for line in file))
        path.unlink()
    yield ratio(f"A month by namespace, {sizes[1]:,} against {sizes[0]:,} lifetimes", times[1], times[0], 3)
    assert tuple(lines) == sizes, f"The CSV files hold {lines} pods"
    few, many = exports
    figures = f"{many['mb']:.0f} / {few['mb']:.0f} MB, in {many['seconds']:.0f} / {few['seconds']:.0f} s"
    yield bound("More memory for its per-pod CSV", max(0, many["mb"] - few["mb"]), 50, "MB", figures)


def pod_csv(bench: Bench) -> Iterator[Row]:
    """The earlier commit writes the history and its CSV. Then its database is migrated, and read again."""
    lifetimes = max(10_000, bench.sized(1_000_000))
    what = f"The per-pod CSV of {lifetimes:,} lifetimes, against commit {_FIRST_RELEASE}"
    if not (earlier := EarlierCommit.unpack(bench, _FIRST_RELEASE)):
        print(f"Skipped, since git or that commit is missing: {what}", file=sys.stderr)
        return
    ullage = earlier.installation
    paths = ullage.folder / "before.csv", ullage.folder / "now.csv"
    earlier.probe("history", "month", lifetimes)
    before = earlier.probe("command", *_PER_POD, "--output", paths[0])
    ullage.run("migrate")
    now = probe(ullage, "command", *_PER_POD, "--output", paths[1])
    with paths[0].open(encoding="utf-8-sig") as one, paths[1].open(encoding="utf-8-sig") as other:
        pairs = zip(csv.DictReader(one), csv.DictReader(other), strict=True)
        agree = Counter(old.items() <= new.items() for old, new in pairs)  # columns have been added since
    assert not agree[False], f"{agree[False]} rows differ"
    assert agree[True] > lifetimes, f"There are only {agree[True]} rows"  # the cluster has lines of its own
    row = ratio(what, now["seconds"], before["seconds"], 0.25)
    yield row._replace(figures=f"{row.figures}, in {now['mb']:.0f} / {before['mb']:.0f} MB")


def fleet_chargeback(bench: Bench) -> Iterator[Row]:
    clusters = max(10, int(100 * bench.scale))
    large, few, owned = (_fleet(bench, *sizes) for sizes in ((clusters, 100), (10, 100), (10, 1000)))
    for ullage in (large, few, owned):
        probe(ullage, "call", "many_clusters.snapshot_again")
    many_ms, few_ms, owned_ms = _in_turns([large, few, owned], "month_by_team", 9)
    what = f"A month by team, {clusters} against 10 clusters"
    yield ratio(what, many_ms["ms"], few_ms["ms"], 3, "ms")
    counts = many_ms["queries"], few_ms["queries"]
    yield Row("Its queries", "", "{} and {}".format(*counts), "the same", counts[0] == counts[1])
    yield ratio("A month by team, 1,000 against 100 pattern owners", owned_ms["ms"], few_ms["ms"], 1.5, "ms")
    for ullage in (large, few, owned):
        probe(ullage, "call", "billing_pages.close_month_before")
    many_ms, few_ms = _in_turns([large, few], "month_by_team", 9)
    yield ratio(f"{what}, compared with a closed month", many_ms["ms"], few_ms["ms"], 3, "ms")
    owned_ms, few_ms = _in_turns([owned, few], "unstored_month_by_team", 1)
    yield ratio("The same before it is stored", owned_ms["ms"], few_ms["ms"], 1.5, "ms")


def _fleet(bench: Bench, clusters: int, owners: int) -> Installation:
    probe(ullage := bench.installation(), "call", "many_clusters.set_terms", owners)
    probe(ullage, "call", "many_clusters.write", clusters)
    return ullage


def _in_turns(sites: list[Installation], name: str, requests: int) -> list[dict[str, Any]]:
    """Takes the median of three turns, so that a busy moment slows no site alone."""
    turns = [
        [probe(each, "call", f"billing_pages.{name}", requests)["result"] for each in sites] for _ in range(3)
    ]
    return [
        {"ms": 1000 * statistics.median(each["seconds"] for each in own), "queries": own[0]["queries"]}
        for own in zip(*turns, strict=True)
    ]


def allocation(bench: Bench) -> Iterator[Row]:
    probe(ullage := bench.installation(), "call", "histories.month", 10_000)
    probe(ullage, "call", "histories.price")
    daily, hourly = (
        probe(ullage, "call", "billing_pages.allocation", *each)["result"] for each in ((24, 7), (1, 3))
    )
    yield ratio("/allocation for 30 days, hourly against daily", hourly, daily, 10)


def billed_chargeback(bench: Bench) -> Iterator[Row]:
    nodes = bench.sized(30_000)
    probe(ullage := bench.installation(), "call", "billed_month.history", nodes)
    at_rates = probe(ullage, "call", "histories.by_namespace")["result"]
    pricing = probe(ullage, "call", "billed_month.bill")["result"]
    billed = probe(ullage, "call", "histories.by_namespace")["result"]
    row = ratio(f"A month of {nodes:,} separately billed nodes, against rates", billed, at_rates, 3)
    yield row._replace(figures=f"{row.figures}, after {pricing:.0f} s to price its days once")


def storage(bench: Bench) -> Iterator[Row]:
    lifetime = probe(bench.installation(), "call", "histories.bytes_per_lifetime", 100, 200)["result"]
    yield bound("Storage for a pod's lifetime", lifetime, 1000, "B", "20,000 lifetimes")
    day = probe(bench.installation(), "call", "histories.bytes_of_a_quiet_day")["result"]
    yield bound("Storage for a quiet day on 100 nodes", day / 1000, 1000, "kB", "1,440 snapshots")
