"""Takes the reports that agents post. The next snapshot joins them with the pods."""

from django.db import IntegrityError, transaction
from django.db.models import Q

from capacity.accounting.node_report import NodeReport
from capacity.errors import UllageError
from capacity.history.models import Cluster, ObjectSpan, PodSpan
from capacity.history.nodes.models import LatestReport, pack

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
    _check_node(cluster_id, report.node)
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


def _check_node(cluster_id: int, node: str) -> None:
    if (
        ObjectSpan.objects.current()
        .filter(cluster_id=cluster_id, kind="Node", namespace="", name=node)
        .exists()
    ):
        return
    cluster = Cluster.objects.get(pk=cluster_id)
    # Where Nodes may not be listed, pods still name theirs.
    if cluster.last_snapshot is None or PodSpan.objects.current().filter(cluster=cluster, node=node).exists():
        return
    raise ReportRefused(
        f"The token is for cluster {cluster.name}, whose last snapshot has no node {node}. A new node is "
        "accepted after the next snapshot; otherwise check --node, and that the token is its cluster's."
    )
