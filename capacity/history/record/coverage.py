"""Records which period and which kinds a snapshot covered."""

from django.conf import settings

from capacity.accounting.snapshot import CLUSTER_SCOPED_KINDS, POD, POD_CONSTRAINTS, Listing, Snapshot
from capacity.history.models import Cluster, CoveragePeriod, FirstSync

# A gap of this many intervals between two snapshots counts as an outage.
OUTAGE_INTERVALS = 3
# Snapshots that are further apart than this say too little about the time between them to call it observed.
SPARSE_SECONDS = 2 * 3600


def is_sparse(period: CoveragePeriod) -> bool:
    is_sampled = period.coverage == CoveragePeriod.Coverage.SAMPLED
    return is_sampled and period.end - period.start > SPARSE_SECONDS * period.snapshots


def is_snapshot(cluster: Cluster, edge: int | None) -> bool:
    """Returns whether a period's start or end is the time of a snapshot, not one that a backfill chose."""
    if edge is None:
        return False
    if edge == cluster.first_snapshot:
        return not cluster.stretches.filter(gap=CoveragePeriod.Gap.BEFORE).exists()
    return cluster.stretches.filter(end=edge, snapshots__gt=0).exists()


def record_coverage(cluster: Cluster, snapshot: Snapshot) -> None:
    previous = cluster.last_snapshot
    if previous is None:
        return
    coverage = CoveragePeriod.Coverage(snapshot.coverage)
    is_overdue = snapshot.at - previous > OUTAGE_INTERVALS * settings.ULLAGE_SNAPSHOT_INTERVAL
    if (
        coverage == CoveragePeriod.Coverage.SAMPLED
        and snapshot.mode != "import"
        and (is_overdue or cluster.failures)
    ):
        coverage = CoveragePeriod.Coverage.MISSED
    last = CoveragePeriod.objects.filter(cluster=cluster, end=previous, coverage=coverage, gap="").first()
    step = CoveragePeriod(start=previous, end=snapshot.at, coverage=coverage)
    # A sparse step keeps a row of its own, so that close snapshots beside it do not hide it in an average.
    if last and coverage != CoveragePeriod.Coverage.MISSED and not is_sparse(last) and not is_sparse(step):
        last.end, last.snapshots = snapshot.at, last.snapshots + 1
        last.save(update_fields=["end", "snapshots"])
    else:
        cause = cluster.last_error if coverage == CoveragePeriod.Coverage.MISSED else ""
        CoveragePeriod.objects.create(
            cluster=cluster, start=previous, end=snapshot.at, coverage=coverage, cause=cause
        )


def record_first_syncs(cluster: Cluster, snapshot: Snapshot) -> bool:
    """Returns whether the snapshot was the first to read some kind in some namespace."""
    known = set(FirstSync.objects.filter(cluster=cluster).values_list("kind", "namespace"))
    seen = {
        (kind, namespace)
        for listing in snapshot.listings
        for kind in _kinds_read(listing)
        if (kind, "") not in known
        for namespace in (
            [""] if listing.namespaces is None or listing.kind in CLUSTER_SCOPED_KINDS else listing.namespaces
        )
    }
    FirstSync.objects.bulk_create(
        FirstSync(cluster=cluster, kind=kind, namespace=namespace, since=snapshot.at)
        for kind, namespace in seen - known
    )
    return not seen <= known


def _kinds_read(listing: Listing) -> tuple[str, ...]:
    """A replay leaves unchanged pods as an earlier release may have stored them. A list renews them all."""
    return (POD, POD_CONSTRAINTS) if listing.kind == POD and listing.is_complete else (listing.kind,)
