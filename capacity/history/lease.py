"""One writer per cluster at a time. The lease is a row, so it works across processes and machines."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection
from django.db.models import Q

from capacity.history.errors import ClusterBusy
from capacity.history.models import Cluster

log = logging.getLogger(__name__)

# Short, so that a killed worker's cluster is picked up while its events can still be replayed.
LEASE_SECONDS = 20
_RENEW_SECONDS = 5


@contextmanager
def cluster_lease(cluster: Cluster, *, wait: float = 0) -> Iterator[str]:
    """Yields the holder's name, for `record_snapshot` to check at commit, and refreshes `cluster`."""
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
        with suppress(Error):  # it runs out by itself
            Cluster.objects.filter(id=cluster.id, lease_holder=holder).update(
                lease_holder="", lease_expires=0
            )


def _take(cluster_id: int, holder: str) -> bool:
    now = int(time.time())
    # A lease that ends further ahead than any can was written before the clock stepped back.
    is_free = Q(lease_expires__lt=now) | Q(lease_expires__gt=now + 2 * LEASE_SECONDS)
    free = Cluster.objects.filter(is_free, id=cluster_id)
    return bool(free.update(lease_holder=holder, lease_expires=now + LEASE_SECONDS))


def _renew(cluster_id: int, holder: str, done: threading.Event) -> None:
    while not done.wait(_RENEW_SECONDS):
        try:
            held = Cluster.objects.filter(id=cluster_id, lease_holder=holder)
            held.update(lease_expires=int(time.time()) + LEASE_SECONDS)
        except Error as error:
            log.warning("Could not renew a cluster's lease: %s", error)
        finally:
            connection.close()
