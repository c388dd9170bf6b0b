"""Faults of `ullage serve` and its own scheduler, under churn."""

import os
import resource
import signal
from pathlib import Path

import pytest

from tests.faults.deployment import Deployment, collector_pid
from tests.support.installation import Installation
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def deployment(installation, proxy, churn):
    return Deployment(installation, proxy)


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_the_server_is_killed_in_mid_write(deployment, churn):
    server = deployment.installation.serve()
    deployment.collects()
    with deployment.in_mid_write():
        before = deployment.ledger.contents()
        server.kill()
    assert deployment.ledger.contents() == before
    deployment.installation.serve()
    deployment.finish(churn)


def test_a_killed_collector_is_replaced_and_none_outlives_a_killed_server(deployment, churn):
    server = deployment.installation.serve()
    deployment.collects()
    with deployment.in_mid_replay():
        os.kill(collector_pid(server), signal.SIGKILL)
    deployment.collects()
    orphan = collector_pid(server)
    server.popen.kill()
    wait_for(lambda: has_ended(orphan), "the collector to end")
    deployment.installation.serve()
    deployment.finish(churn)


def test_two_servers_share_one_data_folder_and_one_takes_over_from_a_frozen_other(deployment, churn):
    frozen = deployment.installation.serve()
    deployment.collects()
    with deployment.in_mid_replay():
        os.kill(pid := collector_pid(frozen), signal.SIGSTOP)
    deployment.installation.serve()
    deployment.collects()
    os.kill(pid, signal.SIGCONT)
    deployment.collects(6)
    deployment.finish(churn)
    assert not any("Traceback" in process.output for process in deployment.installation.processes)


def test_a_full_disk_stops_snapshots_until_there_is_room(tmp_path, proxy, churn, request):
    installation = Installation(tmp_path)  # SQLite, whichever database is under test
    request.addfinalizer(installation.close)
    deployment = Deployment(installation, proxy)
    server = installation.serve()
    deployment.collects()
    pid = collector_pid(server)
    unlimited = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    with deployment.in_mid_replay():
        before = deployment.ledger.contents()
        # The log still has room, and the database has none.
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(server.output) + 3000, unlimited[1]))
    server.wait_until(lambda: "disk" in server.output, "a complaint about the disk")
    churn.go_on(12)
    assert deployment.ledger.contents() == before
    assert installation.get("/api/v1/namespaces/").ok
    resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)
    deployment.finish(churn)
    assert deployment.query("PRAGMA integrity_check") == [("ok",)]
    assert "Traceback" not in server.output
