"""Prometheus series about the collection of each cluster."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from capacity.accounting.resources import Number
from capacity.history.models import Cluster
from capacity.history.schedule import lag
from capacity.reporting.instant import is_stale

COLLECTOR_GAUGES = {
    "ullage_collector_active": "1 if snapshots are scheduled; 0 if the cluster is paused or imported.",
    "ullage_collector_stale": "1 if the last snapshot is more than three intervals old.",
    "ullage_collector_failures": "Attempts that have failed in a row.",
    "ullage_collector_lag_seconds": "How late the last snapshot was, or the next one is by now.",
    "ullage_collector_last_snapshot_timestamp_seconds": "When the last snapshot was taken.",
}


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: Number


def collector_samples(clusters: Sequence[Cluster]) -> Iterator[Sample]:
    """`clusters` are those that the viewer may see, without the removed ones."""
    for cluster in clusters:
        labels = {"cluster": cluster.name}
        yield Sample("ullage_collector_active", labels, cluster.state == Cluster.State.ACTIVE)
        yield Sample("ullage_collector_stale", labels, is_stale(cluster))
        yield Sample("ullage_collector_failures", labels, cluster.failures)
        if (seconds := lag(cluster, int(time.time()))) is not None:
            yield Sample("ullage_collector_lag_seconds", labels, seconds)
        if cluster.last_snapshot is not None:
            yield Sample("ullage_collector_last_snapshot_timestamp_seconds", labels, cluster.last_snapshot)
