"""One writer per cluster at a time. The lease is a row, so it works across processes and machines."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection, transaction
from django.db.models import Q

from capacity.history.errors import ClusterBusy
from capacity.history.models import Cluster

log = logging.getLogger(__name__)

# Short, so that a killed worker's cluster is picked up while its events can still be replayed.
LEASE_SECONDS = 20
_RENEW_SECONDS = 5
SILENT_SECONDS = 60


@contextmanager
def cluster_lease(cluster: Cluster, *, wait: float = 0) -> Iterator[str]:
    """Takes the lease, refreshes `cluster`, and yields the holder's name for `record_snapshot` to check."""
    holder = f"{socket.gethostname()[:200]}:{os.getpid()}:{secrets.token_hex(4)}"
    deadline = time.monotonic() + wait
    while not _take(cluster.id, holder):
        if time.monotonic() >= deadline:
            raise ClusterBusy(
                f"Another process is writing a snapshot of {cluster.name!r}. Try again shortly."
            )
        time.sleep(0.25)
    done = threading.Event()
    threading.Thread(target=_renew, args=(cluster.id, holder, done), daemon=True).start()
    try:
        cluster.refresh_from_db()
        yield holder
    finally:
        done.set()
        with suppress(Error):  # an unreleased lease expires by itself
            Cluster.objects.filter(id=cluster.id, lease_holder=holder).update(
                lease_holder="", lease_expires=0
            )


def is_leased(cluster: Cluster, now: int) -> bool:
    return now <= cluster.lease_expires <= now + 2 * LEASE_SECONDS


def _lease_is_free() -> Q:
    now = int(time.time())
    # A lease that expires impossibly far ahead was written before the clock was set back.
    return Q(lease_expires__lt=now) | Q(lease_expires__gt=now + 2 * LEASE_SECONDS)


@contextmanager
def atomic_with_timeout() -> Iterator[None]:
    """A transaction that Postgres ends if its client falls silent.

    A worker whose machine dies closes no connection, and its locks would otherwise stay for hours.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL idle_in_transaction_session_timeout = '{SILENT_SECONDS}s'")
        yield


def _take(cluster_id: int, holder: str) -> bool:
    with atomic_with_timeout():
        # A row that is locked is being written, and waiting for it would tie up this worker too.
        rows = Cluster.objects.select_for_update(skip_locked=True, no_key=True)
        if not rows.filter(_lease_is_free(), id=cluster_id).values_list("id"):
            return False
        expires = int(time.time()) + LEASE_SECONDS
        return bool(Cluster.objects.filter(id=cluster_id).update(lease_holder=holder, lease_expires=expires))


def _renew(cluster_id: int, holder: str, done: threading.Event) -> None:
    while not done.wait(_RENEW_SECONDS):
        try:
            held = Cluster.objects.filter(id=cluster_id, lease_holder=holder)
            held.update(lease_expires=int(time.time()) + LEASE_SECONDS)
        except Error as error:
            log.warning("Could not renew a cluster's lease: %s", error)
        finally:
            connection.close()
