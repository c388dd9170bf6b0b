"""Checks of a cluster as a whole."""

import time
from collections import defaultdict
from decimal import Decimal

from django.conf import settings

from capacity.accounting.objects import Node
from capacity.alerts.checks.verdict import Breach, Undecided, Verdicts, clusters_of, page, views_of
from capacity.alerts.models import Rule
from capacity.history.models import Cluster, CoveragePeriod
from capacity.history.nodes.models import LatestReport
from capacity.history.read import ClusterView
from capacity.history.times import format_time
from capacity.planners.models import SavedSizes
from capacity.planners.reports.saved_sizes import saved_checks
from capacity.reporting.formatting import count
from capacity.reporting.instant import is_stale

_LEAVING = (
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "node.cloudprovider.kubernetes.io/shutdown",
)
_UNREACHABLE = "node.kubernetes.io/unreachable"
_NAMED = 10


def stale_collection(rule: Rule, threshold: Decimal) -> Verdicts:
    """Checks for overdue snapshots. Every tenant sees this alert, so it omits the error's text."""
    interval = settings.ULLAGE_SNAPSHOT_INTERVAL
    for cluster in clusters_of(rule):
        last = cluster.last_success
        silence = time.time() - last if last else cluster.failures * interval
        if cluster.state == Cluster.State.IMPORTED or silence <= max(int(threshold * 60), 2 * interval):
            continue
        if cluster.state == Cluster.State.PAUSED:
            yield Undecided(str(cluster.pk))
            continue
        since = f"Its last snapshot was at {format_time(last)}." if last else "It has never had a snapshot."
        yield Breach(
            key=str(cluster.pk),
            cluster=cluster,
            title=f"Collection from {cluster.name} is stale",
            detail=f"{since} The status page has the cause.",
            path=page("status"),
        )


def lost_agents(rule: Rule, threshold: Decimal) -> Verdicts:
    """Checks for silent agents. It raises one alert per cluster, since thousands may fail at once."""
    grace = int(threshold * 60)
    reports = LatestReport.objects.filter(is_posted=True, heard__lt=time.time() - grace)
    unheard = defaultdict(set)
    for cluster_id, name in reports.values_list("cluster_id", "node"):
        unheard[cluster_id].add(name)
    for view in views_of(rule):
        cluster = view.cluster
        if not (silent := _silent_nodes(view, unheard[cluster.pk], grace)):
            continue
        lost = [node.name for node in silent if _is_up(node)]
        # Nodes may have left unseen, and agents cannot report to an Ullage that is down.
        outages = cluster.stretches.filter(coverage=CoveragePeriod.Coverage.MISSED, end__gt=view.at - grace)
        if not lost or is_stale(cluster) or outages.exists():
            yield Undecided(str(cluster.pk))
            continue
        more = f" and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else ""
        yield Breach(
            key=str(cluster.pk),
            cluster=cluster,
            title=f"Node agents in {cluster.name} have stopped reporting",
            detail=f"No report from {count(len(lost), 'node')}: {', '.join(lost[:_NAMED])}{more}. "
            "Pinned CPUs there are inferred meanwhile.",
            path=page("cpus", cluster=cluster.name),
        )


def _silent_nodes(view: ClusterView, silent: set[str], grace: int) -> list[Node]:
    """Returns the nodes whose agents have stopped reporting. Nodes that never had one are left out."""
    return [
        node
        for node in (view.objects("Node", Node) if silent else ())
        if node.name in silent
        and (node.created or 0) <= view.at - grace
        and not any(taint.key in _LEAVING for taint in node.taints)
    ]


def _is_up(node: Node) -> bool:
    """Returns whether a node is up. One that is down may be leaving, so its silent agent is no fault."""
    return node.ready is not False and all(taint.key != _UNREACHABLE for taint in node.taints)


def saved_sizes(rule: Rule, threshold: Decimal) -> Verdicts:
    with_sizes = set(SavedSizes.objects.values_list("cluster_id", flat=True))
    for view in (each for each in views_of(rule) if each.cluster.pk in with_sizes):
        for check in saved_checks(view.alone()):
            if check.fits is None:
                yield Undecided(str(check.id))
            elif not check.fits:
                yield Breach(
                    key=str(check.id),
                    cluster=view.cluster,
                    title=f"The pod sizes saved as {check.name} no longer fit {check.cluster}",
                    detail=" ".join(check.warnings),
                    path=page("plans", "sizes", cluster=check.cluster),
                )
