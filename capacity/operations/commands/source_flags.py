"""The flags that say where a cluster is, shared by `serve`, `snapshot` and `cluster add`."""

import argparse
import os
from typing import TYPE_CHECKING

from capacity.cli.output import UsageError

if TYPE_CHECKING:
    from capacity.history.models import Cluster
    from capacity.operations.services.clusters import ClusterSource

HOW_TO_CONNECT = (
    "No cluster was found in KUBECONFIG, ~/.kube/config or a pod's service account. Connect one with "
    "`ullage cluster add NAME --kubeconfig FILE`, read a dump with `ullage import FILE --cluster NAME`, "
    "or look around with `ullage serve --demo`."
)


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: as kubectl finds it")
    parser.add_argument("--context", help="default: the kubeconfig's current one")
    parser.add_argument(
        "--namespace", action="append", default=[], help="read only this namespace; may be repeated"
    )
    parser.add_argument("--socket", help="a kubelet's PodResources socket, to read directly")
    parser.add_argument("--node", help="the name of the node that --socket belongs to")


def check_source_flags(args: argparse.Namespace) -> None:
    if bool(args.socket) != bool(args.node):
        raise UsageError("--socket and --node go together")


def names_a_source(args: argparse.Namespace) -> bool:
    return bool(args.kubeconfig or args.context or args.namespace or args.socket)


def find_source(
    args: argparse.Namespace, name: str | None, *, may_replace: bool = False
) -> "tuple[Cluster | None, ClusterSource | None]":
    """Returns the stored cluster that the flags mean, if any, and its source as the flags override it."""
    from capacity.history.models import Cluster
    from capacity.kube.live import discover
    from capacity.operations.services.clusters import (
        ClusterSource,
        cluster_behind,
        cluster_using,
        is_connected,
        is_followed,
    )

    cluster = Cluster.objects.filter(name=name).first() if name else None
    if cluster and cluster.is_pushed and may_replace:
        cluster = None
    # A pushed cluster has no source, and asking for it says so.
    stored = ClusterSource.of(cluster) if cluster and is_followed(cluster) else None
    if stored and not (args.kubeconfig or args.context):
        connection = stored.connection
    elif found := discover(
        args.kubeconfig or (stored.connection.kubeconfig if stored else None), args.context
    ):
        connection = found
        cluster = cluster if name else cluster_using(found) or cluster_behind(found)
    else:
        connected = [] if name else list(filter(is_connected, Cluster.objects.all()))
        if len(connected) > 1:
            raise UsageError(f"choose a cluster with --cluster: {', '.join(each.name for each in connected)}")
        if not connected:
            return cluster, None
        cluster = connected[0]
        connection = ClusterSource.of(cluster).connection
    base = ClusterSource.of(cluster) if cluster else ClusterSource(connection)
    socket, node = (os.path.abspath(args.socket), args.node) if args.socket else (base.socket, base.node)
    return cluster, ClusterSource(connection, args.namespace or base.namespaces, socket, node)
