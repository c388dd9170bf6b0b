"""Works out OpenCost's usage figures from each container's measured use."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from accounts.viewer import Viewer
from capacity.accounting.container_use import ContainerUse
from capacity.accounting.periods import Period
from capacity.accounting.pods import Container
from capacity.accounting.resources import is_gpu
from capacity.history.models import Cluster
from capacity.history.usage.write import whole_days
from capacity.reporting.container_days import container_days

USED = ("cores", "bytes", "gpus", "gpus_held", "unmeasured")  # the keys of `used_seconds`


class Means(NamedTuple):
    """The mean use of one pod's container. A figure that was not measured is 0, as in OpenCost."""

    cores: float
    bytes: float
    gpu: float  # from 0 to 1


WorkloadMeans = dict[tuple[str, str], Means]  # by workload and container


class UsageReader:
    """Use is stored by workload and day, so a pod gets its workload's mean on the days of the window."""

    def __init__(self, viewer: Viewer, cluster: Cluster) -> None:
        self._viewer, self._cluster = viewer, cluster
        self._days = Period(0, 0)
        self._means: dict[str, WorkloadMeans] = {}

    def means(self, period: Period, namespaces: Collection[str]) -> Mapping[str, WorkloadMeans]:
        """Returns the means by namespace. Consecutive sets within one day share a read."""
        if whole_days(period) != self._days:
            self._days, self._means = whole_days(period), {}
        if not (missing := set(namespaces) - self._means.keys()):
            return self._means
        self._means |= {name: {} for name in missing}
        days = container_days(self._viewer, self._cluster, period, missing)
        for (namespace, workload), its_days in groupby(days, key=lambda day: (day.namespace, day.workload)):
            uses: dict[str, ContainerUse] = defaultdict(ContainerUse)
            for name, summary in (item for day in its_days for item in day.use.containers.items()):
                uses[name].merge(summary.use)
            self._means[namespace] |= {
                (workload, name): Means(use.cpu.mean() / 1000, use.memory_mean() or 0, use.gpu_mean() or 0)
                for name, use in uses.items()
                if use.cpu.samples
            }
        return self._means


def used_seconds(container: Container, means: Means | None, seconds: int) -> Counter[str]:
    """Returns a container's use in core-, byte- and GPU-seconds, and the GPU-seconds that it held."""
    gpus = sum(amount for name, amount in container.requests.items() if is_gpu(name)) / 1000
    if means is None:
        amounts = {"unmeasured": 1, "gpus_held": gpus}
    else:
        gpus = gpus or bool(means.gpu)  # a GPU that comes from a claim is in no request
        amounts = {"cores": means.cores, "bytes": means.bytes, "gpus": means.gpu * gpus, "gpus_held": gpus}
    return Counter({name: amount * seconds for name, amount in amounts.items()})


def efficiency(used: Decimal, requested: Decimal, cost: Decimal) -> Decimal:
    """Follows OpenCost: use without a request is 100% efficient if it costs anything."""
    return used / requested if requested else Decimal(bool(used and cost))
