"""Runs the benchmarks and prints a Markdown table: `python -m benchmarks`. Linux only."""

import argparse
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

from benchmarks import (
    backfill,
    billing,
    bills,
    collecting,
    fleet_pages,
    overload,
    pushing,
    reading,
    savings,
    usage,
)
from benchmarks.bench import Bench

ENDINGS = (signal.SIGINT, signal.SIGTERM)
PARTS = {
    part.__name__: part
    for part in (
        collecting.real_cluster,
        collecting.snapshots,
        collecting.imports,
        collecting.unshared_import,
        pushing.pushing,
        backfill.backfill,
        reading.pages,
        fleet_pages.fleet_pages,
        billing.chargeback,
        billing.billed_chargeback,
        billing.fleet_chargeback,
        billing.allocation,
        billing.pod_csv,
        billing.storage,
        usage.container_use,
        bills.bill_import,
        savings.right_sizing,
        savings.packing,
        reading.readers,
        collecting.many_clusters,
        overload.overload,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--database", choices=["sqlite", "postgres"], action="append", help="default: both")
parser.add_argument("--only", choices=PARTS, action="append", help="default: all")
parser.add_argument("--scale", type=float, default=1, help="shrinks the large cases")
parser.add_argument(
    "--traces", type=Path, help="the folder of the Google and Alibaba traces; else those rows are skipped"
)
args = parser.parse_args()


def stop(number: int, _: object) -> None:
    """Unwinds, which ends the servers. A second signal must not interrupt that."""
    for each in ENDINGS:
        signal.signal(each, lambda *_: None)
    sys.exit(128 + number)


def run(database: str, name: str) -> bool:
    """Whether the part ran to its end. One that does not costs no other its figures."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix="ullage-benchmark-") as folder,
            Bench(
                Path(folder), postgres=database == "postgres", scale=args.scale, traces=args.traces
            ) as bench,
        ):
            for row in PARTS[name](bench):
                show(database, *row[:4], "met" if row.is_met else "**missed**")
    except (Exception, pytest.skip.Exception):  # a skip names a program that is not installed
        traceback.print_exc()
        show(database, name, "", "", "", "**not measured**")
        return False
    return True


def show(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


for ending in ENDINGS:
    signal.signal(ending, stop)
show("Database", "What", "Figures", "Result", "At most", "")
show(*["---"] * 6)
ran = [run(each, name) for each in args.database or ["sqlite", "postgres"] for name in args.only or PARTS]
sys.exit(not all(ran))
