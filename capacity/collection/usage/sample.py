"""Measures use after a snapshot: from the cluster's Prometheus, or else from metrics.k8s.io."""

import logging

from capacity.accounting.container_use import SLOT_SECONDS
from capacity.accounting.periods import days
from capacity.collection.usage import metrics_api
from capacity.collection.usage.scraped import add_scraped, last_whole_slot
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.times import reporting_zone
from capacity.history.usage.summary import DayUse
from capacity.history.usage.write import (
    Source,
    claim_sample,
    prometheus_read_until,
    record_use,
    start_of_day,
    usage_lock,
)
from capacity.kube.metrics import Measured
from capacity.operations.services.clusters import ClusterSource
from capacity.operations.services.prometheus import prometheus_of
from capacity.prometheus.client import Prometheus
from capacity.prometheus.errors import PrometheusError
from capacity.prometheus.settings import PrometheusSettings
from capacity.prometheus.transport import Limits
from capacity.prometheus.usage import CPU

CATCH_UP_SECONDS = 3600  # a longer gap is left to a backfill
_LIMITS = Limits(timeout=20, retries=1, longest_wait=5)  # the next snapshot must not wait long

# Teams read these too, so they name no address.
NO_SERIES = "Prometheus has no series from cAdvisor for this cluster. Have it scrape the kubelets."
UNUSABLE = "Prometheus gave no usable answer. `ullage doctor` says why."
_INSTEAD = "Meanwhile use comes from metrics.k8s.io, without OOM kills or throttling."

log = logging.getLogger(__name__)


def sample_use(cluster: Cluster, source: ClusterSource | None) -> None:
    settings = prometheus_of(cluster)
    if settings is None and source is None:
        return
    view = ClusterView(Cluster.objects.defer("cursors").get(pk=cluster.pk))
    if not claim_sample(view.cluster, view.at):
        return
    problem = _read_prometheus(view, settings) if settings else ""
    if settings and not problem:
        return
    measured = metrics_api.measure(view, source) if source else Measured({})
    problem = " ".join(
        filter(None, [problem, _INSTEAD if problem and measured.pods else "", measured.problem])
    )
    use = metrics_api.use_of(view, measured.pods)
    with usage_lock(view.cluster) as sampling:
        if settings and measured.pods:  # so that this slot is not read from Prometheus later as well
            sampling.prometheus_until = view.at - view.at % SLOT_SECONDS + SLOT_SECONDS
            sampling.save(update_fields=["prometheus_until"])
        record_use(view.cluster, [use], Source.METRICS_API, at=view.at, problem=problem)


def record_pushed_use(cluster: Cluster, measured: Measured) -> None:
    """Stores a sample that was taken with the cluster's last snapshot."""
    view = ClusterView(cluster)
    if claim_sample(cluster, view.at):
        use = metrics_api.use_of(view, measured.pods)
        record_use(cluster, [use], Source.METRICS_API, at=view.at, problem=measured.problem)


def _read_prometheus(view: ClusterView, settings: PrometheusSettings) -> str:
    """Stores the slots that have ended since the last read. Returns why it could not, if it could not."""
    cluster, end = view.cluster, last_whole_slot(view.at)
    read_until = prometheus_read_until(cluster)
    start = end - SLOT_SECONDS if read_until is None else max(read_until, end - CATCH_UP_SECONDS)
    uses, has_series = [], False
    try:
        with Prometheus(settings, _LIMITS) as client:
            for _, part in days(start, end, reporting_zone()):
                uses.append(DayUse(start_of_day(part.start)))
                has_series |= add_scraped(uses[-1], cluster, client, part)
            if start >= end:  # nothing is due, but if Prometheus still fails, metrics.k8s.io must be asked
                has_series = client.require_one_cluster(CPU, end, end)
    except PrometheusError as error:
        log.warning("The use of %s was not read: %s", cluster.name, error)
        return UNUSABLE
    if not has_series:
        return NO_SERIES
    with usage_lock(cluster) as sampling:
        if sampling.prometheus_until == read_until:  # or else a backfill has taken these slots meanwhile
            sampling.prometheus_until = max(start, end)
            sampling.save(update_fields=["prometheus_until"])
            record_use(cluster, uses, Source.PROMETHEUS, at=view.at)
    return ""
