"""Guards the stored summaries that can always be worked out again."""

from capacity.history.models import Cluster, LastChanges, PodSize, QuotaDigest, WorkloadRow, WorkloadSummary
from capacity.history.read import ClusterView


def forget_summaries(cluster: Cluster) -> None:
    """Call it when anything but a snapshot changes the cluster's latest state."""
    for model in (LastChanges, QuotaDigest, WorkloadSummary, WorkloadRow, PodSize):
        model.objects.filter(cluster=cluster).delete()


def lock_if_unchanged(view: ClusterView) -> bool:
    """Locks the cluster's row, and checks that history was neither dropped nor filled in since the view."""
    rows = Cluster.objects.select_for_update(no_key=True).filter(pk=view.cluster.pk)
    return bool(rows.filter(last_snapshot__gte=view.at, revision=view.cluster.revision).values_list("pk"))
