"""Where each resource of a cluster goes, and how much of it quotas have promised."""

from collections.abc import Iterator

from accounts.viewer import Viewer
from capacity.accounting.objects import Node
from capacity.accounting.resources import CPU, PODS, Number, from_milli, in_order
from capacity.accounting.serverless import is_serverless
from capacity.accounting.snapshot import POD
from capacity.accounting.tally import Tally, node_tally, serverless_capacity
from capacity.history.read import ClusterView
from capacity.inventory.columns import QUOTA_TABS
from capacity.inventory.digests import digests_of
from capacity.inventory.quota_digest import Digest
from capacity.reporting.core import Column, Query, Report, Result, Row
from capacity.reporting.instant import CLUSTER_COLUMN, cluster_views
from capacity.reporting.layout import Layout
from capacity.reporting.options import INSTANT_OPTIONS, NODE

OF_PODS = ("daemonsets", "overhead", "init_surplus", "sidecars", "applications", "pending")


def capacity_list(viewer: Viewer, query: Query) -> Result:
    instant = cluster_views(viewer, query, needs=["Pod"])
    if query["node"]:
        return instant.result([row for view in instant.views for row in _node_rows(view, query["node"])])
    return instant.result([row for pair in digests_of(instant.views).items() for row in _rows(*pair)])


def _node_rows(view: ClusterView, name: str) -> Iterator[Row]:
    node = node_named(view, name)
    for row in node_split(view, node) if node else ():
        yield {"cluster": view.cluster.name, **row, "promised": None, "without_quota": None}


def _rows(view: ClusterView, digest: Digest) -> Iterator[Row]:
    whole = view.tally()
    for resource in in_order({*whole.requests, *whole.capacity} - {PODS}):
        parts = split(whole, resource)
        if not whole.nodes:  # none are in scope, or none were read
            parts |= dict.fromkeys(["capacity", "allocatable", "reserved", "idle", "overcommitted"])
        elif not view.knows(POD):
            parts |= dict.fromkeys(["idle", "overcommitted"])
        promised = digest.promised.get(resource, 0)
        parts["without_quota"] = digest.without_quota.get(resource, 0)
        if not knows_pods(view, whole):
            parts |= dict.fromkeys([*OF_PODS, "without_quota"])
        yield {
            "cluster": view.cluster.name,
            "resource": resource,
            **{name: _base(amount, resource) for name, amount in parts.items()},
            "promised": from_milli(promised) if view.knows("ResourceQuota") or digest.promised else None,
            "others": None,
        }


def node_named(view: ClusterView, name: str) -> Node | None:
    """Returns the node, or None if it does not exist or runs none of a scoped viewer's pods."""
    if view.namespaces is not None and not view.node_tallies([name]):
        return None
    return next(iter(view.objects("Node", Node, name=name)), None)


def node_split(view: ClusterView, node: Node) -> list[Row]:
    """Returns one node's rows as in the `capacity` report, with out-of-scope namespaces as `others`."""
    shown, whole = (each.node_tallies([node.name]).get(node.name, Tally()) for each in (view, view.widened()))
    size = serverless_capacity(whole) if is_serverless(node) else node_tally(node)
    for tally in (shown, whole):
        tally.add(size)
    rows = []
    for resource in in_order({*size.capacity, *shown.requests} - {PODS}):
        others = whole.requests.get(resource, 0) - shown.requests.get(resource, 0)
        idle = split(whole, resource)["idle"] if view.knows("Pod") else None
        parts = split(shown, resource) | {"others": others, "idle": idle}
        if not knows_pods(view, shown):
            parts |= dict.fromkeys(OF_PODS)
        figures = {name: from_milli(n) if n and resource == CPU else n for name, n in parts.items()}
        rows.append({"resource": resource, **figures})
    return rows


def knows_pods(view: ClusterView, tally: Tally) -> bool:
    """Returns whether any of the view's pods have been read. If not, zero pods means unknown."""
    return bool(tally.pods) or any(view.knows(POD, name) for name in ("", *(view.namespaces or ())))


def split(tally: Tally, resource: str) -> dict[str, int | None]:
    """Splits a resource by use. `reserved` to `idle` add up to `capacity` plus `overcommitted`."""
    capacity, allocatable, requests, pending, overhead, init_surplus, sidecars = (
        amounts.get(resource, 0)
        for amounts in (
            tally.capacity,
            tally.allocatable,
            tally.requests,
            tally.pending,
            tally.tenant_overhead,
            tally.tenant_init_surplus,
            tally.tenant_sidecars,
        )
    )
    daemons = tally.daemonset_requests.get(resource, 0) + tally.static_requests.get(resource, 0)
    bound = requests - pending
    return {
        "capacity": capacity,
        "allocatable": allocatable,
        "reserved": capacity - allocatable,
        "daemonsets": daemons,
        "overhead": overhead,
        "init_surplus": init_surplus,
        "sidecars": sidecars,
        "applications": bound - daemons - overhead - init_surplus - sidecars,
        "idle": max(allocatable - bound, 0),
        "overcommitted": max(bound - allocatable, 0),
        "pending": pending,
    }


def _base(amount: int | None, resource: str) -> Number | None:
    return from_milli(amount) if amount is not None and resource == CPU else amount


def _quantity(name: str, label: str, help: str, *, shown: bool = True) -> Column:
    return Column(name, label, "quantity", help, nullable=True, shown=shown)


CAPACITY = Report(
    name="capacity",
    title="Capacity",
    description="Where each resource goes. The parts from system reserved to idle add up to the capacity.",
    columns=(
        CLUSTER_COLUMN,
        Column("resource", "Resource"),
        _quantity("capacity", "Capacity", "Of all nodes; null unless all are in scope."),
        _quantity("allocatable", "Allocatable", "Capacity less system reserved.", shown=False),
        _quantity("reserved", "System reserved", "Kept for the system."),
        _quantity("daemonsets", "DaemonSets", "All that DaemonSets and static pods request."),
        _quantity("overhead", "Sandbox overhead", "The RuntimeClass overhead of other pods."),
        _quantity("init_surplus", "Init surplus", "Held for their init containers."),
        _quantity("sidecars", "Sidecars", "Requested by their sidecars."),
        _quantity("applications", "Applications", "The rest of what they request."),
        _quantity("idle", "Idle", "Allocatable that nobody requested."),
        _quantity("overcommitted", "Overcommitted", "Requests above allocatable.", shown=False),
        _quantity("pending", "Unscheduled", "Requested by pods on no node.", shown=False),
        _quantity("promised", "Promised", "The sum of the namespaces' ceilings."),
        _quantity("without_quota", "Without quota", "Requested where no ceiling applies.", shown=False),
        _quantity("others", "Other namespaces", "On one node: requests that are not shown.", shown=False),
    ),
    options=(*INSTANT_OPTIONS, NODE),
    run=capacity_list,
    layout=Layout(
        columns=("resource", "cluster", "capacity", "reserved", *OF_PODS[:-1], "idle", "promised"),
        answer="promised",
        tabs=QUOTA_TABS,
    ),
)
