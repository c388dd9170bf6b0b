"""Stores the messages that `ullage push` sends.

A message names the one that it follows, and the cluster's `cursors` name the last one stored. Whatever else
changes the history, such as an import, a backfill or a restore, replaces the cursors. So changes are only
ever applied to the state that they were taken from.
"""

import time
from importlib.metadata import version

from django.conf import settings
from django.db import DataError, IntegrityError
from django.db.models import QuerySet

from accounts.viewer import Viewer
from capacity.collection.imports import check_import_time, import_warnings, store_import
from capacity.collection.pushed.left_out import keep_what_was_left_out
from capacity.collection.usage.sample import record_pushed_use
from capacity.errors import UllageError
from capacity.history.errors import ClusterBusy, SnapshotRefused
from capacity.history.lease import atomic_with_timeout
from capacity.history.models import Cluster
from capacity.history.nodes.intake import ReportRefused
from capacity.history.record import record_snapshot
from capacity.history.times import format_time
from capacity.kube.decode.annotations import listed_keys
from capacity.kube.decode.values import message as cut_to_size
from capacity.operations.services.clusters import is_connected, twin_notices
from capacity.operations.services.prometheus import prometheus_of
from capacity.push.message import VERSION, InvalidMessage, Message
from capacity.push.server import Receipt, Settings

_LAST_MESSAGE = "message"
# A snapshot from the future would keep every true one out until that time.
_MOST_AHEAD_SECONDS = 3600
_RELEASE = version("ullage")


class NotAccepted(UllageError):
    """The cluster takes no snapshots at present. The sender keeps them."""

    status = 403


class Conflict(UllageError):
    """The message can never be stored. The sender discards it."""

    status = 409
    field = "snapshot"


class OutOfOrder(Conflict):
    field = "follows"


class FromTheFuture(Conflict):
    field = "clock"


def settings_for(cluster: Cluster) -> Settings:
    return Settings(
        version=VERSION,
        release=_RELEASE,
        interval=settings.ULLAGE_SNAPSHOT_INTERVAL,
        relist_interval=settings.ULLAGE_RELIST_INTERVAL,
        time_zone=settings.TIME_ZONE,
        namespace_annotations=listed_keys(),
        is_paused=cluster.state == Cluster.State.PAUSED,
        wants_use=prometheus_of(cluster) is None,
        is_read_directly=is_connected(cluster),
    )


def receive(actor: Viewer, cluster: Cluster, message: Message, *, waited: int) -> Receipt:
    """Stores a message whole, or not at all. It spent `waited` seconds in the sender's queue."""
    message.snapshot.cursors = {_LAST_MESSAGE: message.id}
    try:
        if message.snapshot.mode == "import":
            return _import(actor, cluster, message)
        with atomic_with_timeout():
            locked = Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
            return _store(locked, message, waited)
    except (SnapshotRefused, ReportRefused) as error:
        raise Conflict(str(error)) from None
    except (DataError, IntegrityError, OverflowError):
        raise InvalidMessage("The snapshot holds a value that the database cannot store.") from None


def note_failure(cluster: Cluster, *, follows: str, failures: int, error: str) -> None:
    """Stores why a sender has no snapshot to send, unless a later one has arrived meanwhile."""
    with atomic_with_timeout():
        locked = Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
        _check_accepts(locked)
        if follows in ("", locked.cursors.get(_LAST_MESSAGE)):
            _row(locked).update(failures=failures, last_error=cut_to_size(error))


def _store(cluster: Cluster, message: Message, waited: int) -> Receipt:
    snapshot, told, last = message.snapshot, settings_for(cluster), cluster.cursors.get(_LAST_MESSAGE)
    _check_accepts(cluster)
    if last == message.id:
        return Receipt(outcome="repeated", settings=told)
    is_ours = not (cluster.uid and snapshot.cluster_uid) or cluster.uid == snapshot.cluster_uid
    if is_ours and snapshot.at <= (cluster.last_snapshot or 0):
        return Receipt(outcome="late", settings=told)
    if is_ours and message.follows and message.follows != last:
        raise OutOfOrder(
            f"This snapshot follows one that is not the last stored for {cluster.name!r}. The history was "
            "restored, imported into or cut back, or a second sender uses the name."
        )
    if snapshot.at > time.time() + _MOST_AHEAD_SECONDS:
        raise FromTheFuture(
            f"The snapshot is dated {format_time(snapshot.at)}, over an hour ahead of this server's clock. "
            "Nothing was stored. Correct the clock of the API server, or of this server."
        )
    # The snapshot's coverage, and which node reports it is joined with, depend on these.
    _row(cluster).update(
        is_pushed=True, failures=message.failures, last_error=cut_to_size(message.error), last_wait=waited
    )
    keep_what_was_left_out(cluster, message)
    snapshot.notices += twin_notices(cluster, snapshot.cluster_uid, message.namespaces)
    recorded = record_snapshot(cluster, snapshot)
    if message.use is not None and told.wants_use:
        record_pushed_use(cluster, message.use)
    now = int(time.time())
    _row(cluster).update(
        state=Cluster.State.ACTIVE,
        namespaces=message.namespaces,
        last_success=now - waited,  # so that the figures count as stale until the queue has been emptied
        waiting_since=cluster.waiting_since or now,
    )
    return Receipt(outcome="stored", settings=told, pods=recorded.pods, rows_written=recorded.rows_written)


def _check_accepts(cluster: Cluster) -> None:
    if is_connected(cluster):
        raise NotAccepted(f"This server reads cluster {cluster.name!r} itself.")
    if cluster.state in (Cluster.State.PAUSED, Cluster.State.REMOVED):
        raise NotAccepted(f"Cluster {cluster.name!r} is {cluster.state}.")


def _import(actor: Viewer, cluster: Cluster, message: Message) -> Receipt:
    snapshot, told = message.snapshot, settings_for(cluster)
    if cluster.cursors.get(_LAST_MESSAGE) == message.id:
        return Receipt(outcome="repeated", settings=told)
    check_import_time(snapshot.at, cluster, remedy="Correct --at.")
    keep_what_was_left_out(cluster, message)
    read = {each.kind: len(each.items) for each in snapshot.listings if each.items}
    try:
        recorded = store_import(cluster.name, snapshot, is_now=False, read=read, actor=actor)
    except ClusterBusy as error:
        raise Conflict(str(error)) from None
    # A cluster that is only ever sent dumps is not overdue between them.
    awaiting_push = _row(cluster).filter(is_pushed=True, state=Cluster.State.ACTIVE, last_listed=None)
    awaiting_push.update(state=Cluster.State.IMPORTED, is_pushed=False)
    return Receipt(
        outcome="stored",
        settings=told,
        pods=recorded.pods,
        rows_written=recorded.rows_written,
        warnings=import_warnings(cluster, snapshot, recorded),
    )


def _row(cluster: Cluster) -> QuerySet[Cluster]:
    return Cluster.objects.filter(id=cluster.id)
