"""Celery's tasks. The database says what is due, so a task that is lost, repeated or late does no harm."""

from celery import current_app, shared_task
from kombu.transport.redis import Channel

from capacity.collection.background import start_background_work
from capacity.collection.collect import collect_if_due, collect_next
from capacity.collection.due import due_clusters

# Redis keeps a list for each priority, and a worker takes from 0 first. So snapshots can be counted by
# themselves, and `schedule` gets the first free slot however many of them wait.
SNAPSHOT_PRIORITY = 3


@shared_task(name="ullage.schedule")
def schedule() -> None:
    """Keeps one task waiting for each cluster that is due."""
    for _ in range(len(due_clusters()) - waiting_snapshots()):
        snapshot.apply_async(priority=SNAPSHOT_PRIORITY)


def waiting_snapshots() -> int:
    key = f"{current_app.conf.task_default_queue}{Channel.sep}{SNAPSHOT_PRIORITY}"
    with current_app.pool.acquire(block=True) as broker:
        return int(broker.default_channel.client.llen(key))


@shared_task(name="ullage.snapshot")
def snapshot(cluster_id: int | None = None) -> None:
    """Without an id, it takes the cluster that has waited longest when a worker becomes free."""
    if cluster_id is None:
        collect_next()
    else:
        collect_if_due(cluster_id)


# Only the beat of an earlier release sends these two, during an upgrade.
alerts = shared_task(start_background_work, name="ullage.alerts")
bills = shared_task(start_background_work, name="ullage.bills")
