"""Joins pods with the devices that their ResourceClaims hold."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from capacity.accounting.consumption import UNREAD_CLAIMS, PodResources
from capacity.accounting.dra import divide_evenly
from capacity.accounting.dra_objects import ResourceClaim
from capacity.history.rollup.cluster_timeline import ClusterTimeline
from capacity.history.rollup.timeline import Interval, Timeline, overlaps

T = TypeVar("T")

# Claims are read after pods, so a snapshot can show a claim as released while it shows its pod as running.
_READ_LAG = 300
_UNREAD = PodResources.of_meters({UNREAD_CLAIMS: 1}, is_held=False)


class PodInterval(Struct, frozen=True, gc=False):
    """What a pod held of a node, or what a claim held of it for a pod or for nobody."""

    profile: PodResources
    start: int  # clipped to the period
    end: int
    namespace: str
    node: str


class ClaimHoldings(Generic[T]):
    """Takes every pod through `of_pod`, and then yields `of_claims`. `T` is how the caller knows a pod."""

    def __init__(self, timeline: ClusterTimeline) -> None:
        self._timeline = timeline
        self._claims = [span for span in timeline.resource_claims(_READ_LAG) if span[2].devices]
        self._reserved: dict[str, list[Interval[ResourceClaim]]] = defaultdict(list)
        for span in self._claims:
            for uid in span[2].pods:
                self._reserved[uid].append(span)
        self._pods: dict[str, list[Interval[tuple[str, T]]]] = defaultdict(list)

    def of_pod(self, pod: PodInterval, uid: str, known_as: T) -> Iterable[PodInterval]:
        """Returns what a pod holds apart from its claims' devices."""
        claims = self._reserved.get(uid, ())
        if claims:
            self._pods[uid].append((pod.start, pod.end, (pod.node, known_as)))
        if pod.profile.has_claims or pod.profile.dra_resources or self._timeline.devices.serves(pod.node):
            return self._with_dra(pod, claims)
        return (pod,)

    def _with_dra(self, pod: PodInterval, claims: Sequence[Interval[ResourceClaim]]) -> Iterator[PodInterval]:
        if pod.profile.has_claims:
            read = Timeline(
                overlaps((a, b + _READ_LAG, claim) for a, b, claim in claims if not claim.is_extended)
            )
            for start, end, found in read.split(pod.start, pod.end):
                if found is None:
                    yield replace(pod, profile=_UNREAD, start=start, end=end)
        if not (pod.profile.dra_resources or self._timeline.devices.serves(pod.node)):
            yield pod
            return
        # A pod that names no claim can only have the one that the scheduler made for it.
        serving = Timeline(overlaps(s for s in claims if s[2].is_extended or not pod.profile.has_claims))
        for since, until, claim in serving.split(pod.start, pod.end):
            for start, end, node in self._timeline.node_classes(pod.node, since, until):
                profile = pod.profile.served_by_dra(node.node_class.capacity, is_claimed=claim is not None)
                yield replace(pod, profile=profile, start=start, end=end)

    def of_claims(
        self, namespaces: Collection[str] | None
    ) -> Iterator[tuple[PodInterval, T | ResourceClaim]]:
        """Divides each claim evenly among its pods. It stands for itself while none of them is on a node."""
        timeline, profile = self._timeline, cache(_profile)
        claims = [(max(a, timeline.start), b, claim) for a, b, claim in self._claims if b > timeline.start]
        for since, until, (claim, card, parts) in timeline.devices.shares(claims):
            if namespaces is not None and claim.namespace not in namespaces:
                continue
            holders = Timeline(overlaps(span for uid in claim.pods for span in self._pods.get(uid, ())))
            for start, end, pods in holders.split(since, until):
                if pods is None:
                    yield PodInterval(profile(card.key, parts), start, end, claim.namespace, card.node), claim
                    continue
                for (node, known_as), share in zip(pods, divide_evenly(parts, len(pods)), strict=True):
                    held = PodInterval(
                        profile(card.key, share), start, end, claim.namespace, card.node or node
                    )
                    yield held, known_as


def _profile(key: str, parts: int) -> PodResources:
    return PodResources.of_meters({key: parts})
