"""Many small clusters with a history that reaches the present, written from inside a process."""

import time

from benchmarks.fleet import KINDS, REPLICAS, Fleet
from capacity.accounting.snapshot import Listing, Snapshot
from capacity.collection.post_snapshot import after_snapshot
from capacity.history.models import Cluster
from capacity.history.record import record_snapshot
from capacity.kube.decode import Decoder

NAMESPACES, DAYS = 50, 31


def write(count: int) -> None:
    """Each cluster has 50 namespaces with a quota and a Deployment of 15 pods."""
    fleet, decoder, now = Fleet(NAMESPACES * REPLICAS, per_namespace=REPLICAS), Decoder(), int(time.time())
    listings = [
        Listing(
            kind=kind, items=[decoder.item(kind, fleet.item(plural, n)) for n in range(fleet.count(plural))]
        )
        for plural, kind in KINDS.items()
    ]
    for number in range(count):
        cluster = Cluster.objects.create(name=f"cluster-{number:03}")
        record_snapshot(cluster, Snapshot(at=now - DAYS * 86_400, listings=listings))
        unchanged = [Listing(kind="Pod", is_complete=False)]
        record_snapshot(cluster, Snapshot(at=now, listings=unchanged, mode="replay", coverage="replayed"))
        after_snapshot(cluster)
