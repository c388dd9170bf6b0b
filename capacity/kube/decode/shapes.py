"""The part of a pod or a template that decides its figures."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from capacity.accounting import pods
from capacity.accounting.defaulting import with_defaults
from capacity.accounting.placement import USUAL_TOLERATIONS
from capacity.accounting.pods import Owner, Placement, Requirements, Resize, Role, Shape
from capacity.accounting.resources import Milli
from capacity.accounting.snapshot import WORKLOAD_KINDS
from capacity.kube.decode.placement import PlacementSpec
from capacity.kube.decode.values import MAX_KEY, FieldError, ValueCache, amounts, checked, count
from capacity.kube.decode.wire import Condition, Resources, Strings, Wire

QOS_CLASSES = ("", "Guaranteed", "Burstable", "BestEffort")
# A list has replicas side by side, so forgetting earlier shapes costs little and bounds the memory.
_MOST_SHAPES = 20_000
# `status.resize`, up to 1.32
_OLD_RESIZE: dict[str, Resize] = {
    "Proposed": "InProgress",
    "InProgress": "InProgress",
    "Deferred": "Deferred",
    "Infeasible": "Infeasible",
}


class Port(Wire, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = ""
    host_ip: str = msgspec.field(default="", name="hostIP")


class Container(Wire, frozen=True):
    name: str = ""
    resources: Resources = msgspec.field(default_factory=Resources)
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class EmptyDir(Wire, frozen=True):
    medium: str = ""


class Volume(Wire, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Wire | None = None
    host_path: Wire | None = None
    empty_dir: EmptyDir | None = None
    aws_elastic_block_store: Wire | None = None
    gce_persistent_disk: Wire | None = None
    azure_disk: Wire | None = None

    @property
    def is_local(self) -> bool:
        return bool(self.host_path or (self.empty_dir and self.empty_dir.medium != "Memory"))

    @property
    def is_inline_disk(self) -> bool:
        return bool(self.aws_elastic_block_store or self.gce_persistent_disk or self.azure_disk)


class PodSpec(PlacementSpec, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    overhead: Strings = {}
    resources: Resources | None = None
    runtime_class_name: str = ""
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    volumes: tuple[Volume, ...] = ()


class Waiting(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class Run(Wire, frozen=True):
    started_at: datetime | None = None
    finished_at: datetime | None = None
    reason: str = ""


class ContainerState(Wire, frozen=True):
    waiting: Waiting | None = None
    running: Run | None = None
    terminated: Run | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: Strings | None = None
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class RequestMapping(Wire, frozen=True):
    resource_name: str = ""


class ExtendedClaimStatus(Wire, frozen=True):
    request_mappings: tuple[RequestMapping, ...] = ()


class ClaimStatus(Wire, frozen=True):
    resource_claim_name: str | None = None  # unset if the template needed no claim


class PodStatus(Wire, frozen=True):
    phase: str = ""
    start_time: datetime | None = None
    qos_class: str = ""
    resize: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: Strings | None = None
    node_allocatable_resource_claim_statuses: tuple[Raw, ...] = ()
    resource_claim_statuses: tuple[ClaimStatus, ...] = ()
    extended_resource_claim_status: ExtendedClaimStatus = ExtendedClaimStatus()


class _Constraints(NamedTuple):
    """The fields of a `Shape` that only a movable pod has."""

    placement: Placement | None = None
    local_volumes: tuple[str, ...] = ()
    custom_controller: str = ""


class ShapeBuilder:
    """Builds each distinct shape once, so that replicas share one object."""

    def __init__(self) -> None:
        self._by_input: dict[bytes, Shape] = {}
        self._by_value: dict[bytes, Shape] = {}
        self._constraints: dict[bytes, _Constraints] = {b"": _Constraints()}
        self._encode = msgspec.msgpack.Encoder().encode

    def of_pod(self, spec: PodSpec, status: PodStatus, owner: Owner | None, pool: ValueCache) -> Shape:
        kind = owner.kind if owner else ""
        # Such a pod never moves, and its affinity names its node, which would give each its own shape.
        is_movable = kind not in ("DaemonSet", "Node")
        resize = resize_of(status)
        statuses = status.init_container_statuses + status.container_statuses
        unneeded = sum(each.resource_claim_name is None for each in status.resource_claim_statuses)
        has_claims = len(spec.resource_claims) > unneeded
        placed = self._encode((kind, *_placement_fields(spec))) if is_movable else b""
        # Everything that `written_shape`, `_with_status` and `_constraints` read.
        key = self._encode(
            (
                spec.containers,
                spec.init_containers,
                spec.overhead,
                spec.resources,
                spec.runtime_class_name,
                spec.priority_class_name,
                spec.active_deadline_seconds is None,
                spec.affinity.pod_affinity,
                spec.affinity.pod_anti_affinity,
                spec.host_network,
                [(each.name, each.resources, each.allocated_resources) for each in statuses],
                status.resources,
                status.allocated_resources,
                status.qos_class,
                not status.node_allocatable_resource_claim_statuses,
                has_claims,
                status.extended_resource_claim_status,
                resize,
                placed,
            )
        )
        shape = self._by_input.get(key)
        if shape is None:
            built = _with_status(with_defaults(written_shape(spec, "spec")), status, statuses, resize)
            if placed not in self._constraints:
                self._constraints[placed] = _constraints(spec, kind, pool)
            built = replace(built, has_claims=has_claims, **self._constraints[placed]._asdict())
            if len(self._by_input) >= _MOST_SHAPES:
                self._by_input, self._by_value = {}, {}
            shape = self._by_input[key] = self.share(built)
        return shape

    def share(self, shape: Shape) -> Shape:
        return self._by_value.setdefault(msgspec.json.encode(shape, order="deterministic"), shape)


def written_shape(spec: PodSpec, field: str) -> Shape:
    """The spec as it stands, without defaults."""
    if not spec.containers:
        raise FieldError(f"{field}.containers", "is missing")
    inits = [
        _container(each, "sidecar" if each.restart_policy == "Always" else "init", f"{field}.initContainers")
        for each in spec.init_containers
    ]
    apps = [_container(each, "app", f"{field}.containers") for each in spec.containers]
    return Shape(
        containers=(*inits, *apps),
        overhead=amounts(spec.overhead, f"{field}.overhead"),
        pod_level=spec.resources.parse(f"{field}.resources") if spec.resources else None,
        runtime_class=checked(spec.runtime_class_name, f"{field}.runtimeClassName"),
        priority_class=checked(spec.priority_class_name, f"{field}.priorityClassName"),
        has_deadline=spec.active_deadline_seconds is not None,
        cross_namespace_affinity=spec.affinity.pod_affinity.crosses_namespaces()
        or spec.affinity.pod_anti_affinity.crosses_namespaces(),
        has_claims=bool(spec.resource_claims),
        host_ports=_host_ports(spec, field),
        anti_affinity=tuple(
            each.parse(f"{field}.affinity.podAntiAffinity")
            for each in spec.affinity.pod_anti_affinity.required
        ),
    )


def _placement_fields(spec: PodSpec) -> tuple[object, ...]:
    return (
        spec.node_selector,
        spec.affinity.node_affinity,
        spec.affinity.pod_affinity.required,
        spec.tolerations,
        spec.topology_spread_constraints,
        spec.scheduler_name,
        spec.scheduling_gates,
        spec.resource_claims,
        [each for each in spec.volumes if each.is_local or each.is_inline_disk],
    )


def _constraints(spec: PodSpec, owner_kind: str, pool: ValueCache) -> _Constraints:
    """A fault in these fields changes no figure of the pod, so it only keeps the pod from being moved."""
    try:
        placement = spec.placement("spec", pool)
        local = tuple(checked(each.name, "spec.volumes[].name") for each in spec.volumes if each.is_local)
    except FieldError:
        placement, local = Placement(unmodelled=("a constraint that cannot be read",)), ()
    disks = ("a cloud disk without a claim",) * any(each.is_inline_disk for each in spec.volumes)
    placement = replace(
        placement,
        node_name="",
        host_network=False,
        tolerations=tuple(each for each in placement.tolerations if each not in USUAL_TOLERATIONS),
        unmodelled=placement.unmodelled + disks,
    )
    return _Constraints(
        placement=None if placement == Placement() else placement,
        local_volumes=local,
        custom_controller="" if owner_kind in WORKLOAD_KINDS else owner_kind,
    )


def _host_ports(spec: PodSpec, field: str) -> tuple[pods.HostPort, ...]:
    """Returns the ports that the pod holds while it runs. On the host's network, that is all of its ports."""
    if not any(each.ports for each in spec.containers + spec.init_containers):
        return ()
    sidecars = [(each, True) for each in spec.init_containers if each.restart_policy == "Always"]
    return tuple(
        pods.HostPort(
            count(number, f"{field}.containers[].ports"),
            "" if port.protocol == "TCP" else checked(port.protocol, f"{field}.containers[].ports"),
            "" if port.host_ip == "0.0.0.0" else checked(port.host_ip, f"{field}.containers[].ports"),
            is_sidecar,
        )
        for container, is_sidecar in (*sidecars, *((each, False) for each in spec.containers))
        for port in container.ports
        if (number := port.host_port or (port.container_port if spec.host_network else 0)) > 0
    )


def resize_of(status: PodStatus) -> Resize:
    """From the conditions (1.33 and later) or `status.resize`. A pending resize outranks one under way."""
    resize = _OLD_RESIZE.get(status.resize, "")
    for condition in status.conditions:
        if condition.type == "PodResizePending":
            return "Infeasible" if "Infeasible" in (condition.reason, resize) else "Deferred"
        if condition.type == "PodResizeInProgress" and condition.status != "False":
            resize = resize or "InProgress"
    return resize


def _container(container: Container, role: Role, field: str) -> pods.Container:
    name = checked(container.name, f"{field}[].name")
    resources = container.resources.parse(f"{field}[{name}].resources")
    return pods.Container(name, role, resources.requests, resources.limits)


def _with_status(
    shape: Shape, status: PodStatus, statuses: Sequence[ContainerStatus], resize: Resize
) -> Shape:
    if status.qos_class not in QOS_CLASSES:
        raise FieldError("status.qosClass", "is not a QoS class")
    by_name = {each.name: each for each in statuses}
    containers = []
    for container in shape.containers:
        if reported := by_name.get(container.name):
            asked = Requirements(container.requests, container.limits)
            field = f"status.containerStatuses[{container.name}]"
            actual, allocated = _departure(asked, reported, resize, field)
            if actual is not None or allocated is not None:
                container = replace(container, actual=actual, allocated=allocated)
        containers.append(container)
    pod_actual, pod_allocated = (
        _departure(shape.pod_level, status, resize, "status") if shape.pod_level else (None, None)
    )
    served = {each.resource_name for each in status.extended_resource_claim_status.request_mappings}
    return replace(
        shape,
        containers=tuple(containers),
        pod_actual=pod_actual,
        pod_allocated=pod_allocated,
        resize=resize,
        qos=status.qos_class,
        uses_dra=bool(status.node_allocatable_resource_claim_statuses),
        dra_resources=tuple(
            checked(name, "status.extendedResourceClaimStatus", MAX_KEY)
            for name in sorted(served)
            if "/" in name
        ),
    )


def _departure(
    asked: Requirements, status: ContainerStatus | PodStatus, resize: Resize, field: str
) -> tuple[Requirements | None, Milli | None]:
    """What the status reports, or nothing while that can make no difference."""
    if status.resources is None and status.allocated_resources is None and resize != "Infeasible":
        return None, None
    actual = status.resources.parse(f"{field}.resources") if status.resources else None
    # The API server omits an empty map. Only an Infeasible resize tells that from a missing status.
    allocated: Milli | None = {} if resize == "Infeasible" else None
    if status.allocated_resources is not None:
        allocated = amounts(status.allocated_resources, f"{field}.allocatedResources")
    if resize != "Infeasible" and actual in (None, asked) and allocated in (None, asked.requests):
        return None, None
    return actual, allocated
