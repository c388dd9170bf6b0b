"""What earlier releases stored still opens, whole."""

import gzip
import json

import pytest
from django.db.migrations.loader import MigrationLoader

from tests.releases.sample import FEBRUARY, OBJECTS, RELEASES, statement_digest
from tests.site.scenario_values import check_scenario
from tests.support.installation import Installation

SAMPLES = sorted(path.parent.name for path in RELEASES.glob("*/backup.jsonl.gz"))


@pytest.mark.parametrize("form", ["database", "backup"])
@pytest.mark.parametrize("release", SAMPLES)
def test_it_opens(release, form, tmp_path):
    sample, ullage = RELEASES / release, Installation(tmp_path)
    if form == "database":
        ullage.data_dir.mkdir()
        (ullage.data_dir / "ullage.sqlite3").write_bytes(
            gzip.decompress((sample / "ullage.sqlite3.gz").read_bytes())
        )
    else:
        ullage.run("restore", sample / "backup.jsonl.gz")
    check_scenario(ullage.report, from_kubelet=True)
    # `shop` has 2.3 cores on the node, for 28 days at 0.05 an hour.
    totals = {
        row["group"]: row["total"] for row in ullage.report("chargeback", *FEBRUARY, "--group-by", "team")
    }
    assert totals["Retail"] == "77.28"
    assert statement_digest(ullage) == (sample / "statement.sha256").read_text().strip()


@pytest.mark.parametrize("release", SAMPLES)
def test_its_node_report_is_read(release, installation):
    installation.run("import", OBJECTS, RELEASES / release / "node-report.json", "--cluster", "lab")
    assert installation.report("cpus")[0]["init_held_cpu_ids"] == [3, 11]


def test_the_newest_sample_has_todays_tables():
    """If not, make another: python -m tests.releases.sample NUMBER."""
    with gzip.open(RELEASES / max(SAMPLES, key=int) / "backup.jsonl.gz") as file:
        sampled = set(map(tuple, json.loads(file.readline())["migrations"]))
    assert set(MigrationLoader(None).disk_migrations) == sampled
