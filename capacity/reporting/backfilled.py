"""The notices that label a report's instant or period as backfilled."""

from collections.abc import Sequence

from django.db.models import Max

from capacity.accounting.periods import Period
from capacity.history.backfill.coverage import NOT_BACKFILLED
from capacity.history.models import Cluster, CoveragePeriod
from capacity.history.read import ClusterView
from capacity.history.record.coverage import is_snapshot
from capacity.reporting.formatting import length, moment

BACKFILL_UNKNOWNS = "The coverage report lists what its series could not tell."


def backfill_notices(views: Sequence[ClusterView]) -> dict[int, list[str]]:
    """Returns `notices_at` by cluster id. One query rules out the clusters with no backfill that late."""
    revised = [view for view in views if view.cluster.revision]
    periods = CoveragePeriod.objects.filter(
        cluster__in=[view.cluster.pk for view in revised],
        end__gte=min((view.at for view in revised), default=0),
    )
    ends = dict(periods.exclude(gap="").values_list("cluster_id").annotate(Max("end")))
    return {
        view.cluster.pk: notices_at(view.cluster, view.at)
        for view in revised
        if ends.get(view.cluster.pk, -1) >= view.at
    }


def notices_at(cluster: Cluster, at: int) -> list[str]:
    """At the instant of a snapshot, the figures are that snapshot's own."""
    if not cluster.revision:
        return []
    period = cluster.stretches.filter(start__lte=at, end__gte=at).order_by("-end").first()
    if period is None or not period.gap or (at in (period.start, period.end) and is_snapshot(cluster, at)):
        return []
    if period.cause == NOT_BACKFILLED:
        return [f"Cluster {cluster.name} is unknown at {moment(at)}, and shows as empty. {period.cause}"]
    fact = f"The figures of {cluster.name} at {moment(at)} are backfilled from Prometheus."
    return [f"{fact} {BACKFILL_UNKNOWNS}"]


def notices_during(cluster: Cluster, start: int, end: int) -> list[str]:
    if not cluster.revision:
        return []
    periods = cluster.stretches.filter(
        coverage=CoveragePeriod.Coverage.BACKFILLED, end__gt=start, start__lt=end
    )
    seconds = sum(Period(*each).within(start, end).seconds for each in periods.values_list("start", "end"))
    fact = f"In {cluster.name}, this period has {length(seconds)} backfilled from Prometheus."
    return [f"{fact} {BACKFILL_UNKNOWNS}"] if seconds else []
