"""Faults of Celery, Redis and Postgres, under churn."""

import os
import signal

import pytest
import requests
from celery import Celery

from tests.faults import proxy as faults
from tests.faults.deployment import Deployment
from tests.support.installation import Installation
from tests.support.processes import wait_for
from tests.support.services import Postgres


@pytest.fixture(scope="module")
def own_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def stack(tmp_path, own_postgres, redis, proxy, churn):
    installation = Installation(
        tmp_path, ULLAGE_DATABASE_URL=own_postgres.create_database(), ULLAGE_REDIS_URL=redis.url
    )
    installation.run("migrate")
    yield Deployment(installation, proxy)
    installation.close()


@pytest.mark.long
def test_one_of_two_workers_is_killed_in_mid_write(stack, churn):
    doomed = stack.worker()
    stack.celery("beat")
    stack.collects()
    with stack.in_mid_write():
        before = stack.ledger.contents()
        doomed.kill()
    assert stack.ledger.contents() == before
    stack.worker()
    stack.worker()
    stack.celery("beat")
    stack.collects(5)
    stack.finish(churn)


@pytest.mark.slow
def test_a_worker_that_freezes_in_mid_write_does_not_keep_its_locks(stack, churn):
    frozen = stack.worker()
    stack.celery("beat")
    stack.collects()
    with stack.in_mid_write():
        os.killpg(frozen.popen.pid, signal.SIGSTOP)
    stack.worker()
    stack.collects()
    os.killpg(frozen.popen.pid, signal.SIGCONT)
    stack.collects(3)
    stack.finish(churn)


@pytest.mark.slow
def test_a_task_is_delivered_many_times_and_late(stack, redis, churn):
    stack.installation.env["ULLAGE_SNAPSHOT_INTERVAL"] = "3600"
    (cluster_id,) = stack.ledger.cluster("id")
    with Celery(broker=redis.url, set_as_current=False) as sender:

        def deliver(times):
            done = sum(worker.output.count("succeeded") for worker in workers) + times
            for _ in range(times):
                sender.send_task("ullage.snapshot", [cluster_id], queue="ullage")
            wait_for(lambda: sum(worker.output.count("succeeded") for worker in workers) == done, "the tasks")

        workers = [stack.worker(), stack.worker()]
        deliver(8)
        before = stack.ledger.contents()
        churn.go_on()
        deliver(2)
    assert (len(stack.proxy.seen("events", "list")), stack.ledger.contents()) == (1, before)
    stack.installation.close()
    stack.installation.env["ULLAGE_SNAPSHOT_INTERVAL"] = "1"
    stack.worker()
    stack.celery("beat")
    stack.finish(churn)


@pytest.mark.slow
def test_redis_and_postgres_restart(stack, redis, own_postgres, churn):
    stack.worker()
    stack.celery("beat")
    stack.collects()
    with stack.in_mid_replay():
        redis.stop()
    churn.go_on(12)
    redis.start()
    stack.collects()
    with stack.in_mid_write():
        own_postgres.stop()
    churn.go_on(12)
    own_postgres.start()
    stack.finish(churn)


@pytest.mark.slow
def test_alerts_are_evaluated_while_every_slot_hangs(stack):
    stack.proxy.inject(faults.stall)
    stack.installation.start("ullage", "worker", "--concurrency", "1")
    stack.celery("beat")
    wait_for(lambda: stack.proxy.hits, "a snapshot that hangs")
    stack.installation.serve()
    stack.installation.get("/api/v1/me/")
    headers = {"Authorization": f"Bearer {stack.installation._token}"}
    rule = {"name": "stale", "kind": "stale-collection", "threshold": "5"}
    requests.post(
        f"{stack.installation.url}/api/v1/alert-rules/", json=rule, headers=headers
    ).raise_for_status()
    wait_for(lambda: stack.query("SELECT 1 FROM alerts_rule WHERE evaluated IS NOT NULL"), "an evaluation")
    assert stack.ledger.cluster("failures", "last_snapshot") == (0, None)  # it still hangs
