"""Selects the clusters and the time of a point-in-time report, and scopes them to the viewer."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings

from accounts.viewer import Viewer
from capacity.history.database import consistent_read
from capacity.history.errors import OutOfHistory
from capacity.history.models import Cluster
from capacity.history.read import ClusterView, notice_later_snapshots, read_together
from capacity.history.record.coverage import OUTAGE_INTERVALS
from capacity.history.times import to_datetime
from capacity.reporting.backfilled import backfill_notices
from capacity.reporting.core import Column, LazyRows, Query, Result, Row
from capacity.reporting.formatting import moment
from capacity.reporting.options import InvalidQuery
from capacity.reporting.scope import scoped_views, visible_clusters
from capacity.reporting.unread import Unread, unread_in

CLUSTER_COLUMN = Column("cluster", "Cluster")


@dataclass(frozen=True)
class ClusterViews:
    views: list[ClusterView]  # narrowed to the viewer's scope and to the `namespace` option
    stale: bool
    notices: list[str]
    unread: list[Unread]

    def result(self, rows: list[Row] | LazyRows) -> Result:
        oldest = min((view.at for view in self.views), default=None)
        return Result(
            _PinnedRows(rows, self.views) if isinstance(rows, LazyRows) else rows,
            as_of=None if oldest is None else to_datetime(oldest),
            stale=self.stale,
            notices=self.notices,
            unread=self.unread,
            pins={view.cluster.id: view.at for view in self.views},
        )


class _PinnedRows(LazyRows):
    """Keeps lazy rows at their views' instants when they are read after a later snapshot has committed."""

    def __init__(self, rows: LazyRows, views: Sequence[ClusterView]) -> None:
        self._rows = rows
        self._views = views

    def __len__(self) -> int:
        with self._reading():
            return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        with self._reading():
            yield from self._rows

    def page(self, offset: int, limit: int) -> list[Row]:
        with self._reading():
            return self._rows.page(offset, limit)

    def resources(self) -> Iterable[str]:
        with self._reading():
            return self._rows.resources()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with consistent_read():
            notice_later_snapshots(self._views)
            yield


def cluster_views(viewer: Viewer, query: Query, needs: Iterable[str] = ()) -> ClusterViews:
    """Returns the scoped views that the options `cluster`, `namespace` and `at` select.

    `needs` names the kinds of object that the answer rests on. Any that was not read gets a notice.
    """
    at: int | None = query["at"]
    views: list[ClusterView] = []
    notices: list[str] = []
    too_early: list[tuple[int, str]] = []
    stale = False
    for cluster in chosen_clusters(viewer, query["cluster"]):
        is_over = cluster.state == Cluster.State.REMOVED and (at is None or at > (cluster.last_snapshot or 0))
        if (is_over and not query["cluster"]) or (query.pins is not None and cluster.id not in query.pins):
            continue
        if cluster.last_snapshot is None:
            notices += _failure(viewer, cluster) or [f"Cluster {cluster.name} has no snapshot yet."]
            continue
        instant = cluster.last_snapshot if at is None else min(at, cluster.last_snapshot)
        instant = query.pins[cluster.id] if query.pins else instant
        try:
            views.append(ClusterView(cluster, instant))
        except OutOfHistory as error:
            too_early.append((max(cluster.first_snapshot or 0, cluster.expired_before or 0), str(error)))
            notices.append(str(error))
            continue
        stale = stale or is_stale(cluster, at)
    if too_early and not views:
        raise InvalidQuery("at", min(too_early)[1])
    views = [view.narrowed(query["namespace"]) for view in scoped_views(viewer, views)]
    read_together(views)
    backfilled = backfill_notices(views)
    for view in views:
        notices += backfilled.get(view.cluster.pk, [])
        if view.is_current:
            notices += _failure(viewer, view.cluster) + _stored_notices(view, query["namespace"])
    unread = [each for kind in needs for each in unread_in(viewer, views, kind)]
    return ClusterViews(views, stale, [*_time_notices(views, at), *notices, *map(str, unread)], unread)


def _time_notices(views: Sequence[ClusterView], at: int | None) -> list[str]:
    """Says where the figures are of another time than the one asked for, or than the other clusters'."""
    newest = max((view.at for view in views), default=0)
    is_future = at is not None and at > max(time.time() + 60, newest)
    notices = [f"{moment(at)} is in the future, so this is the last snapshot."] if at and is_future else []
    wanted = newest if at is None or is_future else at
    return notices + [
        f"The figures of {view.cluster.name} are from its last snapshot, of {moment(view.at)}."
        for view in views
        if is_another_time(view.at, wanted)
    ]


def is_another_time(seen: int, wanted: int) -> bool:
    """Returns whether a snapshot is too much older than a time to share a heading with it."""
    return bool(wanted - seen > max(3600, OUTAGE_INTERVALS * settings.ULLAGE_SNAPSHOT_INTERVAL))


def resources_of(views: Iterable[ClusterView]) -> set[str]:
    """Returns every resource that the views' pods request or limit."""
    return {name for tally in (view.tally() for view in views) for name in (*tally.requests, *tally.limits)}


def chosen_clusters(viewer: Viewer, name: str | None) -> list[Cluster]:
    clusters = visible_clusters(viewer)
    chosen = [cluster for cluster in clusters if name in (None, cluster.name)]
    if name and not chosen:
        known = f" Choose from {', '.join(cluster.name for cluster in clusters)}." if clusters else ""
        raise InvalidQuery("cluster", f"there is no cluster named {name!r}.{known}")
    return chosen


def is_stale(cluster: Cluster, at: int | None = None) -> bool:
    """Returns whether the last snapshot is too old to represent `at`, or the present."""
    if settings.ULLAGE_DEMO:
        return False
    seen = cluster.last_snapshot or 0
    if at is None and cluster.state == Cluster.State.ACTIVE:
        seen = cluster.last_success or 0  # by our own clock, whatever the cluster's says
    return is_overdue((time.time() if at is None else at) - seen)


def is_overdue(age: float) -> bool:
    return bool(age > OUTAGE_INTERVALS * settings.ULLAGE_SNAPSHOT_INTERVAL)


def _failure(viewer: Viewer, cluster: Cluster) -> list[str]:
    if not cluster.last_error:
        return []
    cause = f" {cluster.last_error}" if viewer.sees_everything else ""
    return [f"The last attempt to read cluster {cluster.name} failed.{cause}"]


def _stored_notices(view: ClusterView, wanted: str | None) -> list[str]:
    """Returns the visible notices. One without a namespace may name any, so it needs cluster-wide scope."""
    return [
        f"{view.cluster.name}: {notice['message']}"
        for notice in view.cluster.notices
        if (
            view.shows(about) and wanted in (None, about)
            if (about := notice.get("namespace"))
            else view.namespaces is None
        )
    ]
