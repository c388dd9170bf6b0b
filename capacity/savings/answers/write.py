"""Stores answers: after a snapshot, and after a page has had to work them out."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import Error, connection
from django.db.models import F, Q

from accounts.sqlite import busy_timeout
from capacity.billing.terms import load_terms
from capacity.history.database import consistent_read
from capacity.history.lease import atomic_with_timeout
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.savings.answers.answer import LARGE_INTERVAL, Answer
from capacity.savings.answers.keys import keys_of
from capacity.savings.models import StoredAnswer

log = logging.getLogger(__name__)

_WAIT_MILLISECONDS = 50


def store_answers(cluster: Cluster, answers: Sequence[Answer[Any]]) -> None:
    """Works out the whole cluster's answers, unless it is large and followed and has recent ones.

    It replaces those that a page has stored for this snapshot, as use may have been sampled since.
    """
    own = StoredAnswer.objects.filter(cluster=cluster)
    # These are outdated now, and must not be served if the work below fails.
    own.filter(~Q(scope="") | Q(at__gte=F("cluster__last_snapshot"))).delete()
    with consistent_read():
        view = ClusterView(Cluster.objects.defer("cursors").get(pk=cluster.pk))
        recent = _recent(view)
        if not (due := [each for each in answers if each.name not in recent]):
            return
        terms = load_terms()
        key = keys_of([view], terms)[view]
        rows = [each.to_store(each.work_out(view, terms), view, key) for each in due]
    with atomic_with_timeout():
        # Most answers are as they were, and Postgres need not write their text again.
        changed = [
            row
            for row in rows
            if not own.filter(name=row.name, scope="", data=row.data).update(
                key=key, at=row.at, is_large=row.is_large
            )
        ]
        StoredAnswer.objects.bulk_create(
            changed,
            update_conflicts=True,
            unique_fields=["cluster", "name", "scope"],
            update_fields=["key", "at", "is_large", "data"],
        )


def _recent(view: ClusterView) -> set[str]:
    """Names the answers that can wait. A snapshot that listed every pod has cost far more than they do."""
    if view.cluster.state != Cluster.State.ACTIVE:
        return set()
    since = max(view.at - LARGE_INTERVAL + 1, view.cluster.last_listed or 0)
    rows = StoredAnswer.objects.filter(cluster=view.cluster, is_large=True, at__gte=since)
    return set(rows.values_list("name", flat=True))


def forget_answers(cluster: Cluster) -> None:
    """Call it after a change that no key covers, such as use that is backfilled."""
    StoredAnswer.objects.filter(cluster=cluster).delete()


def store_unless_busy(rows: Sequence[StoredAnswer], outdated: Sequence[tuple[str, int] | None]) -> None:
    """Stores what a page has worked out, if it can do so at once. `outdated` has each old row's key and time.

    A row that the collector has stored meanwhile stays, since it may be about a later snapshot.
    """
    try:
        with _without_waiting():
            for row, old in zip(rows, outdated, strict=True):
                if old:
                    place = StoredAnswer.objects.filter(
                        cluster=row.cluster_id, name=row.name, scope=row.scope
                    )
                    place.filter(key=old[0], at=old[1]).delete()
            StoredAnswer.objects.bulk_create(rows, ignore_conflicts=True)
    except Error as error:
        log.debug("Answers were not stored, and the next visit works them out again: %s", error)


@contextmanager
def _without_waiting() -> Iterator[None]:
    """Opens a transaction that fails rather than wait for a snapshot that is being written."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor, atomic_with_timeout():
            cursor.execute(f"SET LOCAL lock_timeout = {_WAIT_MILLISECONDS}")
            yield
    else:
        with busy_timeout(_WAIT_MILLISECONDS), atomic_with_timeout():
            yield
