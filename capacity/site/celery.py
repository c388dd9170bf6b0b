"""The Celery app: `celery -A capacity.site worker`, or `ullage worker`."""

import os
import threading

from celery import Celery
from celery.signals import worker_ready, worker_shutdown
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from kombu.transport import virtual

from capacity.site.child import CollectorProcess

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity.site.settings")
if not settings.ULLAGE_REDIS_URL:  # Celery would otherwise try a broker on localhost
    raise ImproperlyConfigured(
        "Celery needs ULLAGE_DATABASE_URL and ULLAGE_REDIS_URL. Without them, `ullage serve` collects."
    )

# Beat sends again whatever is still due, so a task is never handed back and Redis need not track it
# (`ack_emulation`). In kombu 5.7, either would end a worker that is busy when Redis restarts.
virtual.QoS.restore_at_shutdown = False

app = Celery("ullage", broker=settings.ULLAGE_REDIS_URL, include=["capacity.collection.tasks"])
app.conf.update(
    task_default_queue="ullage",
    task_ignore_result=True,
    # A worker takes a task only when it can start it, so none waits behind a cluster that hangs.
    worker_prefetch_multiplier=1,
    task_acks_late=True,
    broker_transport_options={"ack_emulation": False},
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # The database says what is due, so beat keeps no file and a second beat does no harm.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "schedule": {
            "task": "ullage.schedule",
            "schedule": min(2, settings.ULLAGE_SNAPSHOT_INTERVAL),
            "options": {"expires": 30},
        }
    },
)

# Alerts, mail, bills and backfills take no worker slot, because clusters that hang can fill them all.
_other_work, _stopped = CollectorProcess("--no-snapshots"), threading.Event()


@worker_ready.connect
def _start_other_work(**_: object) -> None:
    def supervise() -> None:
        while not _stopped.is_set():
            _other_work.keep_running()
            _stopped.wait(1)

    threading.Thread(target=supervise, daemon=True).start()


@worker_shutdown.connect
def _stop_other_work(**_: object) -> None:
    _stopped.set()
    _other_work.stop()
