"""The results that a check can give for each of a rule's subjects."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from capacity.alerts.models import Rule
from capacity.history.models import Cluster
from capacity.history.read import ClusterView, read_together


@dataclass(frozen=True, kw_only=True)
class Breach:
    key: str
    title: str
    detail: str
    path: str
    cluster: Cluster | None = None
    namespace: str = ""


@dataclass(frozen=True)
class Undecided:
    """The state is unknown or near the threshold, so the alert neither fires nor resolves."""

    key: str


@dataclass(frozen=True)
class Ended:
    """The alert resolves for a reason other than a recovery."""

    key: str
    why: str


Verdict = Breach | Undecided | Ended
# A subject with no verdict is healthy.
Verdicts = Iterator[Verdict]


def clusters_of(rule: Rule) -> list[Cluster]:
    clusters = Cluster.objects.defer("cursors").exclude(state=Cluster.State.REMOVED)
    return list(clusters.filter(pk=rule.cluster_id) if rule.cluster_id else clusters)


def views_of(rule: Rule) -> list[ClusterView]:
    """Returns views at the last snapshots, however old, so verdicts hold while collection fails."""
    views = (ClusterView(cluster) for cluster in clusters_of(rule) if cluster.last_snapshot is not None)
    narrowed = [view.narrowed(rule.namespace or None) for view in views]
    read_together(narrowed)
    return narrowed


def page(*parts: str, **params: str) -> str:
    query = urlencode({name: value for name, value in params.items() if value})
    return f"/{'/'.join(quote(part, safe='') for part in parts)}/{'?' * bool(query)}{query}"
