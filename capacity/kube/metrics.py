"""Reads pods' usage from metrics.k8s.io. That API is an add-on, so its absence is no error."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from capacity.accounting.quantity import QuantityError, parse_scaled
from capacity.accounting.resources import CPU, MEMORY
from capacity.kube.errors import Forbidden, KubeError, NotFound
from capacity.kube.live import Client, RetryPolicy
from capacity.kube.live.transport import CONCURRENCY

_ROOT = "/apis/metrics.k8s.io/v1beta1"
_SANDBOX = ("", "POD")  # adapters that read cAdvisor may pass these on; they are not containers

# The next sample is soon enough to try again.
USE_RETRY_POLICY = RetryPolicy(total=25, silence=20, retries=0, throttled_retries=1)

ABSENT = "The cluster does not serve metrics.k8s.io. Install metrics-server to measure use."
FORBIDDEN = "Ullage's account may not read metrics.k8s.io. Grant it `list` on `pods` in that group."
DOWN = "metrics.k8s.io gave no usable answer. Check metrics-server."


class PodUse(NamedTuple):
    """Usage stays unrounded, so that a thousand idle pods do not add up to a core."""

    nanocores: dict[str, int]  # by container
    millibytes: dict[str, int]
    at: int | None  # by the node's clock


class Measured(NamedTuple):
    pods: dict[tuple[str, str], PodUse]  # by namespace and name; a pod that is missing is unknown
    problem: str = ""  # why some or all are missing


class _Container(msgspec.Struct):
    name: str = ""
    usage: dict[str, str | int | float] = {}


class _Metadata(msgspec.Struct):
    name: str
    namespace: str


class _Item(msgspec.Struct):
    metadata: _Metadata
    containers: list[_Container] = []
    timestamp: datetime | None = None


class _List(msgspec.Struct):
    items: list[msgspec.Raw] | None


def read_use(client: Client, namespaces: Sequence[str] | None = None) -> Measured:
    """Reads the usage of the whole cluster, or of each of `namespaces`."""
    if namespaces is None:
        return _read(client, f"{_ROOT}/pods")
    with client.workers(CONCURRENCY) as pool:
        parts = list(pool.map(lambda name: _read(client, f"{_ROOT}/namespaces/{name}/pods"), namespaces))
    pods = {key: use for part in parts for key, use in part.pods.items()}
    return Measured(pods, next((part.problem for part in parts if part.problem), ""))


def _read(client: Client, path: str) -> Measured:
    try:
        return Measured(dict(_pods(client.get(path, _List).body.items or ())))
    except NotFound:
        return Measured({}, ABSENT)
    except Forbidden:
        return Measured({}, FORBIDDEN)
    except KubeError:
        return Measured({}, DOWN)


def _pods(raws: Sequence[msgspec.Raw]) -> Iterator[tuple[tuple[str, str], PodUse]]:
    """Skips a pod with any missing or bad figure, because a partial sum would understate its usage."""
    for raw in raws:
        try:
            item = msgspec.json.decode(raw, type=_Item)
            usages = {each.name: each.usage for each in item.containers if each.name not in _SANDBOX}
            cpu = {name: parse_scaled(usage[CPU], 9) for name, usage in usages.items()}
            memory = {name: parse_scaled(usage[MEMORY], 3) for name, usage in usages.items()}
        except (msgspec.DecodeError, UnicodeError, KeyError, QuantityError):
            continue
        if usages and all(0 <= amount < 2**63 for amount in (*cpu.values(), *memory.values())):
            at = int(item.timestamp.timestamp()) if item.timestamp else None
            yield (item.metadata.namespace, item.metadata.name), PodUse(cpu, memory, at)
