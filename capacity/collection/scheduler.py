"""The embedded scheduler. Beside a Celery worker, it runs everything but the snapshots."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from django.conf import settings
from django.db import Error, connection

from capacity.billing.services.billed_days import store_billed_days
from capacity.collection.background import start_background_work
from capacity.collection.collect import collect_if_due
from capacity.collection.due import due_clusters

log = logging.getLogger(__name__)

# A snapshot mostly waits for its API server. But the threads share one core and, on SQLite, one writer, so
# more of them would only add memory, and let them finish in any order.
SLOTS = 16
# A snapshot that takes this long gives its slot up, so that clusters which hang delay no other for long.
SLOW_SECONDS = 5
MOST_THREADS = 64  # each may need a connection, and Postgres allows 100 by default
_POLL_SECONDS = 0.5


def run_scheduler(keep_going: Callable[[], bool], *, snapshots: bool = True) -> None:
    """Gives each due cluster a thread, in the order in which they became due.

    A thread that is still running at the end is abandoned: its snapshot is whole or absent.
    """
    running: dict[int, tuple[Future[None], float]] = {}  # by cluster, with the time of its start
    stopped = threading.Event()
    threading.Thread(target=_start_other_work, args=[stopped], daemon=True).start()
    if settings.ULLAGE_DEMO:
        threading.Thread(target=_price_billed_days, args=[stopped], daemon=True).start()
    while keep_going():
        now = time.monotonic()
        running = {key: (done, start) for key, (done, start) in running.items() if not done.done()}
        recent = sum(now - start < SLOW_SECONDS for _, start in running.values())
        free = min(SLOTS - recent, MOST_THREADS - len(running)) if snapshots else 0
        for cluster_id in [key for key in _due() if key not in running][:free] if free else ():
            running[cluster_id] = (done := Future[None](), now)
            threading.Thread(target=_collect, args=[cluster_id, done], daemon=True).start()
        time.sleep(0.05 if running else _POLL_SECONDS)
        wait([done for done, _ in running.values()], _POLL_SECONDS, FIRST_COMPLETED)
    stopped.set()
    wait([done for done, _ in running.values()], 5)


def _due() -> list[int]:
    if settings.ULLAGE_DEMO:  # it evaluates alert rules, and reads no cluster
        return []
    try:
        return [cluster.id for cluster in due_clusters()]
    except Error as error:
        log.warning("The database does not answer: %s", error)
        connection.close()
        time.sleep(2)
        return []


def _collect(cluster_id: int, done: Future[None]) -> None:
    try:
        collect_if_due(cluster_id)
    except Error as error:
        log.warning("The database does not answer: %s", error)
    finally:
        connection.close()
        done.set_result(None)


def _price_billed_days(stopped: threading.Event) -> None:
    """Elsewhere this follows each snapshot. The demo takes none, and its start should not wait for it."""
    while not stopped.is_set():
        try:
            store_billed_days()
        except Error as error:
            log.warning("The database does not answer: %s", error)
        finally:
            connection.close()
        stopped.wait(60)


def _start_other_work(stopped: threading.Event) -> None:
    while not stopped.wait(2):
        start_background_work()
    connection.close()
