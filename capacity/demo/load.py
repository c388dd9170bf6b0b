"""Fills an empty database with the demo."""

import time

from django.db import transaction

from capacity.demo.books import keep_books
from capacity.demo.stories import BLUEPRINTS
from capacity.demo.timeline import snapshots
from capacity.history.models import Cluster
from capacity.history.record import record_snapshot
from capacity.history.rollup.update import roll_up


@transaction.atomic
def load_demo(now: int | None = None) -> None:
    """Records three months of snapshots, the last of them at `now`."""
    now = int(time.time()) if now is None else now
    for blueprint in BLUEPRINTS:
        cluster = Cluster.objects.create(name=blueprint.name)
        for snapshot in snapshots(blueprint, now):
            record_snapshot(cluster, snapshot)
        roll_up(cluster)
    keep_books()
