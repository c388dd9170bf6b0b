"""Chargeback lines, gathered into OpenCost's rows."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

from capacity.accounting.periods import Period
from capacity.accounting.resources import CPU, MEMORY, is_gpu
from capacity.billing.api.opencost.descriptions import Description, covering
from capacity.billing.api.opencost.properties import as_json, shared
from capacity.billing.api.opencost.usage import USED, efficiency
from capacity.history.times import format_time
from capacity.pricing.lines import Charge, Line

_format_time = lru_cache(1000)(format_time)  # every row has four times, and most are its set's
_GIB = 2**30
_BY_RESOURCE = {"cpu": "cpuCost", "cpu-exclusive": "cpuCost", "memory": "ramCost", "storage": "pvCost"}
_BY_COMPONENT = {"network": "networkCost", "load_balancer": "loadBalancerCost", "cloud": "externalCost"}
_COSTS = (
    "cpuCost",
    "ramCost",
    "gpuCost",
    "pvCost",
    "networkCost",
    "loadBalancerCost",
    "sharedCost",
    "externalCost",
)
_LIMITS = {"cpuCoreLimitAverage": CPU, "ramByteLimitAverage": MEMORY}
_GPU_ALLOCATION = ("gpuRequestAverage", "gpuUsageAverage")
_IDLE_COSTS = ("cpuCostIdle", "ramCostIdle", "gpuCostIdle")
# OpenCost's own value for what it has not measured.
_NOT_MEASURED = (
    *("networkTransferBytes", "networkReceiveBytes"),
    *("networkCrossZoneCost", "networkCrossRegionCost", "networkInternetCost"),
    *(f"{name}CostAdjustment" for name in ("cpu", "ram", "gpu", "pv", "network", "loadBalancer")),
)
_SUMMARY = (
    *("name", "start", "end", "cpuCoreRequestAverage", "gpuRequestAverage", "ramByteRequestAverage"),
    *("cpuCoreUsageAverage", "ramByteUsageAverage", "gpuUsageAverage"),
    *_COSTS,
    *_IDLE_COSTS,
)


@dataclass
class Allocation:
    name: str
    properties: dict[str, str]  # those that all its lines share
    active: Period
    sums: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def add(self, line: Line, described: Description, *, is_idle: bool) -> None:
        self.properties = shared(self.properties, described.properties)
        self.active = covering(self.active, described.active)
        for name, resource in _LIMITS.items():
            self.sums[name] += Decimal(described.limit_seconds[resource]) / 1000
        for charge in line.charges:
            self.sums[cost := _cost_name(charge)] += charge.amount
            if charge.component in ("idle", "reserved") and not is_idle:
                self.sums[f"{cost}Idle"] += charge.amount
        if not is_idle:
            self.sums["cpuCoreHours"] += line.cpu_core_hours
            self.sums["ramByteHours"] += line.memory_gib_hours * _GIB
            self.sums["gpuHours"] += line.gpu_hours
            self.sums["pvByteHours"] += line.storage_gib_hours * _GIB
            self._add_use(line, described)

    def full(self, window: Period) -> dict[str, Any]:
        sums, seconds = self.sums, max(self.active.seconds, 1)
        figures = {name: sums[name] for name in (*_COSTS, *_IDLE_COSTS)}
        figures["totalCost"] = sum((sums[name] for name in _COSTS), Decimal(0))
        figures["minutes"] = Decimal(self.active.seconds) / 60
        for hours, *averages in (
            ("cpuCoreHours", "cpuCores", "cpuCoreRequestAverage"),
            ("ramByteHours", "ramBytes", "ramByteRequestAverage"),
            ("gpuHours", "gpuCount", "gpuRequestAverage"),
            ("pvByteHours", "pvBytes"),
        ):
            figures[hours] = sums[hours]
            figures |= dict.fromkeys(averages, sums[hours] * 3600 / seconds)
        figures |= {name: sums[name] / seconds for name in _LIMITS}
        figures |= self._usage(seconds)
        row: dict[str, Any] = {
            name: round(float(value), 5) if value else 0.0 for name, value in figures.items()
        }
        # kubectl-cost takes storage from here and not from `pvCost`.
        volumes = {"byteHours": row["pvByteHours"], "cost": row["pvCost"], "providerID": "", "adjustment": 0}
        return {
            "name": self.name,
            "properties": as_json(self.properties),
            "window": window_json(window),
            **window_json(self.active),
            **row,
            **dict.fromkeys(_NOT_MEASURED, 0),
            "pvs": {f"cluster={self.properties.get('cluster', 'all')}:name=all": volumes}
            if sums["pvCost"]
            else None,
            "lbAllocations": None,
            "gpuAllocation": {name: row[name] for name in _GPU_ALLOCATION} if sums["gpuHours"] else None,
        }

    def summary(self) -> dict[str, Any]:
        row = self.full(self.active)
        return {name: row[name] for name in _SUMMARY} | {"efficiency": row["totalEfficiency"]}

    def _add_use(self, line: Line, described: Description) -> None:
        used = {name: Decimal(described.used_seconds.get(name, 0)) for name in USED}
        self.sums["cpuCoreUsageHours"] += used["cores"] / 3600
        self.sums["ramByteUsageHours"] += used["bytes"] / 3600
        self.sums["unmeasuredSeconds"] += used["unmeasured"]
        if used["gpus_held"]:  # the line counts physical cards, and a request may count slices of one
            self.sums["gpuUsageHours"] += line.gpu_hours * used["gpus"] / used["gpus_held"]

    def _usage(self, seconds: int) -> dict[str, Decimal]:
        sums, figures = self.sums, {}
        for name, unit in (("cpu", "cpuCore"), ("ram", "ramByte"), ("gpu", "gpu")):
            used = sums[f"{unit}UsageHours"]
            figures[f"{unit}UsageAverage"] = used * 3600 / seconds
            figures[f"{name}Efficiency"] = efficiency(used, sums[f"{unit}Hours"], sums[f"{name}Cost"])
        weighted = sum(figures[f"{name}Efficiency"] * sums[f"{name}Cost"] for name in ("cpu", "ram"))
        cost = sums["cpuCost"] + sums["ramCost"]
        return figures | {"totalEfficiency": weighted / cost if cost > 0 else Decimal(0)}


def window_json(window: Period) -> dict[str, str]:
    return {"start": _format_time(window.start), "end": _format_time(window.end)}


def _cost_name(charge: Charge) -> str:
    if charge.component in _BY_COMPONENT:
        return _BY_COMPONENT[charge.component]
    if charge.component in ("shared", "adjustment", "correction") or not charge.resource:
        return "sharedCost"
    if is_gpu(charge.resource) or charge.unit == "GPU-hours":
        return "gpuCost"
    return _BY_RESOURCE.get(charge.resource, "externalCost")
