"""The pages about the present, and `/metrics`, on 100 clusters against 10."""

import statistics
import time
from collections.abc import Iterator, Sequence
from types import SimpleNamespace

from benchmarks.bench import Bench, Row, bound, probe, ratio
from benchmarks.reading import Reader, _serve
from tests.support.installation import Installation

PAGES = {
    "Overview": "/",
    "The overview's findings": "/?part=findings",
    "The overview's cost of a month": "/?part=monthly",
    "The overview's cost so far": "/?part=cost",
    "Findings": "/findings/",
}
OWNERS, TURNS = 100, 15


def fleet_pages(bench: Bench) -> Iterator[Row]:
    sizes, sites = (10, max(10, int(100 * bench.scale))), []
    for count in sizes:
        sites.append(ullage := bench.installation())
        probe(ullage, "call", "many_clusters.set_terms", OWNERS)
        probe(ullage, "call", "many_clusters.write", count)
    yield from compare(sites, sizes)


def compare(sites: Sequence[Installation], sizes: Sequence[int]) -> Iterator[Row]:
    counts = [probe(ullage, "queries", *PAGES.values()) for ullage in sites]
    readers = [Reader(ullage, _serve(ullage)) for ullage in sites]
    for name, path in PAGES.items():
        # In turns, so that a busy moment slows both.
        turns = [[reader.seconds(path) for reader in readers] for _ in range(TURNS)]
        few, many = (1000 * statistics.median(times) for times in zip(*turns, strict=True))
        yield ratio(f"{name}, {sizes[1]} against {sizes[0]} clusters", many, few, 3, "ms")
        yield bound(f"{name}, queries", counts[1][path], counts[0][path], "queries")
    assert not any(reader.errors for reader in readers)
    few, many = (probe(ullage, "call", "fleet_pages.scrape")["result"] for ullage in sites)
    assert many["findings"] >= sizes[1], "The fleet has next to no findings"
    what = f"/metrics of {sizes[1]} clusters, against formatting its {many['series']:,} series"
    yield ratio(what, many["seconds"], many["formatting"], 3)
    yield bound("/metrics, queries", many["queries"], few["queries"], "queries")
    for ullage in sites:
        ullage.close()


def scrape() -> dict[str, float]:
    """Runs inside an installation's process. It times `/metrics`, and the writing of the same text alone."""
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext
    from prometheus_client.exposition import generate_latest
    from prometheus_client.parser import text_string_to_metric_families

    from accounts.bootstrap import ensure_administrator

    client = Client(headers={"Host": "localhost"})
    client.force_login(ensure_administrator())
    text = client.get("/metrics").content
    families = list(text_string_to_metric_families(text.decode()))
    turns = []
    for _ in range(3):
        started = time.perf_counter()
        with CaptureQueriesContext(connection) as queries:
            assert client.get("/metrics").status_code == 200
        scraped = time.perf_counter()
        assert generate_latest(SimpleNamespace(collect=lambda: families)) == text
        turns.append((scraped - started, time.perf_counter() - scraped))
    seconds, formatting = map(statistics.median, zip(*turns, strict=True))
    return {
        "seconds": seconds,
        "formatting": formatting,
        "queries": len(queries),
        "series": sum(len(family.samples) for family in families),
        "findings": client.get("/api/v1/findings/").json()["count"],
    }
