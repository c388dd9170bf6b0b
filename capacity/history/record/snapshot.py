"""Stores a snapshot: all of it in one transaction, or none of it."""

import time
from typing import NamedTuple

import msgspec
from django.db import transaction

from capacity.accounting.dra_objects import RESOURCE_CLAIM
from capacity.accounting.snapshot import POD, Notice, Snapshot
from capacity.history.changes import ChangeLog
from capacity.history.errors import SnapshotRefused
from capacity.history.models import Cluster
from capacity.history.node_reports import join_reports
from capacity.history.record.coverage import record_coverage, record_first_syncs
from capacity.history.record.interning import Interner
from capacity.history.record.listings import split_reused_uids
from capacity.history.record.notices import oddities
from capacity.history.record.objects import ObjectWriter
from capacity.history.record.owners import Workloads
from capacity.history.record.pods import PodWriter
from capacity.history.record.resource_claims import ResourceClaimWriter
from capacity.history.record.sums import TallyChanges
from capacity.history.record.window import Window
from capacity.history.stored import ShapeCache
from capacity.history.times import format_time

MAX_NOTICES = 100


class SnapshotResult(NamedTuple):
    rows_written: int  # spans opened or closed
    pods: int  # that have not finished, in the whole cluster
    notices: list[Notice]


def record_snapshot(cluster: Cluster, snapshot: Snapshot, *, lease: str | None = None) -> SnapshotResult:
    """Stores a snapshot and refreshes `cluster`. `lease` is the holder's name, if the caller took one."""
    with transaction.atomic():
        # The weaker lock lets node reports, which refer to the cluster, arrive meanwhile.
        locked = Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
        _check(locked, snapshot, lease)
        recorded = _write(locked, snapshot)
        record_coverage(locked, snapshot)
        _advance(locked, snapshot, recorded.notices)
    cluster.refresh_from_db()
    return recorded


def _check(cluster: Cluster, snapshot: Snapshot, lease: str | None) -> None:
    if lease is not None and cluster.lease_holder != lease:
        raise SnapshotRefused(
            f"Another worker took over cluster {cluster.name!r} while this snapshot was being taken, "
            "so this one was dropped."
        )
    if cluster.uid and snapshot.cluster_uid and cluster.uid != snapshot.cluster_uid:
        raise SnapshotRefused(
            f"This is not the cluster stored as {cluster.name!r}: its kube-system namespace has the UID "
            f"{snapshot.cluster_uid}, not {cluster.uid}. Nothing was stored. Give it a name of its own."
        )
    if cluster.last_snapshot is not None and snapshot.at <= cluster.last_snapshot:
        remedy = "Give a later --at." if snapshot.mode == "import" else "Check the API server's clock."
        remedy += " If the last one was a mistake, undo it with `ullage cluster drop-history`."
        raise SnapshotRefused(
            f"The snapshot's time, {format_time(snapshot.at)}, must be later than the last one of cluster "
            f"{cluster.name!r}, {format_time(cluster.last_snapshot)}. Nothing was stored. {remedy}"
        )


def _write(cluster: Cluster, snapshot: Snapshot) -> SnapshotResult:
    window = Window(cluster.last_snapshot, snapshot.at)
    shapes = ShapeCache()
    sums = TallyChanges(cluster.id, shapes)
    interner = Interner(cluster.id, snapshot.version or cluster.version, shapes)
    log = ChangeLog(cluster, snapshot)
    pods = PodWriter(cluster, window, sums, interner, Workloads(cluster, snapshot.listings), log)
    objects = ObjectWriter(cluster, window, sums)
    claims = ResourceClaimWriter(cluster, window, objects.spans)
    writers = {POD: pods.write, RESOURCE_CLAIM: claims.write}
    # Pods come first, while the stored owners of those that are gone can still be found.
    for listing in sorted(snapshot.listings, key=lambda listing: listing.kind != POD):
        for part in split_reused_uids(cluster, listing):
            writers.get(listing.kind, objects.write)(part)
    claims.release_unread(next((each for each in snapshot.listings if each.kind == RESOURCE_CLAIM), None))
    has_new_kinds = record_first_syncs(cluster, snapshot)

    joined = join_reports(cluster, snapshot, pods.touched_nodes)
    pods.repin(joined.pinnings)
    objects.write(joined.listing)

    tally = sums.save(snapshot.at)
    log.save(objects.spans.changed, has_new_kinds=has_new_kinds)
    notices = [*snapshot.notices, *joined.notices, *oddities(cluster)]
    if len(notices) > MAX_NOTICES:
        notices[MAX_NOTICES:] = [Notice(f"{len(notices) - MAX_NOTICES} more notices are not shown.")]
    return SnapshotResult(pods.spans.rows_written + objects.spans.rows_written, tally.pods, notices)


def _advance(cluster: Cluster, snapshot: Snapshot, notices: list[Notice]) -> None:
    if cluster.first_snapshot is None:
        cluster.first_snapshot = snapshot.at
    if snapshot.mode == "list":
        cluster.last_listed = snapshot.at
    cluster.last_snapshot = snapshot.at
    cluster.uid = cluster.uid or snapshot.cluster_uid
    cluster.version = snapshot.version[:255] or cluster.version
    cluster.cursors = snapshot.cursors
    cluster.notices = msgspec.to_builtins(notices)
    cluster.last_success = int(time.time())
    cluster.last_error, cluster.failures = "", 0
    cluster.save()
