"""Which containers the static CPU manager pins, and how a pod's CPU request splits."""

from typing import NamedTuple

from capacity.accounting.pods import Container, Shape, Value
from capacity.accounting.qos import GUARANTEED, has_pod_level, qos_class
from capacity.accounting.resources import CPU, Units


class Pinning(Value, frozen=True):
    """A pod's exclusive CPUs, as the kubelet reports them. It is stored, so fields are only ever added."""

    containers: dict[str, tuple[int, ...]] = {}  # running containers that have exclusive CPUs
    pod_cpu_ids: tuple[int, ...] = ()  # a pod-wide set, which overlaps the containers'
    init_held: tuple[int, ...] | None = ()  # held only by finished init containers; None if unknown
    init_held_max: int = 0

    @property
    def cpu_ids(self) -> set[int]:
        return set(self.pod_cpu_ids).union(*self.containers.values())


class CpuSplit(NamedTuple):
    exclusive: int  # whole CPUs of running containers
    init_held: int  # whole CPUs known to be held by finished init containers
    shared: int  # millicores
    is_inferred: bool  # `exclusive` counts eligible containers, and no kubelet has confirmed it


def eligible_cpus(shape: Shape) -> dict[str, int]:
    """Returns the CPUs that each container, init containers too, gets under the `static` policy.

    The pod must be Guaranteed and have no pod-level resources; the container must ask for whole CPUs.
    """
    if qos_class(shape) != GUARANTEED or has_pod_level(shape):
        return {}
    requests = {container.name: _granted_cpu(container) for container in shape.containers}
    return {name: request // 1000 for name, request in requests.items() if request and request % 1000 == 0}


def running_eligible_cpus(shape: Shape) -> int:
    if not (eligible := eligible_cpus(shape)):
        return 0
    return sum(eligible.get(each.name, 0) for each in shape.containers if each.role != "init")


def cpu_split(*, request: int, eligible: int, pinning: Pinning | None, is_bound: bool) -> CpuSplit:
    """Splits a pod's CPU request, in millicores. `eligible` is its `running_eligible_cpus`."""
    if pinning is None:
        exclusive, held = (eligible if is_bound else 0), 0
    else:
        exclusive, held = len(pinning.cpu_ids), len(pinning.init_held or ())
    shared = max(0, request - 1000 * (exclusive + held))
    return CpuSplit(exclusive, held, shared, is_inferred=pinning is None and exclusive > 0)


def shared_load(requests: Units, init_surplus: Units, exclusive_cpus: int) -> int:
    """Returns the millicores that running containers and sandboxes request from the shared pool.

    `CpuSplit.shared` is only what remains of the request. It misses a shared container whose request
    is covered by the CPUs that an init container holds, and it includes init surplus that nothing uses.
    """
    return max(0, requests.get(CPU, 0) - init_surplus.get(CPU, 0) - 1000 * exclusive_cpus)


def _granted_cpu(container: Container) -> int:
    # A resize that the kubelet has not granted does not change what it pinned.
    return (container.allocated or container.requests).get(CPU, 0)
