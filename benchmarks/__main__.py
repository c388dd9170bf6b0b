"""Runs the benchmarks and prints a Markdown table: `python -m benchmarks`. Linux only."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import billing, collecting, reading
from benchmarks.bench import Bench

PARTS = {
    part.__name__: part
    for part in (
        collecting.real_cluster,
        collecting.snapshots,
        collecting.imports,
        reading.pages,
        billing.chargeback,
        billing.storage,
        reading.readers,
        collecting.many_clusters,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--database", choices=["sqlite", "postgres"], action="append", help="default: both")
parser.add_argument("--only", choices=PARTS, action="append", help="default: all")
parser.add_argument("--scale", type=float, default=1, help="shrinks the large cases")
args = parser.parse_args()

print("| Database | What | Figures | Result | At most | |\n|---|---|---|---|---|---|")
for database in args.database or ["sqlite", "postgres"]:
    for name in args.only or PARTS:
        with (
            tempfile.TemporaryDirectory(prefix="ullage-benchmark-") as folder,
            Bench(Path(folder), postgres=database == "postgres", scale=args.scale) as bench,
        ):
            for row in PARTS[name](bench):
                print(
                    "|",
                    " | ".join([database, *row[:4], "met" if row.is_met else "**missed**"]),
                    "|",
                    flush=True,
                )
