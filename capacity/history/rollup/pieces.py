"""Breaks consumption down by pod, where `measure` sums it by namespace."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import astuple

from capacity.accounting.consumption import PodResources
from capacity.accounting.dra_objects import ResourceClaim
from capacity.accounting.objects import Claim
from capacity.history.rollup.cluster_timeline import ClassifiedNode, ClusterTimeline, claim_size
from capacity.history.rollup.holdings import PodIdentity, pod_holdings
from capacity.history.rollup.timeline import Interval


class AllocationKey(Struct, frozen=True, gc=False):
    namespace: str
    namespace_labels: dict[str, str]
    node: str = ""
    pod: PodIdentity | None = None
    resource_claim: ResourceClaim | None = None  # one that is allocated without a pod


class PodPiece(Struct, frozen=True, gc=False):
    """Seconds in which neither a pod's figures, nor its node's class, nor its namespace's labels changed."""

    place: AllocationKey
    classed: ClassifiedNode
    profile: PodResources
    start: int
    seconds: int


class ClaimPiece(Struct, frozen=True, gc=False):
    """A pod's share of a claim. If `place` names no pod, it covers the time in which none mounted it."""

    place: AllocationKey
    claim: Claim
    byte_seconds: int


def pieces(
    timeline: ClusterTimeline, namespaces: Collection[str] | None = None, *, with_labels: bool = False
) -> Iterator[PodPiece | ClaimPiece]:
    mounts: dict[tuple[str, str], list[Interval[AllocationKey]]] = defaultdict(list)
    for holding, holder in pod_holdings(timeline, namespaces, with_labels=with_labels):
        profile, since, until, namespace, node = astuple(holding)
        pod, unused = (holder, None) if isinstance(holder, PodIdentity) else (None, holder)
        for start, end, labelled in timeline.namespace_labels(namespace, since, until):
            place = AllocationKey(namespace, labelled.labels, node, pod, unused)
            for first, last, classed in timeline.node_classes(node, start, end):
                yield PodPiece(place, classed, profile, first, last - first)
            if pod and pod.claims and not profile.is_of_claims:
                for name in set(pod.claims):
                    mounts[namespace, name].append((start, end, place))
    for since, until, claim in timeline.claims():
        if namespaces is None or claim.namespace in namespaces:
            for start, end, labelled in timeline.namespace_labels(claim.namespace, since, until):
                unmounted = AllocationKey(claim.namespace, labelled.labels)
                yield from _divide(claim, (start, end, unmounted), mounts[claim.namespace, claim.name])


def _divide(
    claim: Claim, whole: Interval[AllocationKey], mounts: list[Interval[AllocationKey]]
) -> Iterator[ClaimPiece]:
    """Divides a claim evenly, at each instant, among the pods that mount it."""
    since, until, unmounted = whole
    mounts = [(max(a, since), min(b, until), place) for a, b, place in mounts if a < until and b > since]
    changes = dict.fromkeys((since, until), 0)
    for start, end, _ in mounts:
        changes[start] = changes.get(start, 0) + 1
        changes[end] = changes.get(end, 0) - 1
    instants = sorted(changes)
    # `owed` is the running total for a pod that mounts the claim throughout. The rest track what is left.
    owed = {since: 0}
    spare = left_over = 0
    counts = accumulate(changes[at] for at in instants)
    for start, end, count in zip(instants, instants[1:], counts, strict=False):
        byte_seconds = claim_size(claim) * (end - start)
        owed[end] = owed[start] + (byte_seconds // count if count else 0)
        left_over += byte_seconds % count if count else 0
        spare += 0 if count else byte_seconds
    for start, end, place in sorted(mounts, key=lambda mount: (mount[0], mount[2].pod and mount[2].pod.uid)):
        yield ClaimPiece(place, claim, owed[end] - owed[start] + left_over)
        left_over = 0
    if spare:
        yield ClaimPiece(unmounted, claim, spare)
