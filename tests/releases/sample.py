"""Makes a sample of today's stored formats: `python -m tests.releases.sample NUMBER`.

It is the recorded scenario from February 2026 on, with a node report, a rate, an owner and a statement.
"""

import gzip
import hashlib
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.installation import Installation

RELEASES = Path(__file__).parent
RECORDINGS = RELEASES.parent / "recordings"
OBJECTS = RECORDINGS / "v1.34-static/objects.json"
FEBRUARY = ("--from", "2026-02-01", "--to", "2026-03-01")


def statement_digest(ullage):
    ullage.run("statement", "download", "2026-02", "--output", ullage.folder / "statement.csv")
    return hashlib.sha256((ullage.folder / "statement.csv").read_bytes()).hexdigest()


def answers(ullage):
    reports = {name: ullage.report(name) for name in ("pods", "quotas", "cpus")}
    return reports, ullage.report("chargeback", *FEBRUARY, "--group-by", "team,pod"), statement_digest(ullage)


def make(folder, ullage):
    from tests.kube.podresources.replay import ReplayedKubelet

    report = folder / "node-report.json"
    with ReplayedKubelet("v1.34-static") as kubelet:
        source = ("--socket", kubelet.socket, "--checkpoint", kubelet.checkpoint)
        ullage.run("agent", "--node", "lab-node", *source, "--output", report)
    for day in ("2026-02-01", "2026-03-01"):
        ullage.run("import", OBJECTS, report, "--cluster", "lab", "--at", day)
    ullage.run(
        "rates",
        "import",
        "-",
        stdin="resource,price,per,from\ncpu,0.05,hour,2026-01-01\nmemory,0,hour,2026-01-01\n",
    )
    ullage.run("owners", "import", "-", stdin="namespace,team,cost_center\nshop,Retail,CC-42\n")
    ullage.run("statement", "close", "2026-02", "--acknowledge", "gaps,estimates,unpriced")
    (folder / "statement.sha256").write_text(statement_digest(ullage) + "\n")
    ullage.run("backup", folder / "backup.jsonl.gz")
    with closing(sqlite3.connect(ullage.data_dir / "ullage.sqlite3")) as link:
        link.execute("VACUUM INTO ?", [str(ullage.folder / "copy")])
    (folder / "ullage.sqlite3.gz").write_bytes(gzip.compress((ullage.folder / "copy").read_bytes(), mtime=0))


if __name__ == "__main__":
    (RELEASES / sys.argv[1]).mkdir()  # a released sample is never replaced
    with tempfile.TemporaryDirectory() as scratch:
        make(RELEASES / sys.argv[1], Installation(scratch))
