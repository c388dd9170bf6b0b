"""The kubelet's PodResources API, its CPU checkpoint, and the report that carries both."""

from pathlib import Path

from capacity.accounting.node_report import NodeReport


def read_node(socket: str | Path, node: str, checkpoint: str | Path | None = None) -> NodeReport:
    """Asks the kubelet at `socket` what it has handed out. Raises `KubeletError`."""
    # gRPC is loaded only here, because most users of this package only parse reports.
    from capacity.kube.podresources.client import read_kubelet

    return read_kubelet(Path(socket), node, Path(checkpoint) if checkpoint else None)
