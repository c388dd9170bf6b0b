"""When a cluster's next snapshot is due, and how late it is. All times here are by this machine's clock."""

from django.conf import settings

from capacity.accounting.pacing import pause_after
from capacity.history.lease import is_leased
from capacity.history.models import Cluster


def due_time(cluster: Cluster, now: int) -> int | None:
    """Returns when a collector should next work on the cluster, or None if none should.

    It is 0 if the cluster has been due for an unknown time.
    """
    if cluster.state != Cluster.State.ACTIVE:
        return None
    # A time in the future was written before the clock stepped back.
    since = min(cluster.waiting_since or 0, now)
    last = cluster.last_attempt if (cluster.last_attempt or 0) <= now else None
    if cluster.is_pushed:
        # What follows a snapshot is done for several at once while a sender empties its queue.
        return max(since, (last or 0) + settings.ULLAGE_SNAPSHOT_INTERVAL // 2) if since else None
    if is_leased(cluster, now):
        return None
    if last is None:
        return since
    due = last + pause_after(cluster.failures, settings.ULLAGE_SNAPSHOT_INTERVAL)
    return min(due, cluster.lease_expires, now) if cluster.lease_holder else due  # its collector died


def lag(cluster: Cluster, now: int) -> int | None:
    """Returns how many seconds late the last snapshot was, or the next one is by now, whichever is more."""
    if cluster.state != Cluster.State.ACTIVE:
        return None
    waits = [] if cluster.last_wait is None else [cluster.last_wait]
    if due := due_time(cluster, now):
        waits.append(now - due)
    if cluster.is_pushed and cluster.last_success:
        waits.append(now - cluster.last_success - settings.ULLAGE_SNAPSHOT_INTERVAL)
    return max(0, *waits) if waits else None
