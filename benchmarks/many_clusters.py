"""Many small clusters with a history that reaches the present, written from inside a process."""

import time
from datetime import UTC, date, datetime
from decimal import Decimal

from accounts.models import Team
from benchmarks.fleet import KINDS, REPLICAS, Fleet
from capacity.accounting.snapshot import Listing, Snapshot
from capacity.billing.models import OwnershipRule, Rate
from capacity.billing.months import bounds
from capacity.collection.post_snapshot import after_snapshot
from capacity.history.models import Cluster
from capacity.history.record import record_snapshot
from capacity.history.rollup.models import DaySummary
from capacity.kube.decode import Decoder

NAMESPACES, DAYS, TEAMS = 50, 31, 10


def main_month() -> date:
    """Returns the month that holds most of the history, which always starts in an earlier one."""
    return datetime.fromtimestamp(time.time() - DAYS * 86_400 // 2, UTC).date().replace(day=1)


def write(count: int) -> None:
    """Each cluster has 50 namespaces with a quota and a Deployment of 15 pods."""
    fleet, decoder, now = Fleet(NAMESPACES * REPLICAS, per_namespace=REPLICAS), Decoder(), int(time.time())
    listings = [
        Listing(
            kind=kind, items=[decoder.item(kind, fleet.item(plural, n)) for n in range(fleet.count(plural))]
        )
        for plural, kind in KINDS.items()
    ]
    summaries: list[DaySummary] = []
    for number in range(count):
        cluster = Cluster.objects.create(name=f"cluster-{number:03}")
        record_snapshot(
            cluster,
            Snapshot(at=min(now - DAYS * 86_400, bounds(main_month())[0] - 86_400), listings=listings),
        )
        _replay_nothing(cluster, now)
        for summary in summaries:  # the clusters are alike, so summing each would only take longer
            summary.pk, summary.cluster = None, cluster
        DaySummary.objects.bulk_create(summaries)
        after_snapshot(cluster)
        summaries = summaries or list(DaySummary.objects.filter(cluster=cluster))


def snapshot_again() -> None:
    """Gives each cluster a snapshot of the present, and so some minutes that are not summed yet."""
    for cluster in Cluster.objects.all():
        _replay_nothing(cluster, max(int(time.time()), (cluster.last_snapshot or 0) + 1))
        after_snapshot(cluster)


def set_terms(owners: int) -> None:
    """Sets rates, and so many owners by pattern. Ten teams pay for the namespaces, by their last digit.

    The other patterns are for namespaces that do not exist, and half of them start with a wildcard.
    """
    for resource, price in (("cpu", "0.04"), ("memory", "0.005")):
        Rate.objects.create(resource=resource, price=Decimal(price), per="hour")
    teams = [Team.objects.create(name=f"Team {number}") for number in range(TEAMS)]
    others = (f"app-{n}-*" if n % 2 else f"*-app-{n}" for n in range(owners - TEAMS))
    OwnershipRule.objects.bulk_create(
        OwnershipRule(namespace=pattern, team=teams[number % TEAMS])
        for number, pattern in enumerate([*(f"team-*{digit}" for digit in range(TEAMS)), *others])
    )


def _replay_nothing(cluster: Cluster, at: int) -> None:
    unchanged = [Listing(kind="Pod", is_complete=False)]
    record_snapshot(cluster, Snapshot(at=at, listings=unchanged, mode="replay", coverage="replayed"))
