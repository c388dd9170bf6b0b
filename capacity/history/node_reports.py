"""Joins the kubelets' reports with the pods, as part of a snapshot.

A node is joined again only if its report, its pods or the Node changed, so the cost follows the churn.
"""

import time
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple, cast

from django.db.models import Q, QuerySet

from capacity.accounting.exclusive import Pinning
from capacity.accounting.node_cpus import NODE_CPUS, NodeCpus
from capacity.accounting.objects import Node
from capacity.accounting.pinning import arrival, bind, join
from capacity.accounting.pods import Pod
from capacity.accounting.snapshot import DeletedObject, Listing, Notice, Snapshot
from capacity.accounting.tally import HOLDING
from capacity.history import stored
from capacity.history.database import batches, update_rows
from capacity.history.models import Cluster, ObjectSpan, PodSpan
from capacity.history.nodes.intake import MAX_AGE, take_carried
from capacity.history.nodes.models import FRESH_SECONDS, LatestReport, pack, unpack
from capacity.history.read import load_pods

_FORGET_SECONDS = 30 * 86400  # until then, a silent node shows the age of its last report
_NODES_AT_ONCE = 200


class JoinedReports(NamedTuple):
    listing: Listing  # of NodeCpus
    pinnings: dict[str, Pinning | None]  # by UID; a pod that is not here keeps what it has
    notices: list[Notice]


def join_reports(cluster: Cluster, snapshot: Snapshot, touched_nodes: set[str]) -> JoinedReports:
    """Matches reports to pods. It runs in the snapshot's transaction, after pods and nodes are written."""
    joined = JoinedReports(Listing(kind=NODE_CPUS, is_complete=False), {}, take_carried(cluster, snapshot))
    reports = LatestReport.objects.filter(cluster=cluster)
    fresh = _within(FRESH_SECONDS, snapshot)
    changed = touched_nodes | set(
        _nodes(cluster).filter(start__gte=cluster.last_snapshot or 0).values_list("name", flat=True)
    )
    reporting = ObjectSpan.objects.filter(cluster=cluster, kind=NODE_CPUS).current()
    # Dropping later history may delete a report, and leave what an earlier one said in force.
    lapsed = list(reporting.exclude(name__in=reports.values("node")).values_list("name", flat=True))
    if cluster.is_pushed and snapshot.mode != "import" and (cluster.last_wait or 0) > MAX_AGE:
        # The snapshot waited in its sender's queue, so what agents post now is about other pods. Their
        # nodes keep what they have, and are joined again by the first snapshot that is on time.
        for names in batches(changed):
            reports.filter(is_posted=True, node__in=names).exclude(joined="").update(joined="delayed")
        reports = reports.filter(is_posted=False)
    due = [
        node
        for node, digest, taken, last in reports.filter(fresh).values_list(
            "node", "digest", "taken", "joined"
        )
        if node in changed or last not in (digest, f"{digest}:{taken}")
    ]
    lapsed += reports.exclude(fresh).exclude(joined="").values_list("node", flat=True)
    for names in batches(due, _NODES_AT_ONCE):
        _join(cluster, names, joined)
    for names in batches(lapsed):
        pinned = _pods(cluster, names).exclude(pinning="")
        joined.pinnings.update(dict.fromkeys(pinned.values_list("uid", flat=True)))
        joined.listing.gone.extend(_ended(cluster, names, snapshot.at))
        reports.filter(node__in=names).update(joined="")
    reports.exclude(_within(_FORGET_SECONDS, snapshot)).filter(joined="").delete()
    return joined


def _within(seconds: int, snapshot: Snapshot) -> Q:
    """Selects the reports received in the last `seconds`, by the clock that timed each one's arrival."""
    now = snapshot.at if snapshot.mode == "import" else int(time.time())
    posted = Q(is_posted=True, heard__range=(now - seconds, now + seconds))
    return posted | Q(is_posted=False, heard__gte=snapshot.at - seconds)


def _join(cluster: Cluster, names: list[str], joined: JoinedReports) -> None:
    carried: dict[str, list[Pod]] = defaultdict(list)
    for each in load_pods(_pods(cluster, names), labels=False):
        carried[each.pod.node].append(each.pod)
        if each.pinning is not None:
            joined.pinnings[each.pod.uid] = None
    rows = _nodes(cluster).filter(namespace="", name__in=names).values_list("name", "data")
    nodes = {name: cast(Node, stored.decode_object("Node", data)) for name, data in rows}
    notes = []
    for latest in LatestReport.objects.filter(cluster=cluster, node__in=names):
        report, pods = unpack(latest.content, latest.taken), carried[latest.node]
        if pods and not latest.is_posted and (bound := bind(report, pods)) != report:
            report, (content, latest.digest) = bound, pack(bound)
            unchanged = LatestReport.objects.filter(id=latest.id, is_posted=False)
            unchanged.update(content=content, digest=latest.digest)
        cpus, pinnings = join(report, pods, nodes.get(latest.node))
        joined.listing.items.append(cpus)
        joined.pinnings.update(pinnings)
        # An identical later report may cover a pod that was too new for this one, so the time is kept too.
        is_final = all(arrival(pod) < report.taken for pod in pods)
        note = latest.digest if is_final else f"{latest.digest}:{report.taken}"
        if note != latest.joined:
            notes.append((note, latest.id))
    update_rows(LatestReport, ["joined"], notes)


def _ended(cluster: Cluster, names: list[str], at: int) -> list[DeletedObject]:
    spans = ObjectSpan.objects.filter(cluster=cluster, kind=NODE_CPUS, uid__in=names).current()
    states = (
        cast(NodeCpus, stored.decode_object(NODE_CPUS, data)) for data in spans.values_list("data", flat=True)
    )
    return [DeletedObject(state, at) for state in states]


def _nodes(cluster: Cluster) -> QuerySet[ObjectSpan]:
    return ObjectSpan.objects.filter(cluster=cluster, kind="Node").current()


def _pods(cluster: Cluster, nodes: Collection[str]) -> QuerySet[PodSpan]:
    return PodSpan.objects.filter(cluster=cluster, node__in=nodes, category__in=HOLDING).current()
