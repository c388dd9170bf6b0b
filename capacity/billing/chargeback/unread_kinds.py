"""Warns where a period's costs are incomplete because nodes or pods could not be read."""

from collections.abc import Iterator, Mapping

from capacity.accounting.periods import Period
from capacity.history.backfill.kinds import seconds_rebuilt
from capacity.history.models import Cluster, FirstSync
from capacity.history.times import format_time

_CONSEQUENCES = {
    "Node": "no nodes were read, so their cost is unknown and the overcommit line offsets every request.",
    "Pod": "its pods were not read in every namespace, so the idle line includes what the others hold.",
}


def unread_notices(counted: Mapping[Cluster, Period]) -> Iterator[str]:
    """Takes the part of the period that is counted in each cluster."""
    first_syncs = FirstSync.objects.filter(cluster__in=counted, namespace="", kind__in=_CONSEQUENCES)
    seen = {(pk, kind): since for pk, kind, since in first_syncs.values_list("cluster_id", "kind", "since")}
    for cluster, observed in counted.items():
        for kind, consequence in _CONSEQUENCES.items():
            since = seen.get((cluster.pk, kind), observed.end)
            unseen = observed.within(observed.start, since)
            rebuilt = seconds_rebuilt(cluster, kind, unseen)
            if unseen.seconds > rebuilt:
                when = f"before {format_time(since)}, " if since < observed.end else ""
                when += "outside the backfilled time, " if rebuilt else ""
                yield f"Cluster {cluster.name!r}: {when}{consequence}"
