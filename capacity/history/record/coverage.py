"""Records how much a snapshot saw: of time, and of kinds."""

from django.conf import settings

from capacity.accounting.snapshot import CLUSTER_SCOPED_KINDS, Snapshot
from capacity.history.models import Cluster, Sight, Stretch

# A snapshot this many intervals after the one before was not merely slow.
OUTAGE_INTERVALS = 3


def extend_stretches(cluster: Cluster, snapshot: Snapshot) -> None:
    previous = cluster.last_snapshot
    if previous is None:
        return
    coverage = Stretch.Coverage(snapshot.coverage)
    is_overdue = snapshot.at - previous > OUTAGE_INTERVALS * settings.ULLAGE_SNAPSHOT_INTERVAL
    if (
        coverage == Stretch.Coverage.SAMPLED
        and snapshot.mode != "import"
        and (is_overdue or cluster.failures)
    ):
        coverage = Stretch.Coverage.MISSED
    last = Stretch.objects.filter(cluster=cluster, end=previous, coverage=coverage).first()
    if last and coverage != Stretch.Coverage.MISSED:
        last.end, last.snapshots = snapshot.at, last.snapshots + 1
        last.save(update_fields=["end", "snapshots"])
    else:
        cause = cluster.last_error if coverage == Stretch.Coverage.MISSED else ""
        Stretch.objects.create(
            cluster=cluster, start=previous, end=snapshot.at, coverage=coverage, cause=cause
        )


def extend_sights(cluster: Cluster, snapshot: Snapshot) -> None:
    known = set(Sight.objects.filter(cluster=cluster).values_list("kind", "namespace"))
    seen = {
        (listing.kind, namespace)
        for listing in snapshot.listings
        if (listing.kind, "") not in known
        for namespace in (
            [""] if listing.namespaces is None or listing.kind in CLUSTER_SCOPED_KINDS else listing.namespaces
        )
    }
    Sight.objects.bulk_create(
        Sight(cluster=cluster, kind=kind, namespace=namespace, since=snapshot.at)
        for kind, namespace in seen - known
    )
