"""Changes to a cluster that someone asks for, each stored together with its entry in the audit log."""

from django.db import transaction

from accounts import audit, tokens
from accounts.models import Token
from accounts.viewer import Viewer
from capacity.alerts.services import end_cluster_alerts
from capacity.history.models import Cluster
from capacity.operations.services import clusters
from capacity.operations.services.prometheus import remove_prometheus

ACTIONS = {
    "pause": clusters.cluster_pause,
    "resume": clusters.cluster_resume,
    "remove": clusters.cluster_remove,
}
_STATES = {"pause": Cluster.State.PAUSED, "resume": Cluster.State.ACTIVE, "remove": Cluster.State.REMOVED}
OUTCOMES = {"pause": "is paused", "resume": "is collected again", "remove": "is removed; its history stays"}


@transaction.atomic
def connect_cluster(actor: Viewer, name: str, source: clusters.ClusterSource) -> Cluster:
    """Registers the cluster if it is new, and stores its source. The same source again is not audited."""
    cluster, _ = clusters.cluster_get_or_create(name)
    before = clusters.ClusterSource.of(cluster) if clusters.is_connected(cluster) else None
    clusters.cluster_connect(cluster, source)
    if clusters.ClusterSource.of(cluster) != before:
        audit.record(actor, "cluster.add", name, {"context": cluster.context})
    return cluster


@transaction.atomic
def change_cluster(actor: Viewer, cluster: Cluster, action: str) -> None:
    """Pauses, resumes or removes a cluster. One that is in that state already is left alone."""
    if cluster.state == _STATES[action]:
        return
    if action == "remove":
        end_cluster_alerts(actor, cluster)
        remove_prometheus(actor, cluster)
        own = Token.objects.filter(cluster_id=cluster.pk)
        # Other tokens may still read its history, if it has one.
        tokens.revoke_tokens(actor, own if cluster.last_snapshot is None else own.filter(role="collector"))
    ACTIONS[action](cluster)
    audit.record(actor, f"cluster.{action}", cluster.name)


@transaction.atomic
def rename_cluster(actor: Viewer, cluster: Cluster, name: str) -> None:
    if name != cluster.name:
        audit.record(actor, "cluster.rename", cluster.name, {"name": name})
        clusters.cluster_rename(cluster, name)
