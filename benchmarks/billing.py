"""A long month's chargeback, and what history takes on disk."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Row, bound, probe, ratio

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
