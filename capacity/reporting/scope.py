"""Works out what a viewer may see: its grants at all dates, and its teams' namespaces while owned.

A cluster's name and the health of its collection are no tenant's secret. A namespace's name and figures are.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from importlib import import_module
from typing import Protocol, cast

from django.conf import settings
from django.db.models import QuerySet

from accounts.viewer import OPERATOR, Grant, Viewer
from capacity.accounting.periods import Period
from capacity.accounting.tally import Tally
from capacity.history.models import Cluster
from capacity.history.read import ClusterView

Scopes = dict[int, frozenset[str] | None]  # the visible namespaces by cluster id, with None for all


class OwnershipBackend(Protocol):
    """Says which namespaces a team owns. The setting OWNERSHIP_BACKEND names the module."""

    def clusters_of(self, team_ids: Collection[int]) -> set[int | None]: ...

    def namespaces_by_cluster(
        self, team_ids: Collection[int], instants: Mapping[Cluster, int]
    ) -> dict[int, set[str]]: ...

    def periods_of(
        self, team_ids: Collection[int], cluster: Cluster, namespace: str, start: int, end: int
    ) -> list[Period]: ...


def _ownership() -> OwnershipBackend:
    return cast(OwnershipBackend, import_module(settings.OWNERSHIP_BACKEND))


def visible_clusters(viewer: Viewer) -> list[Cluster]:
    """Returns the clusters in which the viewer may have something to see, at any date."""
    return list(_clusters(viewer).defer("cursors"))


def has_snapshot(viewer: Viewer) -> bool:
    """Returns whether any of the viewer's clusters has a snapshot."""
    return _clusters(viewer).filter(last_snapshot__gt=0).exists()


def _clusters(viewer: Viewer) -> QuerySet[Cluster]:
    reach = list(viewer.grants)
    for cluster_id in _ownership().clusters_of(viewer.team_ids):
        reach += filter(None, map(Grant(cluster_id).overlap, viewer.team_limits))
    ids = {grant.cluster_id for grant in reach}
    return Cluster.objects.all() if None in ids else Cluster.objects.filter(pk__in=ids)


def cluster_names(viewer: Viewer) -> dict[int, str]:
    return {cluster.pk: cluster.name for cluster in visible_clusters(viewer)}


def visible_namespaces(viewer: Viewer, cluster: Cluster, at: int) -> frozenset[str] | None:
    """Returns the namespaces that the viewer may see at a time, or None if it may see them all."""
    return _scopes(viewer, {cluster: at})[cluster.pk]


def _scopes(viewer: Viewer, instants: Mapping[Cluster, int]) -> Scopes:
    scopes: Scopes = {cluster.pk: None for cluster in instants}
    partly_seen = {cluster: at for cluster, at in instants.items() if not viewer.sees_cluster(cluster.pk)}
    owned = _ownership().namespaces_by_cluster(viewer.team_ids, partly_seen)
    for cluster in partly_seen:
        granted = {grant.namespace for grant in viewer.grants if grant.cluster_id in (None, cluster.pk)}
        allowed = (name for name in owned[cluster.pk] if _covers(viewer.team_limits, cluster, name))
        scopes[cluster.pk] = frozenset([*filter(None, granted), *allowed])
    return scopes


def visible_periods(viewer: Viewer, cluster: Cluster, namespace: str, start: int, end: int) -> list[Period]:
    """Returns the parts of a period in which the viewer may see a namespace, in order."""
    if start >= end:
        return []
    if _covers(viewer.grants, cluster, namespace):
        return [Period(start, end)]
    if viewer.team_ids and _covers(viewer.team_limits, cluster, namespace):
        return _ownership().periods_of(viewer.team_ids, cluster, namespace, start, end)
    return []


def visible_since(viewer: Viewer, cluster: Cluster, namespace: str, at: int) -> int | None:
    """Returns when the viewer's unbroken access to a namespace began, or None if it has none at `at`."""
    periods = visible_periods(viewer, cluster, namespace, 0, at + 1)
    return periods[-1][0] if periods and periods[-1][1] > at else None


class ScopedView(ClusterView):
    """A cluster at one instant as a viewer may see it. Its trends start when the viewer's team took over."""

    def __init__(
        self, viewer: Viewer, cluster: Cluster, at: int | None = None, scopes: Scopes | None = None
    ) -> None:
        super().__init__(cluster, at)
        self._since: dict[str, int | None] = {}
        self.viewer = viewer
        self.namespaces = self.visible = (scopes or _scopes(viewer, {cluster: self.at}))[cluster.pk]

    def visible_since(self, namespace: str) -> int | None:
        if namespace not in self._since:
            self._since[namespace] = visible_since(self.viewer, self.cluster, namespace, self.at)
        return self._since[namespace]

    def trend(self, namespace: str, since: int) -> list[tuple[int, Tally]]:
        earliest = self.visible_since(namespace) if namespace else 0
        return [] if earliest is None else super().trend(namespace, max(since, earliest))


def scoped_views(viewer: Viewer, views: Sequence[ClusterView]) -> list[ScopedView]:
    """Narrows views of whole clusters to what the viewer may see, which it looks up for all at once."""
    scopes = _scopes(viewer, {view.cluster: view.at for view in views})
    return [ScopedView(viewer, view.cluster, view.at, scopes) for view in views]


def reach_of(view: ClusterView) -> ClusterView:
    """Returns all that a view's viewer may see of its cluster, however the view was narrowed."""
    if not isinstance(view, ScopedView) or view.namespaces == view.visible:
        return view
    reach = copy(view)
    reach.namespaces = view.visible
    return reach


def viewer_of(view: ClusterView) -> Viewer:
    return view.viewer if isinstance(view, ScopedView) else OPERATOR


def _covers(grants: Iterable[Grant], cluster: Cluster, namespace: str) -> bool:
    return any(grant.covers(cluster.pk, namespace) for grant in grants)
