"""Work that follows a stored snapshot, and whose failure must not undo it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.db import Error

from capacity.billing.list_prices.seen import remember_node_types
from capacity.billing.services.billed_days import store_after_snapshot
from capacity.billing.services.label_teams import create_label_teams
from capacity.collection.retention import expire_old_spans
from capacity.collection.usage.sample import sample_use
from capacity.dashboard.monthly_cost import CLUSTER_COST
from capacity.errors import UllageError
from capacity.history.models import Cluster
from capacity.history.rollup.update import finish_days, roll_up
from capacity.inventory.quota_digest import store_digest
from capacity.inventory.workload_summary.store import store_workloads
from capacity.operations.reports.gpu_metrics import GPU_SAMPLES
from capacity.operations.services.clusters import ClusterSource
from capacity.savings.answers.write import store_answers
from capacity.savings.findings.gather import CLUSTER_FINDINGS

log = logging.getLogger(__name__)

# These store answers that a page would otherwise work out. They read what the other steps store.
ANSWER_STEPS: dict[str, Callable[[Cluster], object]] = {
    "The billed costs": store_after_snapshot,
    "The findings": partial(store_answers, answers=[CLUSTER_FINDINGS, CLUSTER_COST, GPU_SAMPLES]),
}


def after_snapshot(cluster: Cluster, source: ClusterSource | None = None) -> None:
    """Runs each step, and stores its failure for the status page and `doctor`.

    An import has no `source`, so its use can come only from a Prometheus.
    """
    steps: dict[str, Callable[[Cluster], object]] = {"The quota digest": store_digest}
    steps["Sampling use"] = partial(sample_use, source=source)
    steps["Teams from labels"] = create_label_teams
    steps["Node types for list prices"] = remember_node_types
    steps["The list of workloads"] = store_workloads
    steps |= {"The daily sums": roll_up, "The sums by node": finish_days, "Retention": expire_old_spans}
    failed = {}
    for name, step in (steps | ANSWER_STEPS).items():
        try:
            step(cluster)
        except Exception as error:
            log.exception("%s failed for %s, and runs again after its next snapshot", name, cluster.name)
            failed[name] = _cause(error)
    with suppress(Error):  # the database may be the cause
        Cluster.objects.filter(id=cluster.id).exclude(failed_steps=failed).update(failed_steps=failed)


def _cause(error: Exception) -> str:
    if isinstance(error, UllageError):
        return str(error)
    # Another message may name a host or quote data, so it goes only to the log.
    what = "The database reported" if isinstance(error, Error) else "It met an unexpected"
    return f"{what} {type(error).__name__}. The log has the details."
