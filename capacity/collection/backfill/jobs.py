"""Runs the backfills that were asked for on a page. The embedded scheduler and Celery both come here."""

import logging
import threading
import time
from contextlib import suppress

from django.db import Error, connection
from django.db.models import Q, QuerySet

from capacity.collection.backfill.run import backfill
from capacity.errors import UllageError
from capacity.history.models import BackfillJob
from capacity.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

State = BackfillJob.State
_BEAT_SECONDS = 5
_ABANDONED_SECONDS = 30
_THREAD_NAME = "backfill"


class _Stopped(Exception):
    """The job was stopped on its page."""


def start_backfills() -> None:
    """Starts the oldest job that waits or whose process died, in a thread.

    A process runs one at a time, since its threads share one core with its alerts and any snapshots.
    """
    if any(thread.name == _THREAD_NAME for thread in threading.enumerate()):
        return
    now = int(time.time())
    abandoned = Q(state=State.RUNNING) & ~Q(
        heartbeat__range=(now - _ABANDONED_SECONDS, now + _ABANDONED_SECONDS)
    )
    due = BackfillJob.objects.filter(Q(state=State.WAITING) | abandoned)
    for key in list(due.order_by("id").values_list("id", flat=True)):
        if due.filter(id=key).update(state=State.RUNNING, heartbeat=now):
            threading.Thread(target=_run_in_thread, args=[key], name=_THREAD_NAME, daemon=True).start()
            return


def run_job(key: int) -> None:
    running = _running(key)
    if (job := running.select_related("cluster").first()) is None:
        return

    def progress(message: str) -> None:
        if not running.update(progress=message):
            raise _Stopped

    try:
        outcome = backfill(
            job.requested_by,
            job.cluster,
            PrometheusSettings(**job.prometheus),
            job.start,
            job.end,
            dry_run=job.is_dry_run,
            progress=progress,
        )
    except _Stopped:
        return
    except UllageError as error:
        running.update(state=State.FAILED, error=str(error))
    except Exception as error:
        log.exception("The backfill of %s failed", job.cluster.name)
        running.update(
            state=State.FAILED,
            error=f"An unexpected {type(error).__name__} stopped it. The log has the details.",
        )
    else:
        running.update(state=State.DONE, findings=outcome.findings, unknowns=outcome.unknowns)


def _running(key: int) -> QuerySet[BackfillJob]:
    return BackfillJob.objects.filter(id=key, state=State.RUNNING)


def _run_in_thread(key: int) -> None:
    done = threading.Event()
    threading.Thread(target=_beat, args=[key, done], daemon=True).start()
    try:
        run_job(key)
    except Error as error:  # without its heartbeat, the job is started again
        log.warning("A backfill waits for the database: %s", type(error).__name__)
    finally:
        done.set()
        connection.close()


def _beat(key: int, done: threading.Event) -> None:
    while not done.wait(_BEAT_SECONDS):
        with suppress(Error):
            _running(key).update(heartbeat=int(time.time()))
        connection.close()
