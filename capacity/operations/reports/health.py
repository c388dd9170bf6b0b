"""How each cluster's collection has gone. The number of queries does not grow with the clusters."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django.db.models import Count, F, Q, Sum

from accounts.viewer import Viewer
from capacity.accounting.node_cpus import NODE_CPUS
from capacity.history.models import Cluster, CoveragePeriod, ObjectSpan
from capacity.history.read import ClusterView, read_together
from capacity.history.times import to_datetime
from capacity.operations.reports.clusters import cluster_status, failed_steps
from capacity.reporting.core import Row

RECENT_SECONDS = 30 * 86_400
Coverage = CoveragePeriod.Coverage


def cluster_health(viewer: Viewer, cluster: Cluster) -> Row:
    return health_of(viewer, [cluster])[0]


def health_of(viewer: Viewer, clusters: Sequence[Cluster]) -> list[Row]:
    """Returns `cluster_status` with 30 days of coverage and, for unscoped viewers, agents and notices."""
    coverage, details = _coverage(clusters), _details(clusters) if viewer.sees_everything else {}
    return [cluster_status(viewer, each) | coverage[each.id] | details.get(each.id, {}) for each in clusters]


def _coverage(clusters: Sequence[Cluster]) -> dict[int, Row]:
    periods = CoveragePeriod.objects.filter(cluster__in=clusters)
    since = {cluster.id: (cluster.last_snapshot or 0) - RECENT_SECONDS for cluster in clusters}
    seconds: dict[int, Counter[str]] = defaultdict(Counter)
    outages: Counter[int] = Counter()
    recent = periods.filter(end__gt=F("cluster__last_snapshot") - RECENT_SECONDS)
    for key, start, end, coverage in recent.values_list("cluster_id", "start", "end", "coverage"):
        seconds[key][coverage] += end - max(start, since[key])
        outages[key] += coverage == Coverage.MISSED
    # A period counts the snapshots after its start. History starts with one, unless a backfill went earlier.
    totals = periods.values_list("cluster_id").annotate(
        later=Sum("snapshots"), rebuilt=Count("id", Q(gap=CoveragePeriod.Gap.BEFORE))
    )
    snapshots = {key: later + (not rebuilt) for key, later, rebuilt in totals}
    return {
        each.id: {
            "snapshots": snapshots.get(each.id, int(each.first_snapshot is not None)),
            "outages": outages[each.id],
            "missed_seconds": (own := seconds[each.id])[Coverage.MISSED],
            "backfilled_seconds": own[Coverage.BACKFILLED],
            "replayed": own[Coverage.REPLAYED] / own.total() if own else None,
            "expired_before": each.expired_before and to_datetime(each.expired_before),
        }
        for each in clusters
    }


def reporting_nodes(clusters: Sequence[Cluster]) -> dict[int, int]:
    """Counts the nodes with a fresh report from their kubelet, by cluster id."""
    reports = ObjectSpan.objects.filter(cluster__in=clusters, kind=NODE_CPUS).current()
    return dict(reports.values_list("cluster_id").annotate(Count("id")))


def _details(clusters: Sequence[Cluster]) -> dict[int, Row]:
    read_together(views := [ClusterView(each) for each in clusters if each.last_snapshot is not None])
    reporting = reporting_nodes(clusters)
    return {
        view.cluster.id: {
            "nodes": view.tally().nodes,
            "reporting_nodes": reporting.get(view.cluster.id, 0),
            "failed_steps": failed_steps(view.cluster),
            "notices": [notice["message"] for notice in view.cluster.notices],
        }
        for view in views
    }
