"""A week of measured use for the demo's workloads."""

import math
import zlib
from collections import defaultdict

from capacity.accounting.resources import CPU, MEMORY, total
from capacity.accounting.tally import HOLDING
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.tallies import tally_spans
from capacity.history.usage.summary import MEASURED, Reading
from capacity.history.usage.write import record_samples

_STEP = 1500  # sparser than real samples, so that the demo is ready sooner
_DAY = 86400


def measure(cluster: Cluster) -> None:
    """Each workload follows the day, up to a share of its requests. One in twelve is oversized."""
    view = ClusterView(cluster)
    instants = range(view.at, max(view.at - 7 * _DAY, cluster.first_snapshot or 0), -_STEP)
    samples: dict[int, dict[str, dict[str, Reading]]] = {at: defaultdict(dict) for at in instants}
    groups = tally_spans(view.pod_spans().filter(standing__in=HOLDING), ["namespace", "workload"])
    for (namespace, workload), tally in groups.items():
        requests = {name: tally.requests.get(name, 0) - tally.overhead.get(name, 0) for name in MEASURED}
        surplus = {name: tally.init_surplus.get(name, 0) for name in MEASURED}
        seed = zlib.crc32(f"{namespace}/{workload}".encode())
        share = 0.25 if seed % 12 == 0 else 0.65 + seed % 30 / 100
        cpu, memory = (share * (requests[name] - surplus[name]) for name in MEASURED)
        for at in instants:
            load = math.sin(math.pi * (at + seed % 7200) / _DAY) ** 2 * (0.9 + (at ^ seed) % 11 / 100)
            used = {CPU: int(cpu * (0.35 + 0.65 * load)), MEMORY: int(memory * (0.85 + 0.15 * load))}
            samples[at][namespace][workload] = Reading(tally.pods, used, requests, surplus)
    for sample in samples.values():
        for readings in sample.values():
            parts = readings.values()
            used, requests = total(each.used for each in parts), total(each.requests for each in parts)
            readings[""] = Reading(sum(each.pods for each in parts), used, requests)
    if samples:
        record_samples(cluster, samples)
