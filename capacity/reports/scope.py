"""Resolves a viewer's grants against stored clusters."""

from accounts.viewer import Viewer
from capacity.history.models import Cluster


def visible_clusters(viewer: Viewer) -> list[Cluster]:
    return [
        cluster
        for cluster in Cluster.objects.defer("cursors")
        if any(grant.cluster_id in (None, cluster.id) for grant in viewer.grants)
    ]


def visible_namespaces(viewer: Viewer, cluster: Cluster, at: int) -> frozenset[str] | None:
    """None for all of them."""
    names = {grant.namespace for grant in viewer.grants if grant.cluster_id in (None, cluster.id)}
    return None if None in names else frozenset(name for name in names if name)
