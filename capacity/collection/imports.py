"""Stores what was read from files."""

import time
from collections.abc import Mapping

from accounts import audit
from accounts.viewer import OPERATOR, Viewer
from capacity.accounting.snapshot import Snapshot
from capacity.collection.collect import WAIT_SECONDS
from capacity.collection.kept_objects import kept_object_warnings
from capacity.collection.post_snapshot import after_snapshot
from capacity.history.backfill.undo import make_room_for_snapshot
from capacity.history.errors import SnapshotRefused
from capacity.history.lease import atomic_with_timeout, cluster_lease
from capacity.history.models import Cluster
from capacity.history.record import SnapshotResult, record_snapshot
from capacity.history.times import format_time
from capacity.operations.services.clusters import cluster_discard_if_empty, cluster_get_or_create, is_followed

CLOCK_SKEW = 300
# A wrong time zone explains less than a day. Anything later is probably a mistyped date.
MOST_AHEAD = 86_400


def check_import_time(at: int, cluster: Cluster | None, *, remedy: str, allow_future: bool = False) -> None:
    # A pushed cluster that has never been listed may only ever be sent dumps.
    takes_snapshots = cluster and is_followed(cluster) and not (cluster.is_pushed and not cluster.last_listed)
    if at > time.time() + CLOCK_SKEW and cluster and takes_snapshots:
        raise SnapshotRefused(
            f"{format_time(at)} is in the future, so {cluster.name!r} could take no snapshot until then. "
            "Nothing was stored. Correct --at."
        )
    if at > time.time() + MOST_AHEAD and not allow_future:
        raise SnapshotRefused(
            f"{format_time(at)} is more than a day in the future, and every later import would have to be "
            f"later still. Nothing was stored. {remedy}"
        )


def import_warnings(cluster: Cluster, snapshot: Snapshot, recorded: SnapshotResult) -> list[str]:
    warnings = [notice.message for notice in recorded.notices]
    if snapshot.listings:
        warnings += kept_object_warnings(cluster, snapshot)
    if snapshot.at > time.time() + CLOCK_SKEW:
        warnings.append(
            f"{format_time(snapshot.at)} is in the future, and the next snapshot must be later still."
        )
    return warnings


def store_import(
    cluster_name: str,
    snapshot: Snapshot,
    *,
    is_now: bool,
    read: Mapping[str, int] | None = None,
    actor: Viewer = OPERATOR,
) -> SnapshotResult:
    """Stores an imported snapshot with its audit entry.

    `is_now` says that the user did not choose its time. `read` counts the objects by kind.
    """
    cluster, is_new = cluster_get_or_create(cluster_name)
    try:
        with cluster_lease(cluster, wait=WAIT_SECONDS) as lease:
            if is_now and snapshot.at <= (cluster.last_snapshot or 0) <= time.time():
                time.sleep(1 - time.time() % 1)  # history counts whole seconds
                snapshot.at = int(time.time())
            with atomic_with_timeout():
                make_room_for_snapshot(cluster, snapshot.at)
                recorded = record_snapshot(cluster, snapshot, lease=lease)
                removed = Cluster.objects.filter(id=cluster.id, state=Cluster.State.REMOVED)
                removed.update(state=Cluster.State.IMPORTED)
                details = {"at": format_time(snapshot.at), "read": read or {}}
                audit.record(actor, "cluster.import", cluster.name, details)
    except BaseException:
        if is_new:
            cluster_discard_if_empty(cluster)
        raise
    after_snapshot(cluster)
    return recorded
