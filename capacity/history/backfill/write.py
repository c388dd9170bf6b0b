"""Stores one rebuilt period: all of it in one transaction, or none of it."""

from django.db import transaction

from capacity.accounting.dra_objects import RESOURCE_CLAIM
from capacity.accounting.node_cpus import NODE_CPUS
from capacity.accounting.past import PARTLY_KNOWN_KINDS, Past
from capacity.accounting.periods import Period
from capacity.history.backfill.coverage import extend_history, label_filled
from capacity.history.backfill.gaps import gaps_in
from capacity.history.backfill.spans import BackfillWriter
from capacity.history.backfill.summaries import sum_again
from capacity.history.backfill.trend import write_trend
from capacity.history.errors import GapChanged
from capacity.history.models import Cluster, FirstSync, ObjectSpan, PodSpan
from capacity.history.record.coverage import is_snapshot
from capacity.history.record.sums import recount_tallies
from capacity.history.summaries import forget_summaries


def record_past(cluster: Cluster, past: Past) -> None:
    """Stores a period that lies in one gap, and refreshes `cluster`. The caller holds the cluster's lease."""
    period = past.period
    with transaction.atomic():
        locked = Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
        if gaps_in(locked, period) != [period]:
            raise GapChanged(
                f"The history of cluster {cluster.name!r} changed while it was being backfilled."
            )
        is_latest = period.end > (locked.last_snapshot or 0)
        follows_snapshot = is_snapshot(locked, period.start)
        if is_latest:
            _end_open_spans(locked, past)
        _record_first_syncs(locked, past, is_latest=is_latest)
        # A period that stops short of the first snapshot leaves empty days, which need their sums too.
        changed = Period(period.start, max(period.end, locked.first_snapshot or 0))
        extend_history(locked, period)
        label_filled(locked, past)
        writer = BackfillWriter(locked, past, follows_snapshot=follows_snapshot, is_latest=is_latest)
        for kind, lifetimes in past.lifetimes.items():
            writer.write(kind, lifetimes)
        if is_latest:
            recount_tallies(locked, period.end)
            forget_summaries(locked)
            locked.cursors, locked.notices = {}, []  # so that the next snapshot lists everything
        write_trend(locked, period, follows_snapshot=follows_snapshot)
        sum_again(locked, changed)
        locked.revision += 1
        locked.save()
    cluster.refresh_from_db()


def _end_open_spans(cluster: Cluster, past: Past) -> None:
    """What the last snapshot saw ends there. The backfill continues each object that it finds alive."""
    objects = ObjectSpan.objects.filter(kind__in=[*past.lifetimes, NODE_CPUS, RESOURCE_CLAIM])
    for spans in (PodSpan.objects.all(), objects):
        spans.filter(cluster=cluster, end=None).update(end=cluster.last_snapshot, ends_late=True)


def _record_first_syncs(cluster: Cluster, past: Past, *, is_latest: bool) -> None:
    """Dates a kind's first reading earlier, if it stays known from there on."""
    syncs, start = FirstSync.objects.filter(cluster=cluster), past.period.start
    kinds = past.lifetimes.keys() - PARTLY_KNOWN_KINDS
    if is_latest:
        FirstSync.objects.bulk_create(
            [
                FirstSync(cluster=cluster, kind=kind, namespace=namespace, since=start)
                for kind in kinds
                for namespace in cluster.namespaces or [""]
            ],
            ignore_conflicts=True,
        )
    known_from = max(past.period.end, cluster.first_snapshot or 0)
    syncs.filter(kind__in=kinds, since__gt=start, since__lte=known_from).update(since=start)
