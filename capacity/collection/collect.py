"""Takes one snapshot of a running cluster. The command, the scheduler and Celery all come here."""

import logging
import time
from contextlib import suppress
from typing import NamedTuple

from django.conf import settings
from django.db import Error, InterfaceError, OperationalError, connection
from django.db.models import F

from capacity.accounting.snapshot import Notice, Snapshot
from capacity.collection.due import due_clusters, start_attempt
from capacity.collection.post_snapshot import after_snapshot
from capacity.errors import UllageError
from capacity.history.errors import ClusterBusy
from capacity.history.lease import atomic_with_timeout, cluster_lease
from capacity.history.models import Cluster
from capacity.history.record import SnapshotResult, record_snapshot
from capacity.kube.live import Client
from capacity.kube.live.snapshot import read_cluster
from capacity.kube.podresources import read_node
from capacity.operations.services.clusters import ClusterSource, twin_notices

log = logging.getLogger(__name__)

# This is longer than a lease, so that a lease left by a killed process expires during the wait.
WAIT_SECONDS = 60


class CollectionResult(NamedTuple):
    at: int
    mode: str
    coverage: str
    recorded: SnapshotResult
    seconds: float  # from the first request to the commit


def collect_now(cluster: Cluster, source: ClusterSource) -> CollectionResult:
    with cluster_lease(cluster, wait=WAIT_SECONDS) as lease:
        collected = _collect(cluster, source, lease, needs_kubelet=True)
    after_snapshot(cluster, source)
    return collected


def collect_next() -> None:
    """Works on the cluster that has waited longest, of those that no other collector takes first."""
    for cluster in due_clusters():
        if _attempt(cluster):
            return


def collect_if_due(cluster_id: int) -> None:
    for cluster in due_clusters(id=cluster_id):
        _attempt(cluster)


def _attempt(due: Cluster) -> bool:
    """Returns False if another collector was first. A failure is stored on the cluster, for pages to show."""
    if due.is_pushed:  # its snapshots are stored as they arrive
        if is_ours := start_attempt(due):
            after_snapshot(Cluster.objects.get(id=due.id))
        return is_ours
    cluster = Cluster.objects.get(id=due.id)  # the lease refreshes it, and `due` must stay as it was read
    try:
        with cluster_lease(cluster) as lease:
            if not start_attempt(due):
                return False
            source = ClusterSource.of(cluster)
            connection.close()  # the API server may keep this thread waiting for minutes
            try:
                collected = _collect(cluster, source, lease, needs_kubelet=False)
            except Exception as error:
                _note_failure(cluster, lease, error)
                return True
    except ClusterBusy:
        return False
    log.info(
        "Snapshot of %s: %d pods by %s, %d rows, %.1f s",
        *(cluster.name, collected.recorded.pods, collected.mode),
        *(collected.recorded.rows_written, collected.seconds),
    )
    after_snapshot(cluster, source)
    return True


def _collect(cluster: Cluster, source: ClusterSource, lease: str, *, needs_kubelet: bool) -> CollectionResult:
    with Client(source.connection) as client:
        started = time.monotonic()
        snapshot = _read(client, cluster, source)
        if snapshot.at == cluster.last_snapshot:  # history counts whole seconds
            time.sleep(1)
            started = time.monotonic()
            snapshot = _read(client, cluster, source)
    if source.socket:
        # After the pods, so that the report is newer than each of them.
        try:
            snapshot.node_reports.append(read_node(source.socket, source.node))
        except UllageError as error:
            if needs_kubelet:
                raise
            snapshot.notices.append(Notice(str(error)))
    snapshot.notices += twin_notices(cluster, snapshot.cluster_uid, source.namespaces)
    with atomic_with_timeout():
        recorded = record_snapshot(cluster, snapshot, lease=lease)
    return CollectionResult(
        snapshot.at, snapshot.mode, snapshot.coverage, recorded, time.monotonic() - started
    )


def _read(client: Client, cluster: Cluster, source: ClusterSource) -> Snapshot:
    since_listed = (cluster.last_snapshot or 0) - (cluster.last_listed or 0)
    return read_cluster(
        client,
        cursors=cluster.cursors,
        namespaces=source.namespaces,
        relist=since_listed >= settings.ULLAGE_RELIST_INTERVAL,
        expect_uid=cluster.uid,
    )


def _note_failure(cluster: Cluster, lease: str, error: Exception) -> None:
    if isinstance(error, UllageError):
        message = str(error)
        log.warning("No snapshot of %s: %s", cluster.name, message)
    elif isinstance(error, OperationalError | InterfaceError):
        # The driver's message may name a host, so it goes only to the log.
        message = "The database could not store the snapshot. Check that it is up and that its disk has room."
        log.warning(
            "No snapshot of %s: %s (%s)", cluster.name, message, str(error).strip().partition("\n")[0]
        )
    else:
        message = f"An unexpected {type(error).__name__} stopped the snapshot. The log has the details."
        log.error("No snapshot of %s", cluster.name, exc_info=error)
    with suppress(Error):  # the database may be the cause
        held = Cluster.objects.filter(id=cluster.id, lease_holder=lease)
        held.update(last_error=message, failures=F("failures") + 1)
