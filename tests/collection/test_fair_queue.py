"""Celery's queue on a real Redis: what waits in it, and what a free worker takes next."""

import pytest
from celery import Celery

from capacity.collection import tasks
from capacity.history.models import Cluster


@pytest.fixture
def app(redis):
    previous = tasks.current_app._get_current_object()
    with Celery(broker=redis.url, changes={"task_default_queue": "ullage"}) as running:
        yield running
    previous.set_current()


@pytest.mark.django_db
def test_a_cluster_is_queued_once_and_scheduling_goes_ahead(app, redis):
    Cluster.objects.bulk_create(Cluster(name=f"c{number}", state="active") for number in range(5))
    for _ in range(3):
        tasks.schedule()
    tasks.schedule.apply_async()
    with app.connection() as broker:
        taken = iter(lambda: broker.default_channel.basic_get("ullage", no_ack=True), None)
        assert [each.headers["task"] for each in taken] == ["ullage.schedule"] + ["ullage.snapshot"] * 5
    tasks.schedule()  # those tasks were lost, as in a restart of Redis
    assert tasks.waiting_snapshots() == 5
