"""Divides the costs of accounts as finely as a query needs, such as by pod or by day."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from capacity.accounting.consumption import Meters
from capacity.accounting.objects import ANNOTATION_PREFIX
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts
from capacity.billing.chargeback.external_sort import Key
from capacity.billing.chargeback.piece_prices import PiecePrices
from capacity.billing.chargeback.query import LABEL_PREFIX, POD_KEYS, CostQuery
from capacity.history.rollup.cluster_timeline import ClusterTimeline
from capacity.history.rollup.pieces import AllocationKey, ClaimPiece, PodPiece, pieces
from capacity.pricing.costs import Account, Costs
from capacity.pricing.figures import LineAmounts, figures_of
from capacity.pricing.ledger import Ledger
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


# The figures of so many kinds of pod are remembered at a time.
_MOST_KINDS = 4000

# The account's number, the values of the pod keys and, if the query is by day, a time within the day.
Part = tuple[Key, LineAmounts]


def parts_of(monthly: ClusterMonthCosts, accounts: Mapping[Account, int], query: CostQuery) -> Iterator[Part]:
    """Takes the accounts that are wanted, each with a number."""
    keys, nothing = query.pod_keys, ("",) * len(query.pod_keys)

    def part(account: Account, values: tuple[str, ...], at: int, costs: Costs) -> Part:
        return (accounts[account], *values, *_when(query, at)), figures_of(costs, detail=query.detail)

    for account, costs in monthly.opening.items():
        if account in accounts:
            values = nothing if account.namespace in CLUSTER_LINES else _values(keys, CORRECTION, {})
            yield part(account, values, monthly.period.start, costs)
    for day in monthly.days:
        for account, costs in day.costs.items():
            if account in accounts and (not keys or account.namespace in CLUSTER_LINES):
                yield part(account, nothing, day.part.start, costs)
            elif account in accounts and account.namespace == ASSIGNED:
                yield part(account, _values(keys, ASSIGNED, {}), day.part.start, costs)
        wanted = {each.namespace for each in day.costs if each in accounts}.difference(CLUSTER_LINES)
        if not (keys and wanted):
            continue
        ledger = day.ledger
        assert ledger, "a stored day cannot be divided among pods"
        for name, account, labels, costs in ledger.without_pod:
            if account in accounts:
                yield part(
                    account, _values(keys, name, labels), day.part.start, ledger.finish(account, dict(costs))
                )
        for period, billed in monthly.billed.pod_prices(
            day.day, day.observed, ledger.price_list.node_label_keys
        ):
            timeline = ClusterTimeline(monthly.cluster, *period, by_node=True)
            with_labels = any(key.startswith(LABEL_PREFIX) for key in keys)
            found = pieces(timeline, wanted if len(wanted) <= _MOST_NAMED else None, with_labels=with_labels)
            prices = PiecePrices(ledger.price_list, billed, monthly.billed.ratio(day.day))
            yield from _piece_parts(found, ledger, prices, accounts, query, _when(query, day.part.start))


def _when(query: CostQuery, at: int) -> tuple[int, ...]:
    return (at,) if query.step == "day" else ()


def _piece_parts(
    found: Iterable[PodPiece | ClaimPiece],
    ledger: Ledger,
    prices: PiecePrices,
    accounts: Mapping[Account, int],
    query: CostQuery,
    when: tuple[int, ...],
) -> Iterator[Part]:
    keys, values_of = query.pod_keys, _pod_values(query.pod_keys)
    known: dict[tuple[str, int], tuple[Account, int | None]] = {}
    each_second: dict[tuple[object, ...], list[tuple[str, LineAmounts]]] = {}

    def figures(account: Account, piece: PodPiece) -> list[tuple[str, LineAmounts]]:
        return [
            (
                name,
                figures_of(
                    ledger.finish(account, prices.of_pod(piece, meters), piece.classed.id),
                    detail=query.detail,
                ),
            )
            for name, meters in _meters(piece, keys).items()
        ]

    for piece in found:
        place = piece.place
        namespace, labels = place.namespace, place.namespace_labels
        # The timeline keeps each set of labels alive, and has one object for it.
        version = namespace, id(labels) if labels else 0
        if version not in known:
            account = Account(namespace, ledger.owners.payer(namespace, labels))
            known[version] = account, accounts.get(account)
        account, number = known[version]
        if number is None:
            continue
        if isinstance(piece, ClaimPiece):
            costs = ledger.finish(account, prices.of_claim(piece))
            values = (
                values_of(place, "") if place.pod else _values(keys, UNMOUNTED, labels | piece.claim.labels)
            )
            yield (number, *values, *when), figures_of(costs, detail=query.detail)
        elif (rates := prices.rates_id(piece.classed)) is None:
            for container, own in figures(account, piece):
                yield (number, *values_of(place, container), *when), own
        else:
            # At rates every step is linear in time, so like pods share the figures of one second.
            kind = number, piece.classed.id if ledger.shares_by_node else rates, piece.profile
            if kind not in each_second:
                if len(each_second) >= _MOST_KINDS:
                    each_second.clear()
                each_second[kind] = figures(account, replace(piece, seconds=1))
            for container, own in each_second[kind]:
                yield (number, *values_of(place, container), *when), own.times(piece.seconds)


def _meters(piece: PodPiece, keys: tuple[str, ...]) -> Mapping[str, Meters]:
    profile, node = piece.profile, piece.classed.node_class
    return ("container" in keys and profile.containers_on(node)) or {"": profile.meters_on(node)}


def _pod_values(keys: tuple[str, ...]) -> Callable[[AllocationKey, str], Iterable[str]]:
    """Returns a function that takes a place and a container, and gives the values of the keys."""
    places = [POD_KEYS.index(key) for key in keys if key in POD_KEYS]
    label_keys = keys[len(places) :]

    def values(place: AllocationKey, container: str) -> Iterable[str]:
        if claim := place.resource_claim:
            unused = _values(keys, UNUSED_DEVICES, place.namespace_labels | claim.labels)
            return [
                place.node or value if key == "node" else value
                for key, value in zip(keys, unused, strict=True)
            ]
        pod = place.pod
        assert pod
        named = pod.workload, pod.name, pod.uid, container or WHOLE_POD, place.node  # as in `POD_KEYS`
        found = [named[each] or UNALLOCATED for each in places]
        for key in label_keys:
            found.append(_label(key, pod.labels, place.namespace_labels))
        return found

    return values


def _values(keys: tuple[str, ...], name: str, labels: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the key values of a cost without a pod. `name` stands in for workload, pod and container."""
    return tuple(name if key in ("workload", "pod", "container") else _label(key, labels) for key in keys)


def _label(key: str, *sources: Mapping[str, str]) -> str:
    if key.startswith((LABEL_PREFIX, ANNOTATION_PREFIX)):  # a namespace's labels hold `annotation:KEY` whole
        for labels in sources:
            if value := labels.get(key.removeprefix(LABEL_PREFIX)):
                return value
    return UNALLOCATED
