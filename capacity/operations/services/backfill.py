"""Lets an administrator ask for a backfill in the background, and undo one outside closed months."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from django.db import transaction
from msgspec import structs

from accounts import audit
from accounts.viewer import Viewer
from capacity.accounting.periods import Period
from capacity.billing.models import Book, Statement
from capacity.history.backfill.undo import backfilled_in, can_remove, remove_backfilled
from capacity.history.lease import atomic_with_timeout, cluster_lease
from capacity.history.models import BackfillJob, Cluster
from capacity.history.times import format_time
from capacity.history.usage.write import delete_backfilled
from capacity.operations.services.clusters import ClusterError
from capacity.prometheus.settings import PrometheusSettings
from capacity.reporting.formatting import count, length, listing
from capacity.savings.answers.write import forget_answers

ALL_TIME = Period(0, 2**40)
_LISTED = 5


class Undo(NamedTuple):
    removed: list[Period]
    closed_months: list[str]  # whose backfilled time stays
    expired: list[Period]  # which stays too
    usage_days: int = 0  # whose backfilled use was removed

    def findings(self, *, dry_run: bool = False) -> Iterator[str]:
        if self.removed:
            yield f"{'Would remove' if dry_run else 'Removed'} {describe_periods(self.removed)}."
        if self.usage_days:
            yield f"Removed the backfilled use of {count(self.usage_days, 'day')}."
        if not any(self):
            yield "Nothing is backfilled in this period."
        if self.closed_months:
            yield f"The backfill of {listing(self.closed_months)} stays: a closed month cannot be undone."
        if self.expired:
            yield f"The backfill of {describe_periods(self.expired)} stays: its pods' history has expired."


def describe_periods(periods: Sequence[Period]) -> str:
    named = [f"{format_time(each.start)} to {format_time(each.end)}" for each in periods[:_LISTED]]
    more = [f"{len(periods) - _LISTED:,} more"] if len(periods) > _LISTED else []
    return f"{listing([*named, *more])} ({length(sum(each.seconds for each in periods))})"


def require_order(start: int | None, end: int | None) -> None:
    if start is not None and end is not None and start >= end:
        raise ClusterError(f"The start, {format_time(start)}, must be before the end, {format_time(end)}.")


@transaction.atomic
def request_backfill(
    actor: Viewer,
    cluster: Cluster,
    settings: PrometheusSettings,
    start: int | None,
    end: int | None,
    *,
    dry_run: bool,
) -> None:
    if not actor.is_admin:
        raise ClusterError("Only an administrator can backfill a cluster.")
    require_order(start, end)
    Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
    _require_no_job(cluster)
    BackfillJob.objects.filter(cluster=cluster).delete()
    BackfillJob.objects.create(
        cluster=cluster,
        prometheus=structs.asdict(settings.validated()),
        start=start,
        end=end,
        is_dry_run=dry_run,
        requested_by=actor.name,
    )
    audit.record(actor, "cluster.request-backfill", cluster.name, {"url": settings.url, "dry_run": dry_run})


def stop_backfill(actor: Viewer, cluster: Cluster) -> None:
    """The job ends after the day that it is working on."""
    pending = BackfillJob.objects.filter(
        cluster=cluster, state__in=[BackfillJob.State.WAITING, BackfillJob.State.RUNNING]
    )
    with transaction.atomic():
        if pending.update(state=BackfillJob.State.FAILED, error=f"{actor.name} stopped it."):
            audit.record(actor, "cluster.stop-backfill", cluster.name)


def plan_undo(cluster: Cluster, period: Period) -> Undo:
    filled, closed = backfilled_in(cluster, period), _closed_months()
    parts = [part for each in filled for part in _outside(each, closed.values())]
    removed = [part for part in parts if can_remove(cluster, part)]
    months = [name for name, month in closed.items() if any(each.within(*month).seconds for each in filled)]
    return Undo(removed, months, [part for part in parts if part not in removed])


def undo_backfill(actor: Viewer, cluster: Cluster, period: Period = ALL_TIME, *, wait: float = 0) -> Undo:
    with cluster_lease(cluster, wait=wait), atomic_with_timeout():
        Book.locked()  # so that no month is closed meanwhile
        locked = Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
        _require_no_job(cluster)
        undo = plan_undo(locked, period)
        for part in reversed(undo.removed):
            remove_backfilled(locked, part)
        open_time = _outside(period, _closed_months().values())
        undo = undo._replace(usage_days=sum(delete_backfilled(cluster, *part) for part in open_time))
        if undo.removed or undo.usage_days:
            forget_answers(cluster)
            BackfillJob.objects.filter(cluster=cluster).delete()
            periods = [[format_time(each.start), format_time(each.end)] for each in undo.removed]
            audit.record(
                actor,
                "cluster.undo-backfill",
                cluster.name,
                {"periods": periods, "usage_days": undo.usage_days},
            )
    cluster.refresh_from_db()
    return undo


def _require_no_job(cluster: Cluster) -> None:
    if (job := BackfillJob.objects.filter(cluster=cluster).first()) and job.is_pending:
        raise ClusterError(
            f"Cluster {cluster.name!r} is being backfilled. Wait for that, or stop it on its page."
        )


def _closed_months() -> dict[str, Period]:
    statements = Statement.objects.order_by("start").values_list("id", "start", "end")
    return {name: Period(start, end) for name, start, end in statements}


def _outside(period: Period, months: Iterable[Period]) -> list[Period]:
    edges = [ALL_TIME.start, *(edge for month in months for edge in month), ALL_TIME.end]
    parts = map(period.within, edges[::2], edges[1::2])
    return [part for part in parts if part.seconds]
