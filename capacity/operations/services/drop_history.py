"""Lets an administrator drop a cluster's history after an instant, outside closed months."""

from accounts import audit
from accounts.models import AuditEntry
from accounts.viewer import Viewer
from capacity.billing.models import Statement
from capacity.billing.services.billed_days import forget_billed_days
from capacity.history.database import consistent_read
from capacity.history.drop import Drop, drop_after, last_kept, plan_drop
from capacity.history.lease import atomic_with_timeout, cluster_lease
from capacity.history.models import Cluster
from capacity.history.times import format_time, parse_time
from capacity.operations.services.clusters import ClusterError
from capacity.savings.answers.write import forget_answers

ACTION = "cluster.drop-history"


def preview_drop(cluster: Cluster, after: int) -> Drop:
    with consistent_read():
        cluster.refresh_from_db()
        return _plan(cluster, after, _import_times(cluster))


def drop_history(
    actor: Viewer, cluster: Cluster, after: int, *, previewed: str | None = None, wait: float = 0
) -> Drop:
    """Drops the history with its audit entry. `previewed` is the `fingerprint` of what the actor was shown.

    The daily sums of the last day that stays are made again after the next snapshot. Until then, reports
    read that day from its spans.
    """
    with cluster_lease(cluster, wait=wait), atomic_with_timeout():
        locked = Cluster.objects.select_for_update(no_key=True).get(id=cluster.id)
        imports = _import_times(locked)
        drop = _plan(locked, after, imports)
        if previewed is not None and previewed != fingerprint(drop):
            raise ClusterError(
                "The history has changed since the preview, so nothing was dropped. Check the new preview. "
                "If the cluster is being collected, pause it first."
            )
        drop_after(locked, drop.keep_until, imports)
        forget_billed_days()
        forget_answers(cluster)
        times = {"until": format_time(drop.until), "keep_until": _written(drop.keep_until)}
        audit.record(actor, ACTION, cluster.name, drop._asdict() | times)
    cluster.refresh_from_db()
    return drop


def fingerprint(drop: Drop) -> str:
    return ",".join(map(str, drop))


def _plan(cluster: Cluster, after: int, imports: set[int]) -> Drop:
    if cluster.last_snapshot is None or after >= cluster.last_snapshot:
        raise ClusterError(f"Cluster {cluster.name!r} has no snapshot after {format_time(after)}.")
    keep_until = last_kept(cluster, after, imports)
    if billed := _billed_until(cluster):
        until, month = billed
        if after < until:
            raise ClusterError(
                f"{month} is closed, and its statement bills cluster {cluster.name!r} until "
                f"{format_time(until)}. Give that time or a later one."
            )
        keep_until = max(keep_until or 0, until)
    return plan_drop(cluster, keep_until, imports)


def _billed_until(cluster: Cluster) -> tuple[int, str] | None:
    """Returns the last instant that a statement counted, and its month. Later imports were not billed."""
    for statement in Statement.objects.only("start", "end", "coverage").order_by("-end"):
        seen = statement.coverage.get(str(cluster.pk), {})
        if (seen.get("until") or 0) > statement.start and (seen.get("since") or 0) < statement.end:
            return min(seen["until"], statement.end), statement.id
    return None


def _import_times(cluster: Cluster) -> set[int]:
    """Reads the times of the imports that still stand from the audit log, which knows clusters by name."""
    entries = AuditEntry.objects.filter(action__in=["cluster.import", "cluster.rename", ACTION])
    name, latest, times = cluster.name, cluster.last_snapshot or 0, set()
    for action, subject, details in entries.order_by("-id").values_list("action", "subject", "details"):
        if action == "cluster.rename":
            if subject == name:
                break  # before this, the name was another cluster's
            name = subject if details["name"] == name else name
        elif subject == name and action == ACTION:
            latest = min(latest, parse_time(details["keep_until"]) if details["keep_until"] else -1)
        elif subject == name and (at := parse_time(details["at"])) <= latest:
            times.add(at)
    return times


def _written(at: int | None) -> str | None:
    return None if at is None else format_time(at)
