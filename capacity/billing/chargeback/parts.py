"""Divides the costs of accounts as finely as a query needs, such as by pod or by day."""

from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

from capacity.accounting.consumption import Meters
from capacity.accounting.objects import ANNOTATION_PREFIX
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts, DayCosts
from capacity.billing.chargeback.piece_prices import PiecePrices
from capacity.billing.chargeback.query import LABEL_PREFIX
from capacity.history.rollup.cluster_timeline import ClusterTimeline
from capacity.history.rollup.pieces import AllocationKey, ClaimPiece, PodPiece, pieces
from capacity.pricing.costs import Account, Costs
from capacity.pricing.lines import (
    ASSIGNED,
    CLUSTER_LINES,
    CORRECTION,
    UNALLOCATED,
    UNMOUNTED,
    UNUSED_DEVICES,
    WHOLE_POD,
)

# The database filters by up to this many namespaces. With more, rows are filtered as they are read.
_MOST_NAMED = 200


class Part(Struct, frozen=True, gc=False):
    account: Account
    values: tuple[str, ...]  # of the keys that divide an account
    at: int  # a time within its day
    costs: Costs


def parts_of(
    monthly: ClusterMonthCosts, accounts: Collection[Account], keys: tuple[str, ...]
) -> Iterator[Part]:
    nothing = ("",) * len(keys)
    for account, costs in monthly.opening.items():
        if account in accounts:
            values = nothing if account.namespace in CLUSTER_LINES else _values(keys, CORRECTION, {})
            yield Part(account, values, monthly.period.start, costs)
    for day in monthly.days:
        for account, costs in day.costs.items():
            if account in accounts and (not keys or account.namespace in CLUSTER_LINES):
                yield Part(account, nothing, day.part.start, costs)
            elif account in accounts and account.namespace == ASSIGNED:
                yield Part(account, _values(keys, ASSIGNED, {}), day.part.start, costs)
        if keys:
            yield from _pod_parts(monthly, day, accounts, keys)


def _pod_parts(
    monthly: ClusterMonthCosts, day: DayCosts, accounts: Collection[Account], keys: tuple[str, ...]
) -> Iterator[Part]:
    ledger = day.ledger
    assert ledger, "a stored day cannot be divided among pods"
    wanted = {each.namespace for each in ledger.costs if each in accounts}.difference(CLUSTER_LINES)
    if not wanted:
        return
    for name, account, labels, costs in ledger.without_pod:
        if account in accounts:
            finished = ledger.finish(account, dict(costs))
            yield Part(account, _values(keys, name, labels), day.part.start, finished)
    for period, billed in monthly.billed.pod_prices(day.day, day.observed, ledger.price_list.node_label_keys):
        timeline = ClusterTimeline(monthly.cluster, *period, by_node=True)
        prices = PiecePrices(ledger.price_list, billed, monthly.billed.ratio(day.day))
        yield from _piece_parts(timeline, day, prices, accounts, wanted, keys)


def _piece_parts(
    timeline: ClusterTimeline,
    day: DayCosts,
    prices: PiecePrices,
    accounts: Collection[Account],
    wanted: Collection[str],
    keys: tuple[str, ...],
) -> Iterator[Part]:
    ledger = day.ledger
    assert ledger
    with_labels = any(key.startswith(LABEL_PREFIX) for key in keys)
    known: dict[tuple[str, int], Account] = {}
    for piece in pieces(timeline, wanted if len(wanted) <= _MOST_NAMED else None, with_labels=with_labels):
        namespace, labels = piece.place.namespace, piece.place.namespace_labels
        # The timeline keeps each set of labels alive, and has one object for it.
        version = namespace, id(labels) if labels else 0
        if version not in known:
            known[version] = Account(namespace, ledger.owners.payer(namespace, labels))
        if (account := known[version]) not in accounts:
            continue
        if isinstance(piece, ClaimPiece):
            costs = prices.of_claim(piece)
            yield Part(account, _claim_values(keys, piece), day.part.start, ledger.finish(account, costs))
            continue
        for container, meters in _meters(piece, keys).items():
            costs = ledger.finish(account, prices.of_pod(piece, meters), piece.classed.id)
            yield Part(account, _pod_values(keys, piece.place, container), day.part.start, costs)


def _meters(piece: PodPiece, keys: tuple[str, ...]) -> Mapping[str, Meters]:
    profile, node = piece.profile, piece.classed.node_class
    return ("container" in keys and profile.containers_on(node)) or {"": profile.meters_on(node)}


def _claim_values(keys: tuple[str, ...], piece: ClaimPiece) -> tuple[str, ...]:
    if piece.place.pod:
        return _pod_values(keys, piece.place, "")
    return _values(keys, UNMOUNTED, piece.place.namespace_labels | piece.claim.labels)


def _pod_values(keys: tuple[str, ...], place: AllocationKey, container: str) -> tuple[str, ...]:
    if claim := place.resource_claim:
        values = _values(keys, UNUSED_DEVICES, place.namespace_labels | claim.labels)
        return tuple(
            place.node or value if key == "node" else value for key, value in zip(keys, values, strict=True)
        )
    assert place.pod
    named = {
        "workload": place.pod.workload,
        "pod": place.pod.name,
        "uid": place.pod.uid,
        "container": container or WHOLE_POD,
        "node": place.node,
    }
    return tuple([named.get(key) or _label(key, place.pod.labels, place.namespace_labels) for key in keys])


def _values(keys: tuple[str, ...], name: str, labels: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the key values of a cost without a pod. `name` stands in for workload, pod and container."""
    return tuple(name if key in ("workload", "pod", "container") else _label(key, labels) for key in keys)


def _label(key: str, *sources: Mapping[str, str]) -> str:
    if key.startswith((LABEL_PREFIX, ANNOTATION_PREFIX)):  # a namespace's labels hold `annotation:KEY` whole
        for labels in sources:
            if value := labels.get(key.removeprefix(LABEL_PREFIX)):
                return value
    return UNALLOCATED
