"""Work that follows a stored snapshot, and whose failure must not undo it."""

import logging
from collections.abc import Callable

from capacity.collection.retention import expire_old_spans
from capacity.collection.usage import sample_use
from capacity.history.models import Cluster
from capacity.history.rollup.update import roll_up
from capacity.reports.quota_digest import store_digest

log = logging.getLogger(__name__)

_CHORES: list[Callable[[Cluster], object]] = [store_digest, sample_use, roll_up, expire_old_spans]


def after_snapshot(cluster: Cluster) -> None:
    for chore in _CHORES:
        try:
            chore(cluster)
        except Exception:
            log.exception(
                "%s failed for %s, and runs again after its next snapshot", chore.__name__, cluster.name
            )
