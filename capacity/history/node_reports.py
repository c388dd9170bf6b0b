"""Joins the kubelets' reports with the pods, as part of a snapshot."""

from typing import NamedTuple

from capacity.accounting.exclusive import Pinning
from capacity.accounting.node_cpus import NODE_CPUS
from capacity.accounting.objects import Node
from capacity.accounting.pinning import bind, join
from capacity.accounting.snapshot import Listing, Notice, Snapshot
from capacity.accounting.tally import HOLDING
from capacity.history import stored
from capacity.history.models import Cluster, ObjectSpan, PodSpan
from capacity.history.read import load_pods


class Joined(NamedTuple):
    listing: Listing  # of NodeCpus
    pinnings: dict[str, Pinning | None]  # by UID; a pod that is not here keeps what it has
    notices: list[Notice]


def join_reports(cluster: Cluster, snapshot: Snapshot, touched_nodes: set[str]) -> Joined:
    """Runs in the snapshot's transaction, once the open spans hold the snapshot's pods and nodes."""
    pods = PodSpan.objects.filter(cluster=cluster, standing__in=HOLDING).current()
    nodes = ObjectSpan.objects.filter(cluster=cluster, kind="Node").current()
    joined = Joined(
        Listing(kind=NODE_CPUS), dict.fromkeys(pods.exclude(pinning="").values_list("uid", flat=True)), []
    )
    for report in snapshot.node_reports:
        carried = [each.pod for each in load_pods(pods.filter(node=report.node), labels=False)]
        span = nodes.filter(name=report.node).first()
        node = stored.decode_object("Node", span.data) if span else None
        cpus, pinnings = join(bind(report, carried), carried, node if isinstance(node, Node) else None)
        joined.listing.items.append(cpus)
        joined.pinnings.update(pinnings)
    return joined
