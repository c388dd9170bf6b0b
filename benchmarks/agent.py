"""Measures the agent's memory, and how fast one server process takes a large cluster's reports.

Run it from the project's root, on Linux: python -m benchmarks.agent [--nodes 5000] [--postgres]
"""

import argparse
import http.client
import json
import os
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from capacity.accounting.node_report import Assignment, Checkpoint, ListedPod, NodeReport
from capacity.agent.sender import ROUTE
from capacity.kube.podresources import podresources_pb2 as wire
from capacity.kube.podresources.report_format import dump_report
from tests.kube.podresources.replay import ReplayedKubelet
from tests.support.installation import Installation
from tests.support.services import Postgres

MEMORY_TARGET_MB = 60
SECONDS_TARGET = 30  # for 5,000 reports
CPUS, PODS, PINNED = 64, 30, 4  # of each node; 5,000 such nodes are Kubernetes' limit of 150,000 pods


def report_of(node: int, first_cpu: int) -> NodeReport:
    sets = [(first_cpu + 2 * n, first_cpu + 2 * n + 1) if n < PINNED else () for n in range(PODS)]
    pods = tuple(
        ListedPod(f"team-{n}", f"app-7bc8bcb4df-{node}-{n}", {"main": Assignment(ids), "proxy": Assignment()})
        for n, ids in enumerate(sets)
    )
    entries = {f"{node:032}-{n}": {"main": ids} for n, ids in enumerate(sets) if ids}
    pool = tuple(sorted(set(range(CPUS)).difference(*sets)))
    allocatable = Assignment(tuple(range(2, CPUS)))
    return NodeReport(
        f"node-{node}", int(time.time()), pods, allocatable, Checkpoint("static", pool, entries)
    )


def post_all(ullage: Installation, nodes: int, first_cpu: int) -> float:
    """Each on a connection of its own, as from so many agents."""
    headers = {"Authorization": f"Bearer {ullage.env['ULLAGE_TOKEN']}", "Content-Type": "application/json"}

    def post(node: int) -> None:
        connection = http.client.HTTPConnection(ullage.url.removeprefix("http://"), timeout=120)
        connection.request("POST", ROUTE, dump_report(report_of(node, first_cpu)), headers)
        response = connection.getresponse()
        if response.status != 204:
            raise SystemExit(f"A report was refused: {response.status} {response.read()!r}")
        connection.close()

    started = time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(nodes)))
    return time.perf_counter() - started


def worker_cpu_seconds(server: int) -> float:
    (worker,) = Path(f"/proc/{server}/task/{server}/children").read_text().split()
    fields = Path(f"/proc/{worker}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def agent_peak_mb(ullage: Installation, seconds: int) -> float:
    """On a full node whose kubelet is old enough to list the shared pool for every container."""
    containers = [{"name": name, "cpu_ids": range(256)} for name in ("main", "proxy")]
    pods = [{"namespace": "team", "name": f"app-{n}", "containers": containers} for n in range(250)]
    with ReplayedKubelet() as kubelet:
        kubelet.replies["List"] = wire.ListReply(pods=pods).SerializeToString()
        source = ("--node", "node-0", "--socket", kubelet.socket, "--checkpoint", kubelet.checkpoint)
        agent = ullage.start("ullage", "agent", *source, "--server", ullage.url, "--interval", "1")
        agent.wait_until(lambda: "Reporting" in agent.output, "it reported")
        time.sleep(seconds)
        status = Path(f"/proc/{agent.popen.pid}/status").read_text()
        agent.stop()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def start_server(ullage: Installation, nodes: int) -> int:
    status = {"capacity": {"cpu": str(CPUS)}, "allocatable": {"cpu": str(CPUS - 2)}}
    items = [{"metadata": {"name": f"node-{n}", "uid": f"uid-{n}"}, "status": status} for n in range(nodes)]
    ullage.run("migrate")
    dump = json.dumps({"apiVersion": "v1", "kind": "NodeList", "items": items})
    ullage.run("import", "-", "--cluster", "big", stdin=dump)
    token = ullage.run("token", "create", "--name", "agents", "--role", "agent", "--cluster", "big")
    ullage.env |= {"ULLAGE_TOKEN": token.stdout.strip(), "ULLAGE_WEB_WORKERS": "1"}
    return int(ullage.serve("--no-collect").popen.pid)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--agent-seconds", type=int, default=20, help="one reading a second")
    parser.add_argument("--postgres", action="store_true", help="start one, in place of SQLite")
    args = parser.parse_args()
    with ExitStack() as stack:
        ullage = Installation(stack.enter_context(tempfile.TemporaryDirectory()))
        if args.postgres:
            ullage.env["ULLAGE_DATABASE_URL"] = stack.enter_context(Postgres()).create_database()
        stack.callback(ullage.close)
        server, slowest = start_server(ullage, args.nodes), 0.0
        for label, first_cpu in (("first reports", 2), ("heartbeats", 2), ("changed reports", 10)):
            time.sleep(1)  # a node may report once a second
            before = worker_cpu_seconds(server)
            seconds = post_all(ullage, args.nodes, first_cpu)
            used, slowest = worker_cpu_seconds(server) - before, max(slowest, seconds)
            print(f"{args.nodes} {label}: {seconds:.1f} s, with {used:.1f} s of the server's CPU", flush=True)
        memory = agent_peak_mb(ullage, args.agent_seconds)
    print(f"agent's peak resident memory: {memory:.1f} MB")
    is_met = memory < MEMORY_TARGET_MB and slowest / args.nodes < SECONDS_TARGET / 5000
    print(f"targets ({MEMORY_TARGET_MB} MB, {SECONDS_TARGET} s for 5,000): {'met' if is_met else 'MISSED'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
