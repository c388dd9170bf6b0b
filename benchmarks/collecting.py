"""Snapshots and imports: against kubectl on a real API server, and at size on a replaying one."""

import json
import re
import statistics
import time
import zlib
from collections.abc import Iterator
from datetime import datetime

import msgspec

from benchmarks.bench import Bench, Row, bound, probe, ratio
from benchmarks.fleet import Fleet, UnsharedFleet
from benchmarks.replay_server import ReplayServer
from capacity.kube.decode.pod import WirePod
from tests.lab.lab import Lab
from tests.support.installation import Installation
from tests.support.processes import wait_for
from tests.support.services import Redis


class _Page(msgspec.Struct):
    metadata: dict[str, object]
    items: list[WirePod]


def _floor(lab: Lab) -> float:
    """Fetches the pods and decodes the fields that Ullage reads, and no more."""
    started, link, token = time.perf_counter(), lab.connect(), ""
    headers = {"Authorization": f"Bearer {lab.token}", "Accept-Encoding": "gzip"}
    while True:
        link.request("GET", f"/api/v1/pods?limit=500&continue={token}", headers=headers)
        reply = link.getresponse()
        body = zlib.decompress(reply.read(), 31) if reply.getheader("Content-Encoding") else reply.read()
        if not (token := msgspec.json.decode(body, type=_Page, strict=False).metadata.get("continue")):
            return time.perf_counter() - started


def real_cluster(bench: Bench) -> Iterator[Row]:
    ours, kubectl, floor = [], [], []
    with Lab(apiserver_only=True) as lab:
        lab.populate(3000)
        for _ in range(5):
            done = bench.installation().run("snapshot", "--kubeconfig", lab.kubeconfig, "--format", "json")
            ours.append(json.loads(done.stdout)["seconds"])
            started = time.perf_counter()
            lab.kubectl("get", "pods", "-A", "-o", "json")
            kubectl.append(time.perf_counter() - started)
            floor.append(_floor(lab))
    ours, kubectl, floor = map(statistics.median, (ours, kubectl, floor))
    yield ratio("First snapshot of 3,000 real pods, against kubectl", ours, kubectl, 0.5)
    yield ratio("The same, against fetching and decoding alone", ours, floor, 1.8)


def following(bench: Bench, server: ReplayServer, **settings: str) -> Installation:
    ullage = bench.installation(**settings)
    ullage.run(
        "cluster", "add", "fleet", "--kubeconfig", server.write_kubeconfig(ullage.folder / "kubeconfig")
    )
    return ullage


def snapshots(bench: Bench) -> Iterator[Row]:
    small, large = bench.sized(15_000), bench.sized(150_000)
    with ReplayServer(Fleet(small)) as server:
        few = probe(following(bench, server), "snapshot")
    with ReplayServer(Fleet(large)) as server:
        ullage = following(bench, server)
        many = probe(ullage, "snapshot")
        changed = large // 100
        server.replace_pods(changed)
        requests = server.requests
        later = probe(ullage, "snapshot")
        requests = server.requests - requests
        server.replace_pods(changed, moves=True)
        moved = probe(ullage, "snapshot")
    yield ratio(f"First snapshot, {large:,} against {small:,} pods", many["seconds"], few["seconds"], 12)
    yield bound("Its resident memory", many["mb"], 500, "MB")
    yield ratio("CPU of a snapshot after 1% of them were replaced", later["cpu"], many["cpu"], 0.03)
    with_answers = later["cpu"] + later["answers_cpu"]
    yield ratio("The same with the steps that store answers", with_answers, many["cpu"], 0.03)
    yield ratio("Without them, if each new pod has another size and node", moved["cpu"], many["cpu"], 0.03)
    yield bound(
        "Its spans written", later["result"], 2 * changed, "rows", f"{changed:,} pods, {requests} requests"
    )


def imports(bench: Bench) -> Iterator[Row]:
    sizes, results, path = (bench.sized(15_000), bench.sized(150_000)), [], bench.folder / "dump.json"
    for pods in sizes:
        Fleet(pods).write(path)
        results.append(probe(bench.installation(), "command", "import", path, "--cluster", "fleet"))
        assert results[-1]["result"] == 0
        path.unlink()
    few, many = results
    yield ratio(f"Import, {sizes[1]:,} against {sizes[0]:,} pods", many["seconds"], few["seconds"], 12)
    yield bound("Its resident memory", many["mb"], 500, "MB")


def unshared_import(bench: Bench) -> Iterator[Row]:
    pods, path = bench.sized(150_000), bench.folder / "dump.json"
    UnsharedFleet(pods).write(path)
    done = probe(bench.installation(), "command", "import", path, "--cluster", "fleet")
    assert done["result"] == 0
    what = f"Memory to import {pods:,} pods that share no shape"
    yield bound(what, done["mb"], 500, "MB", f"{done['cpu']:.0f} s of CPU")


def many_clusters(bench: Bench) -> Iterator[Row]:
    """Only on Postgres. The cluster that hangs is the first to be handed out."""
    if bench.postgres is None:
        return
    rounds = {hangs: _round(bench, hangs=hangs) for hangs in (False, True)}
    yield Row(
        "50 clusters on 3 Celery workers: snapshots by worker",
        "",
        str(rounds[False][1]),
        "all work",
        all(rounds[False][1]),
    )
    yield ratio("Time for the 50 while one more hangs, against none", rounds[True][0], rounds[False][0], 1.25)


def _round(bench: Bench, *, hangs: bool) -> tuple[float, list[int]]:
    with Redis() as redis, ReplayServer(Fleet(150)) as server, ReplayServer(Fleet(1), hangs=True) as stuck:
        ullage = bench.installation(
            ULLAGE_REDIS_URL=redis.url, ULLAGE_LOG_FORMAT="json", ULLAGE_SNAPSHOT_INTERVAL="600"
        )
        if hangs:
            ullage.run(
                "cluster", "add", "a-stuck", "--kubeconfig", stuck.write_kubeconfig(ullage.folder / "stuck")
            )
        probe(ullage, "add_clusters", server.write_kubeconfig(ullage.folder / "kubeconfig"), 50)
        workers = [
            ullage.start("celery", "-A", "capacity.site", "worker", "-c", "2", "-n", f"w{n}")
            for n in range(3)
        ]
        wait_for(
            lambda: all("ready" in each.output or "[queues]" in each.output for each in workers),
            "the workers",
        )
        time.sleep(3)
        ullage.start("ullage", "beat")

        def finished() -> list[list[str]]:
            return [re.findall(r'"time": "([^"]+)".*Snapshot of cluster-', each.output) for each in workers]

        wait_for(lambda: server.requests, "the first request", pause=0.01)
        started = time.time()
        wait_for(lambda: sum(map(len, finished())) >= 50, "50 snapshots", seconds=300, pause=0.5)
        last = max(datetime.fromisoformat(at).timestamp() for each in finished() for at in each)
        counts = list(map(len, finished()))
        assert bool(stuck.requests) == hangs, "The cluster that hangs was never asked"
        for process in ullage.processes:
            process.kill()
    return last - started, counts
