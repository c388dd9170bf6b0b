"""Takes the reports that agents post, and those that come with a snapshot."""

from django.db import IntegrityError, transaction
from django.db.models import Q
from msgspec.structs import replace

from capacity.accounting.node_report import NodeReport
from capacity.accounting.snapshot import Notice, Snapshot
from capacity.errors import UllageError
from capacity.history.models import Cluster, ObjectSpan, PodSpan
from capacity.history.nodes.models import LatestReport, pack, unpack

# The agent sets its clock by the server's answer, so these allow only for delay and rounding.
MAX_AGE = 60
MAX_AHEAD = 5


class ReportRefused(UllageError):
    """The report is well formed, but does not fit what is stored."""

    status = 409


def receive_report(cluster_id: int, report: NodeReport, *, now: int) -> None:
    age = now - report.taken
    if not -MAX_AHEAD <= age <= MAX_AGE:
        raise ReportRefused(
            f"The report is dated {abs(age)} s {'before' if age > 0 else 'after'} this server's time: it is "
            "a replay, or a clock is wrong. Send a new one, dated by the `Date` header of this answer."
        )
    content, digest = pack(report)
    stored = LatestReport.objects.filter(cluster_id=cluster_id, node=report.node)
    # One statement checks and writes, so of two copies that race only one wins. A stored time that
    # lies ahead means that this server's clock was set back.
    older = stored.filter(Q(taken__lt=report.taken) | Q(is_posted=False) | Q(taken__gt=now + MAX_AGE))
    times = {"taken": report.taken, "heard": now, "is_posted": True}
    if older.filter(digest=digest).update(**times) or older.update(content=content, digest=digest, **times):
        return
    if not _may_have_node(cluster_id, report.node):
        raise ReportRefused(
            f"The token is for cluster {Cluster.objects.get(pk=cluster_id).name}, whose last snapshot has no "
            f"node {report.node}. A new node is accepted after the next snapshot; otherwise check --node, "
            "and that the token is its cluster's."
        )
    try:
        with transaction.atomic():
            LatestReport.objects.create(
                cluster_id=cluster_id, node=report.node, content=content, digest=digest, **times
            )
    except IntegrityError:
        raise ReportRefused(
            f"Node {report.node} already has a report that is as new, so this one is a replay. "
            "If this goes on, check that no two agents use the same --node."
        ) from None


def take_carried(cluster: Cluster, snapshot: Snapshot) -> list[Notice]:
    """Stores the reports of an import, or of a kubelet read directly. They count from its time."""
    refusals = [
        refusal for report in snapshot.node_reports if (refusal := _take_one(cluster, snapshot, report))
    ]
    if refusals and len(refusals) == len(snapshot.node_reports) and not snapshot.listings:
        raise ReportRefused(f"{refusals[0]} Nothing was stored.")
    return [Notice(refusal) for refusal in refusals]


def _take_one(cluster: Cluster, snapshot: Snapshot, report: NodeReport) -> str:
    """The reason, if it is left out."""
    if not _may_have_node(cluster.id, report.node):
        return f"The report of node {report.node} was left out: cluster {cluster.name} has no such node."
    latest = LatestReport.objects.filter(cluster=cluster, node=report.node).first()
    if latest and snapshot.mode == "import":
        if report.taken < latest.taken:
            return f"The report of node {report.node} was left out: a later one is stored."
        known = unpack(latest.content, latest.taken)
        if report == replace(known, pods=tuple(replace(pod, uid="") for pod in known.pods)):
            report = known  # the same file again still speaks of the pods that it first met
    content, digest = pack(report)
    values = {"content": content, "digest": digest, "taken": report.taken, "heard": snapshot.at}
    LatestReport.objects.update_or_create(values | {"is_posted": False}, cluster=cluster, node=report.node)
    return ""


def _may_have_node(cluster_id: int, node: str) -> bool:
    """True also while no Node is known: before the first snapshot, or without the right to list them."""
    nodes = ObjectSpan.objects.filter(cluster_id=cluster_id, kind="Node").current()
    pods = PodSpan.objects.filter(cluster_id=cluster_id, node=node).current()
    return nodes.filter(namespace="", name=node).exists() or pods.exists() or not nodes.exists()
