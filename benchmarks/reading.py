"""Pages of a running server: at two sizes, and while snapshots are written."""

import http.client
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import requests

from benchmarks.bench import Bench, Row, bound, probe, ratio
from benchmarks.collecting import following
from benchmarks.fleet import Fleet
from benchmarks.replay_server import ReplayServer
from tests.support.installation import Installation

PAGES = {
    "Overview": "/",
    "Namespace list": "/namespaces/",
    "A namespace": "/namespaces/fleet/team-7/",
    "A page of pods": "/pods/",
}
# Each of these ranks or searches the whole cluster.
LISTS = {
    "Findings": "/findings/",
    "Workloads by cost": "/workloads/",
    "Workloads by CPU request": "/workloads/?ordering=-requests.cpu",
    "Pods by CPU request": "/pods/?ordering=-requests.cpu",
    "Pods by name": "/pods/?ordering=name",
    "Search for one workload's name": "/search/?q=app-77",
    "Search for a text that every pod has": "/search/?q=app",
}
READERS, READING_SECONDS = 20, 12


class Reader:
    """A signed-in browser's connection."""

    def __init__(self, ullage: Installation, cookie: str) -> None:
        self.link = http.client.HTTPConnection(ullage.url.removeprefix("http://"), timeout=120)
        self.cookie = cookie
        self.errors = 0
        self.last_used = 0.0

    def seconds(self, path: str) -> float:
        if time.monotonic() - self.last_used > 1:  # the server closes an idle connection
            self.link.close()
            self.link.connect()
        started = time.perf_counter()
        try:
            # A probe has no session to look up.
            self.link.request("GET", path, headers={} if path == "/healthz" else {"Cookie": self.cookie})
            reply = self.link.getresponse()
            reply.read()
            self.errors += reply.status != 200
        except (OSError, http.client.HTTPException):
            self.errors += 1
            self.link.close()
        self.last_used = time.monotonic()
        return time.perf_counter() - started


def _serve(ullage: Installation) -> str:
    ullage.serve("--no-collect")
    link, session = ullage.run("login-link").stdout.strip(), requests.Session()
    token = session.get(link, timeout=60).cookies["ullage_csrf"]
    reply = session.post(link, {"csrfmiddlewaretoken": token}, allow_redirects=False, timeout=60)
    return f"ullage_session={reply.cookies['ullage_session']}"


def pages(bench: Bench) -> Iterator[Row]:
    sizes, sites, counts = (1500, bench.sized(150_000)), [], []
    for pods in sizes:
        with ReplayServer(Fleet(pods)) as server:
            probe(ullage := following(bench, server), "snapshot")
        counts.append(probe(ullage, "queries", *PAGES.values()))
        sites.append((ullage, _serve(ullage)))

    def medians(path: str, count: int = 15) -> list[float]:
        """In turns, so that a busy moment slows both."""
        readers = [Reader(*site) for site in sites]
        turns = [[reader.seconds(path) for reader in readers] for _ in range(count)]
        assert not any(reader.errors for reader in readers)
        return [1000 * statistics.median(times) for times in zip(*turns, strict=True)]

    healthz = medians("/healthz")[1]
    for name, path in PAGES.items():
        few, many = medians(path)
        yield ratio(f"{name}, {sizes[1]:,} against {sizes[0]:,} pods", many, few, 2, "ms")
        yield ratio(f"{name}, against /healthz", many, healthz, 50, "ms")
        yield bound(f"{name}, queries", counts[1][path], counts[0][path], "queries")
    for name, path in LISTS.items():
        few, many = medians(path, 7)
        yield ratio(f"{name}, {sizes[1]:,} against {sizes[0]:,} pods", many, few, 3, "ms")
    few, many = medians("/?part=findings", 3)
    yield ratio("The overview's findings, loaded after the page", many, few, 2, "ms")
    for ullage, _ in sites:
        ullage.close()


def readers(bench: Bench) -> Iterator[Row]:
    """Snapshots of 15,000 pods, every second, with 1% replaced each time."""
    with ReplayServer(Fleet(bench.sized(15_000))) as server:
        probe(ullage := following(bench, server, ULLAGE_SNAPSHOT_INTERVAL="1"), "snapshot")
        cookie = _serve(ullage)
        _read_for(ullage, cookie, server, 3)
        quiet, errors = _read_for(ullage, cookie, server, READING_SECONDS)
        collector = ullage.start("ullage", "collect")
        collector.wait_until(lambda: "Snapshot of" in collector.output, "a snapshot")
        before = collector.output.count("Snapshot of")
        busy, more_errors = _read_for(ullage, cookie, server, READING_SECONDS)
        written = collector.output.count("Snapshot of") - before
        more_errors += collector.output.count("No snapshot of") + collector.output.count("failed for")
        ullage.close()
    assert written, "No snapshot was written while the readers read"
    yield ratio(
        f"95th percentile of {READERS} readers, during {written} snapshots against none", busy, quiet, 2
    )
    yield bound("Their errors, and the collector's", errors + more_errors, 0, "errors")


def _read_for(ullage: Installation, cookie: str, server: ReplayServer, seconds: int) -> tuple[float, int]:
    deadline = time.monotonic() + seconds

    def read(reader: Reader) -> list[float]:
        times: list[float] = []
        while time.monotonic() < deadline:
            times += map(reader.seconds, PAGES.values())
        return times

    everyone = [Reader(ullage, cookie) for _ in range(READERS)]
    with ThreadPoolExecutor(READERS) as pool:
        results = pool.map(read, everyone)
        while time.monotonic() < deadline:
            server.replace_pods(server.fleet.pods // 100)
            time.sleep(1)
        times = [each for result in results for each in result]
    return statistics.quantiles(times, n=20)[-1], sum(reader.errors for reader in everyone)
