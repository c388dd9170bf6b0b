"""Which alerts a viewer may see."""

import time
from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Q, QuerySet

from accounts.viewer import EVERYTHING, Viewer
from capacity.accounting.periods import day_of
from capacity.alerts.models import Alert, Rule
from capacity.history.models import Cluster
from capacity.history.times import reporting_zone
from capacity.reporting.scope import visible_clusters, visible_namespaces, visible_since


def visible_alerts(viewer: Viewer) -> QuerySet[Alert]:
    alerts = Alert.objects.select_related("cluster", "team").defer("cluster__cursors")
    if viewer.sees_everything:
        return alerts if viewer.can_audit else alerts.exclude(kind=Rule.Kind.TOKENS)
    # A team's budget may sum any of its namespaces, so a narrowed token does not see it.
    seen = Q(team__in=viewer.team_ids if viewer.team_limits == EVERYTHING else ())
    alerted = defaultdict(set)
    for cluster_id, name in (
        Alert.objects.exclude(namespace="").values_list("cluster_id", "namespace").order_by().distinct()
    ):
        alerted[cluster_id].add(name)
    clusters = visible_clusters(viewer)
    seen |= Q(cluster__in=[each for each in clusters if viewer.sees_cluster(each.pk)])
    seen |= Q(cluster__in=clusters, kind=Rule.Kind.STALE)
    for cluster in clusters:
        if alerted[cluster.pk] and not viewer.sees_cluster(cluster.pk):
            for condition in _of_namespaces(viewer, cluster, alerted[cluster.pk]):
                seen |= Q(cluster=cluster) & condition
    return alerts.filter(seen)


def _of_namespaces(viewer: Viewer, cluster: Cluster, alerted: set[str]) -> Iterator[Q]:
    """Selects the alerts of visible namespaces. A team sees none from before it took over a namespace."""
    now = int(time.time())
    by_start = defaultdict(list)
    for name in alerted & (visible_namespaces(viewer, cluster, now) or set()):
        if (since := visible_since(viewer, cluster, name, now)) is not None:
            by_start[since].append(name)
    for since, names in by_start.items():
        # A budget's figure reaches back to the start of its month, which is its key.
        is_theirs = ~Q(kind=Rule.Kind.BUDGET) | Q(
            key__gt=f"{day_of(max(since - 1, 0), reporting_zone()):%Y-%m}"
        )
        yield Q(namespace__in=names) & (Q(described__gte=since) | Q(ended=None)) & is_theirs
