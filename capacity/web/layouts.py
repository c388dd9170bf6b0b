"""How a report's table is laid out on its page. A report with no entry here shows its `shown` columns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from django.utils.html import format_html
from django.utils.safestring import SafeString

from capacity.reports.core import Row
from capacity.web.cells import NONE, quiet
from capacity.web.templatetags import figures
from capacity.web.templatetags.components import badge, meter


@dataclass(frozen=True)
class Composite:
    """A column of the page that draws on several of the report's."""

    label: str
    render: Callable[[Row], SafeString]
    ordering: str = ""
    help: str = ""
    is_number: bool = False


@dataclass(frozen=True)
class Tab:
    label: str
    report: str
    params: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    columns: tuple[str | Composite, ...] = ()
    ordering: str = ""
    tabs: tuple[Tab, ...] = ()


def _quota_fill(row: Row) -> SafeString:
    if row["quota_fill"] is None:
        return NONE
    bar = meter(row["quota_fill"], 1)
    return format_html(
        '<span class="labelled">{0}<span class="unit" title="{1}">{1}</span></span>',
        bar,
        row["quota_resource"],
    )


def _exclusive(row: Row) -> SafeString:
    figure = quiet(figures.number(row["exclusive_cpus"]), row["exclusive_cpus"])
    inferred = row.get("inferred_cpus") or (row.get("cpu_source") == "inferred" and row["exclusive_cpus"])
    if not inferred:
        return figure
    note = f"{inferred} of them are eligible for pinning, but no kubelet has confirmed it"
    return format_html("{} {}", badge("inferred", "neutral", note), figure)


def _replicas(row: Row) -> SafeString:
    counts = figures.number(row["pods"])
    if row["wanted"] not in (None, row["pods"]):
        counts = format_html('{} <span class="unit">of {}</span>', counts, row["wanted"])
    if row["refusal"]:
        return format_html("{} {}", badge("refused", "danger", row["refusal"]), counts)
    if row["pending_pods"]:
        return format_html("{} {}", badge(f"{row['pending_pods']} unscheduled", "warning"), counts)
    return counts


def _reported(row: Row) -> SafeString:
    figure = figures.amount(row["reported_used"], row["resource"])
    if not row["difference"]:
        return format_html('<span class="muted">{}</span>', figure)
    return format_html("{} {}", badge("differs", "warning", "Admission goes by this figure"), figure)


def _quota_name(row: Row) -> SafeString:
    notes = [
        *row["scopes"],
        *([] if row["namespace"] else [f"shared by {len(row['namespaces'])} namespaces"]),
    ]
    return format_html("{}<small>{}</small>", row["quota"], ", ".join(notes))


def _node_load(resource: str, label: str) -> Composite:
    def render(row: Row) -> SafeString:
        if row["requests"] is None:
            return figures.UNKNOWN
        taken = row["requests"].get(resource, 0) + (row["other_requests"] or {}).get(resource, 0)
        return meter(taken, row["allocatable"].get(resource), resource)

    return Composite(label, render, f"-requests.{resource}", "Requests over allocatable.")


def _readiness(row: Row) -> SafeString:
    if row["ready"] is None:
        return figures.UNKNOWN
    return SafeString("Ready") if row["ready"] else badge("Not ready", "danger")


EXCLUSIVE = Composite("Exclusive CPUs", _exclusive, "-exclusive_cpus", "Pinned to running containers.", True)
REPLICAS = Composite("Pods", _replicas, "-pods", "Pods that have not finished, of those wanted.", True)

_QUOTA_TABS = (Tab("Use", "quotas"), Tab("Forecasts", "forecasts"), Tab("Against capacity", "capacity"))
_OVERHEAD_TABS = (
    Tab("By namespace", "overhead"),
    Tab("By workload", "overhead", {"group_by": "workload"}),
    Tab("By RuntimeClass", "overhead", {"group_by": "runtime-class"}),
    Tab("DaemonSets", "daemonsets"),
)

LAYOUTS = {
    "namespaces": Layout(
        (
            "name",
            "cluster",
            Composite("Fullest quota key", _quota_fill, "-quota_fill"),
            "pods",
            "requests",
            "limits",
            EXCLUSIVE,
        ),
        "-quota_fill,-requests.cpu",
    ),
    "quotas": Layout(
        (
            "namespace",
            "cluster",
            Composite("Quota", _quota_name, "quota"),
            "resource",
            "fill",
            "used",
            "hard",
            "headroom",
            Composite("Reported", _reported, "-reported_used", "The cluster's status.used.", True),
        ),
        "-fill",
        _QUOTA_TABS,
    ),
    "forecasts": Layout(
        ("namespace", "cluster", "quota", "resource", "fill", "outlook", "growth_per_day", "runs_out"),
        "runs_out,-fill",
        _QUOTA_TABS,
    ),
    "capacity": Layout(tabs=_QUOTA_TABS),
    "workloads": Layout(
        ("workload", "namespace", "cluster", REPLICAS, "requests", "monthly_cost"), "-monthly_cost"
    ),
    "pods": Layout(("name", "namespace", "cluster", "node", "phase", "qos", "requests", "limits", EXCLUSIVE)),
    "nodes": Layout(
        (
            "name",
            "cluster",
            "pool",
            Composite("State", _readiness, "ready"),
            "pods",
            _node_load("cpu", "CPU requested"),
            _node_load("memory", "Memory requested"),
            "idle",
        )
    ),
    "overhead": Layout(ordering="-monthly_cost", tabs=_OVERHEAD_TABS),
    "usage": Layout(
        ordering="-monthly_cost",
        tabs=(Tab("By namespace", "usage"), Tab("By workload", "usage", {"group_by": "workload"})),
    ),
    "daemonsets": Layout(ordering="-monthly_cost", tabs=_OVERHEAD_TABS),
}
