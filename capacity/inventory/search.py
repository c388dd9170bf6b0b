"""Finds namespaces, workloads, pods, claims and nodes by a part of their name."""

from typing import Any, NamedTuple, cast

from django.db.models import QuerySet
from django.db.models.functions import Length
from django.db.models.lookups import LessThan

from capacity.accounting.objects import Workload
from capacity.accounting.snapshot import WORKLOAD_KINDS
from capacity.history.database import contains, spans_by_name
from capacity.history.models import CurrentTally, Level
from capacity.history.read import ClusterView
from capacity.history.stored import decode_object
from capacity.inventory.refused_pods import top_key
from capacity.inventory.workload_summary.read import is_summarised, stored_workloads

MOST = 20  # of each kind in each cluster, the shortest names first
KINDS = ("namespaces", "workloads", "pods", "claims", "nodes")


class Match(NamedTuple):
    cluster: str
    namespace: str
    name: str


class Matches(NamedTuple):
    shown: list[Match]
    has_more: bool


def search(views: list[ClusterView], text: str) -> dict[str, Matches]:
    found = {kind: Matches([], False) for kind in KINDS}
    for view in views:
        for kind, places in _places(view, text).items():
            ranked = sorted(places, key=lambda place: (len(place[1]), place[1], place[0]))
            shown = [*found[kind].shown, *(Match(view.cluster.name, *place) for place in ranked[:MOST])]
            found[kind] = Matches(shown, found[kind].has_more or len(ranked) > MOST)
    return found


def _places(view: ClusterView, text: str) -> dict[str, set[tuple[str, str]]]:
    """Returns the namespace and name of the matches of each kind: at least one more than can be shown."""
    pods, nodes = view.pod_spans(), view.object_spans("Node")
    unfinished = pods.exclude(category="finished")
    if view.namespaces is not None:
        nodes = nodes.filter(name__in=unfinished.values("node"))
    running = stored_workloads(view).filter(pods__gt=0) if is_summarised(view) else unfinished
    owned = _matching(running.exclude(workload__startswith="Pod/"), "workload", text)
    longest = max(len(name) for _, name in owned) if len(owned) > MOST else None
    narrowing = text if text.isascii() else ""  # SQLite folds the case of no other letters
    return {
        "namespaces": {
            ("", name) for name in namespace_names(view, narrowing) if text.lower() in name.lower()
        },
        "workloads": owned | _declared_workloads(view, text, longest),
        "pods": _matching(spans_by_name(pods) if view.is_current else pods, "name", text),
        "claims": _matching(view.object_spans("PersistentVolumeClaim"), "name", text),
        "nodes": _matching(nodes, "name", text),
    }


def _matching(spans: QuerySet[Any], column: str, text: str) -> set[tuple[str, str]]:
    rows = spans.filter(contains(column, text)).values_list("namespace", column)
    rows = rows.order_by(Length(column), column, "namespace")
    # DISTINCT sorts every match, so it is left for when some of the first rows repeat.
    first = list(rows[: MOST + 1])
    return set(first) if len(set(first)) == len(first) else set(rows.distinct()[: MOST + 1])


def _declared_workloads(view: ClusterView, text: str, longest: int | None) -> set[tuple[str, str]]:
    """Finds workloads by their own objects, since one that is refused or scaled to zero has no pod.

    It skips those whose Kind/name has more characters than `longest`, which would not be shown.
    """
    kind_text, _, name_text = text.rpartition("/")
    found = set()
    for kind in WORKLOAD_KINDS:
        if not kind.lower().endswith(kind_text.lower()):
            continue
        spans = view.object_spans(kind)
        if longest is not None:
            spans = spans.filter(LessThan(Length("name"), longest - len(kind)))
        for name, data in spans.filter(contains("name", name_text)).values_list("name", "data"):
            if (key := top_key(cast(Workload, decode_object(kind, data))))[1] == f"{kind}/{name}":
                found.add(key)
    return found


def namespace_names(view: ClusterView, text: str = "") -> list[str]:
    """Returns the namespace names that contain `text`, including those known only from pods or quotas."""
    tallies = CurrentTally.objects.filter(view.scope("name"), cluster=view.cluster, level=Level.NAMESPACE)
    sources: list[tuple[QuerySet[Any], str]] = [
        (tallies, "name") if view.is_current else (view.pod_spans().distinct(), "namespace"),
        (view.object_spans("Namespace"), "name"),
        (view.object_spans("ResourceQuota"), "namespace"),
    ]
    names: set[str] = set()
    for rows, column in sources:
        names.update((rows.filter(contains(column, text)) if text else rows).values_list(column, flat=True))
    return sorted(names)
