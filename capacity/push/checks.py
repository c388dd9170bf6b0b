"""Refuses values in a message that reading a cluster cannot give. Each check raises `ValueError`."""

import re
from collections.abc import Iterable, Mapping

from capacity.accounting.objects import Claim, Node, Quota
from capacity.accounting.pods import Pod, Shape
from capacity.accounting.quantity import INT64_MAX
from capacity.accounting.snapshot import Item, Listing
from capacity.kube.decode.values import LATEST_TIME, FieldError, checked
from capacity.kube.metrics import PodUse

_MAX_IDENTIFIER = 600  # of a stored UID or name
_NUL = re.compile(rb"(?<!\\)(\\\\)*\\u0000")


def storable(line: bytes) -> bytes:
    if b"\\u0000" in line and _NUL.search(line):
        raise ValueError("it holds a NUL character")
    return line


def check_listings(listings: Iterable[Listing]) -> None:
    for listing in listings:
        uids = {item.uid for item in listing.items} | {gone.item.uid for gone in listing.gone}
        if len(uids) < len(listing.items) + len(listing.gone):
            raise ValueError(f"it has the same {listing.kind} twice")


def checked_item(item: Item) -> Item:
    checked(item.uid, "uid", _MAX_IDENTIFIER)
    checked(item.name, "name", _MAX_IDENTIFIER)
    checked(item.namespace, "namespace")
    times = [item.created]
    if isinstance(item, Pod):
        checked(item.node, "node")
        checked(item.phase, "phase", 32)
        if not item.namespace:
            raise ValueError("a pod has no namespace")
        times += [item.scheduled, item.finished, item.deletion]
    elif isinstance(item, Node):
        _check_amounts(item.capacity, item.allocatable)
    elif isinstance(item, Quota):
        _check_amounts(item.hard)
    elif isinstance(item, Claim):
        _check_amounts({"requested": item.requested, "allocated": item.allocated, "capacity": item.capacity})
    if not all(0 <= time <= LATEST_TIME for time in times if time):
        raise ValueError("a time is out of range")
    return item


def checked_shape(shape: Shape) -> Shape:
    _check_amounts(shape.overhead, shape.pod_allocated or {})
    for each in shape.containers:
        _check_amounts(each.requests, each.limits, each.allocated or {})
    for pair in filter(
        None, [shape.pod_level, shape.pod_actual, *(each.actual for each in shape.containers)]
    ):
        _check_amounts(pair.requests, pair.limits)
    return shape


def checked_use(use: PodUse) -> PodUse:
    if use.nanocores.keys() != use.millibytes.keys():
        raise ValueError("a use sample lacks a container's CPU or memory")
    _check_amounts(use.nanocores, use.millibytes, most=INT64_MAX)
    return use


def _check_amounts(*maps: Mapping[str, int], most: int = INT64_MAX * 1000) -> None:
    for amounts in maps:
        for name, amount in amounts.items():
            if not 0 <= amount <= most:
                raise FieldError(name, "is negative" if amount < 0 else "is too large")
