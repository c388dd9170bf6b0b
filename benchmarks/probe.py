"""Measurements from inside an installation's process: `python -m benchmarks.probe NAME ...`."""

import json
import pkgutil
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from capacity.cli import startup


def _peak_mb() -> float:
    """Not `ru_maxrss`, which starts from the parent's peak and so would hide a smaller one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def timed(work: Callable[[], Any]) -> dict[str, Any]:
    """Start-up is left out: the collector pays it once, not at every snapshot."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return {
        "seconds": time.perf_counter() - wall,
        "cpu": time.process_time() - cpu,
        "mb": _peak_mb(),
        "result": result,
    }


def snapshot() -> dict[str, Any]:
    """The steps that store answers are left out of `cpu` and `seconds`. Their CPU is `answers_cpu`."""
    import kubernetes  # noqa: F401  (loaded on first use, which would be inside the measurement)

    from capacity.collection.collect import collect_now
    from capacity.collection.post_snapshot import ANSWER_STEPS
    from capacity.history.models import Cluster
    from capacity.operations.services.clusters import ClusterSource

    cluster, answers = Cluster.objects.get(), []
    for name, step in ANSWER_STEPS.items():
        ANSWER_STEPS[name] = lambda cluster, step=step: answers.append(timed(lambda: step(cluster)))
    whole = timed(lambda: collect_now(cluster, ClusterSource.of(cluster)).recorded.rows_written)
    assert not Cluster.objects.get().failed_steps
    for clock in ("cpu", "seconds"):
        whole[clock] -= sum(each[clock] for each in answers)
    return whole | {"answers_cpu": sum(each["cpu"] for each in answers)}


def add_clusters(kubeconfig: str, count: str) -> None:
    from capacity.site.cli import main

    for number in range(int(count)):
        assert main(["cluster", "add", f"cluster-{number}", "--kubeconfig", kubeconfig]) == 0


def command(*words: str) -> dict[str, Any]:
    from capacity.site.cli import main

    return timed(lambda: main(words))


def queries(*paths: str) -> dict[str, Any]:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from accounts.bootstrap import ensure_administrator

    client, counts = Client(headers={"Host": "localhost"}), {}
    client.force_login(ensure_administrator())
    for path in paths:
        client.get(path)
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200
        counts[path] = len(captured)
    return counts


def call(path: str, *numbers: str) -> dict[str, Any]:
    """Runs a function of these benchmarks, which `path` names as `module.function`."""
    function = pkgutil.resolve_name(f"benchmarks.{path}")
    return timed(lambda: function(*map(int, numbers)))


def read_columns(path: str) -> dict[str, Any]:
    from benchmarks import bills

    return timed(lambda: bills.read_columns(Path(path)))


def backfill(log: str, *words: str) -> dict[str, Any]:
    from benchmarks.backfill import noting_queries

    return timed(lambda: noting_queries(Path(log), *words))


def fetch_and_decode(log: str) -> dict[str, Any]:
    from benchmarks import backfill

    return timed(lambda: backfill.fetch_and_decode(Path(log)))


if __name__ == "__main__":
    startup.ready()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
