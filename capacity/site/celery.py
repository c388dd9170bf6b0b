"""The Celery app: `celery -A capacity.site worker`, or `ullage worker`."""

import os

from celery import Celery
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from kombu.transport import virtual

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
        name: {
            "task": f"ullage.{name}",
            "schedule": min(2, settings.ULLAGE_SNAPSHOT_INTERVAL),
            "options": {"expires": 30},
        }
        for name in ("schedule", "alerts")
    },
)
