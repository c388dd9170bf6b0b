"""Says which clusters need a collector. The database is the queue, so any number of schedulers agree."""

import time

from capacity.history.models import Cluster
from capacity.history.schedule import due_time


def due_clusters(**filters: int) -> list[Cluster]:
    """Returns the clusters that are due and that nobody is collecting. The longest waiting comes first."""
    now = int(time.time())
    active = Cluster.objects.filter(state=Cluster.State.ACTIVE, **filters).defer("cursors", "notices")
    times = {cluster: due for cluster in active if (due := due_time(cluster, now)) is not None and due <= now}
    return sorted(times, key=times.__getitem__)


def start_attempt(cluster: Cluster) -> bool:
    """Records an attempt. Returns False if the cluster was changed or attempted since it was read."""
    now = int(time.time())
    unchanged = Cluster.objects.filter(
        id=cluster.id,
        state=Cluster.State.ACTIVE,
        is_pushed=cluster.is_pushed,
        last_attempt=cluster.last_attempt,
        waiting_since=cluster.waiting_since,
    )
    due = due_time(cluster, now)
    waited = {} if cluster.is_pushed else {"last_wait": max(0, now - due) if due else None}
    return bool(unchanged.update(last_attempt=now, waiting_since=None, **waited))
