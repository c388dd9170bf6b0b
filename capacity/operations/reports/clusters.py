"""The clusters that a viewer may see, and how their collection is going."""

import time

from accounts.viewer import Viewer
from capacity.history.models import Cluster
from capacity.history.schedule import lag
from capacity.history.times import to_datetime
from capacity.reporting.core import Row
from capacity.reporting.instant import is_stale


def cluster_status(viewer: Viewer, cluster: Cluster) -> Row:
    """Returns a cluster's status. Errors can name any namespace, so they and the source are restricted."""
    first, last = cluster.first_snapshot, cluster.last_snapshot
    return {
        "name": cluster.name,
        "state": cluster.state,
        "version": cluster.version or None,
        "first_snapshot": None if first is None else to_datetime(first),
        "last_snapshot": None if last is None else to_datetime(last),
        "stale": is_stale(cluster),
        "failures": cluster.failures,
        "lag_seconds": lag(cluster, int(time.time())),
        "pushed": cluster.is_pushed,
        "last_error": (cluster.last_error or None) if viewer.sees_everything else None,
        "kubeconfig": (cluster.kubeconfig or None) if viewer.can_audit else None,
        "kube_context": (cluster.context or None) if viewer.can_audit else None,
    }


def failed_steps(cluster: Cluster) -> list[str]:
    """Describes each part of the work after the last snapshot that failed."""
    return [
        f"{step} failed after the last snapshot, and will be tried after the next. {cause}"
        for step, cause in sorted(cluster.failed_steps.items())
    ]
