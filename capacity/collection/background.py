"""The work that is not a snapshot: alerts, mail, bills, prices and backfills.

Each kind runs in a thread or a process of its own. So none holds up a snapshot, or another kind.
"""

import logging
import threading

from django.db import Error, connection

from capacity.alerts.evaluation import evaluate_due
from capacity.alerts.outbox import start_deliveries
from capacity.billing.bills.schedule import start_bill_reads
from capacity.billing.list_prices.fetching import start_price_fetches
from capacity.billing.services.mail import start_mail_delivery
from capacity.billing.services.quiet_clusters import start_pricing
from capacity.collection.backfill.jobs import start_backfills

log = logging.getLogger(__name__)

_STARTERS = (
    start_deliveries,
    start_mail_delivery,
    start_bill_reads,
    start_price_fetches,
    start_pricing,
    start_backfills,
)
_evaluating = threading.Lock()


def start_background_work() -> None:
    """Starts whatever is due, and returns at once."""
    threading.Thread(target=_evaluate_alerts, daemon=True).start()
    for start in _STARTERS:
        try:
            start()
        except Error as error:
            log.warning("Alerts, mail, bills and backfills wait for the database: %s", type(error).__name__)
            connection.close()
            return
        except Exception:
            log.exception("%s failed, and is tried again", start.__name__)


def _evaluate_alerts() -> None:
    if not _evaluating.acquire(blocking=False):
        return
    try:
        evaluate_due()
        start_deliveries()
    except Error as error:
        log.warning("Alerts wait for the database: %s", type(error).__name__)
    except Exception:
        log.exception("Alerts failed, and are tried again")
    finally:
        connection.close()
        _evaluating.release()
