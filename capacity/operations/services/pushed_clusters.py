"""Adds a cluster that sends its own snapshots."""

from django.db import transaction

from accounts import audit, tokens
from accounts.models import Token
from accounts.viewer import Viewer
from capacity.history.models import Cluster
from capacity.operations.services import clusters


@transaction.atomic
def add_pushed_cluster(actor: Viewer, name: str, *, replace: bool = False) -> Cluster:
    """Registers the cluster if it is new. `replace` also takes one that this server has been reading."""
    cluster, _ = clusters.cluster_get_or_create(name)
    if clusters.is_connected(cluster) and not replace:
        raise clusters.ClusterError(
            f"This server already reads a cluster named {name!r}. Choose another name, or have it pushed "
            f"instead with `ullage cluster add {name} --push --replace`."
        )
    if not cluster.is_pushed:
        clusters.cluster_expect_push(cluster)
        audit.record(actor, "cluster.add", name, {"pushed": True})
    return cluster


def create_sender_token(actor: Viewer, cluster: Cluster, role: str) -> tuple[Token, str]:
    return tokens.create_token(actor, name=f"{cluster.name} {role}", role=role, cluster_id=cluster.id)
