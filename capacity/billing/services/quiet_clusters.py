"""Keeps stored costs current for the clusters that get no snapshots, such as imported and paused ones."""

import logging
import threading
import time

from django.db import Error, connection
from django.db.models import Exists, F, OuterRef

from capacity.billing.services.billed_days import SECONDS_AFTER_SNAPSHOT, store_billed_days
from capacity.billing.services.priced_months import store_priced_months
from capacity.cloud.items import DAY
from capacity.history.models import Cluster
from capacity.history.rollup.models import DaySummary
from capacity.history.rollup.update import LEAST_SECONDS, roll_up
from capacity.history.times import reporting_zone

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 60
_pricing = threading.Lock()


def start_pricing() -> None:
    """Starts `store_for_quiet_clusters`, unless this process has just run it. It returns at once."""
    if _pricing.acquire(blocking=False):
        threading.Thread(target=_store_and_pause, daemon=True).start()


def store_for_quiet_clusters() -> None:
    """Also sums their last minutes, since no more are coming."""
    quiet = Cluster.objects.filter(last_snapshot__lte=int(time.time()) - LEAST_SECONDS)
    if not (ids := list(quiet.values_list("pk", flat=True))):
        return
    last_day = DaySummary.objects.filter(
        cluster=OuterRef("pk"),
        zone=reporting_zone().key,
        start__gt=OuterRef("last_snapshot") - 2 * DAY,
        end=OuterRef("last_snapshot"),
    )
    for cluster in quiet.filter(~Exists(last_day), first_snapshot__lt=F("last_snapshot")).only("pk"):
        roll_up(cluster, to_the_end=True)
    store_billed_days(ids, seconds=SECONDS_AFTER_SNAPSHOT)
    store_priced_months(ids, seconds=SECONDS_AFTER_SNAPSHOT)


def _store_and_pause() -> None:
    try:
        store_for_quiet_clusters()
    except Error as error:
        log.warning("Pricing waits for the database: %s", type(error).__name__)
    except Exception:
        log.exception("Pricing the clusters that get no snapshots failed, and is tried again")
    finally:
        threading.Timer(_PAUSE_SECONDS, _pricing.release).start()  # a daemon, as this thread is
        connection.close()
