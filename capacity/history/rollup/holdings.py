"""Reads, in chunks, what pods and ResourceClaims held of nodes during a period."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from capacity.accounting.consumption import PodResources
from capacity.accounting.dra_objects import ResourceClaim
from capacity.accounting.serverless import provisioned_size
from capacity.accounting.tally import HOLDING
from capacity.history.models import LabelSet, PodSpan
from capacity.history.rollup.claim_holdings import ClaimHoldings, PodInterval
from capacity.history.rollup.cluster_timeline import ClusterTimeline
from capacity.history.stored import ShapeCache, decode_claims, decode_detail, decode_pinning

_CHUNK = 2000
_MOST_PROFILES = 5000
_FIGURES = ("shape_id", "pinning", "detail", "start", "end", "namespace", "node", "uid")
_IDENTITY = ("workload", "name", "claims", "label_set_id")


class PodIdentity(Struct, frozen=True, gc=False):
    workload: str
    name: str
    uid: str
    claims: tuple[str, ...]
    labels: dict[str, str]


def holdings(timeline: ClusterTimeline) -> Iterator[PodInterval]:
    devices = ClaimHoldings[None](timeline)
    for chunk in _chunks(timeline, _FIGURES, None):
        for holding, row in chunk:
            yield from devices.of_pod(holding, row[-1], None)
    yield from (holding for holding, _ in devices.of_claims(None))


def pod_holdings(
    timeline: ClusterTimeline, namespaces: Collection[str] | None, *, with_labels: bool
) -> Iterator[tuple[PodInterval, PodIdentity | ResourceClaim]]:
    """Yields each holding with its pod, or with its claim while that is allocated without a pod."""
    devices = ClaimHoldings[PodIdentity](timeline)
    for chunk in _chunks(timeline, _FIGURES + _IDENTITY, namespaces):
        labels = {}
        if with_labels:
            wanted = LabelSet.objects.filter(id__in={row[-1] for _, row in chunk})
            labels = dict(wanted.values_list("id", "labels"))
        for holding, row in chunk:
            uid, workload, name, claims, label_set = row[len(_FIGURES) - 1 :]
            pod = PodIdentity(
                workload, name, uid, decode_claims(claims) if claims else (), labels.get(label_set, {})
            )
            for each in devices.of_pod(holding, uid, pod):
                yield each, pod
    yield from devices.of_claims(namespaces)


def _chunks(
    timeline: ClusterTimeline, fields: tuple[str, ...], namespaces: Collection[str] | None
) -> Iterator[list[tuple[PodInterval, tuple[Any, ...]]]]:
    spans = PodSpan.objects.filter(cluster=timeline.cluster, category__in=HOLDING).during(
        timeline.start, timeline.end
    )
    if namespaces is not None:
        spans = spans.filter(namespace__in=namespaces)
    rows = spans.values_list(*fields).iterator(_CHUNK)
    profiles, since, until = Profiles(), timeline.start, timeline.end
    while chunk := list(islice(rows, _CHUNK)):
        result = []
        for row, profile in zip(chunk, profiles.of([row[:3] for row in chunk]), strict=True):
            start = row[3] if row[3] > since else since
            end = until if row[4] is None or row[4] > until else row[4]
            if start < end:
                result.append((PodInterval(profile, start, end, row[5], row[6]), row))
        yield result


class Profiles:
    """Makes one `PodResources` for all the spans that hold the same."""

    def __init__(self) -> None:
        self.shapes = ShapeCache()
        self._known: dict[tuple[object, ...], PodResources] = {}

    def of(self, spans: Sequence[tuple[int, str, str]]) -> list[PodResources]:
        """Takes the `shape_id`, `pinning` and `detail` of each span."""
        if len(self._known) > _MOST_PROFILES:
            self.shapes, self._known = ShapeCache(), {}
        distinct = set(spans)
        self.shapes.load(shape_id for shape_id, _, _ in distinct)
        found = {span: self._profile(*span) for span in distinct}
        return [found[span] for span in spans]

    def _profile(self, shape_id: int, pinning: str, detail: str) -> PodResources:
        size = provisioned_size(decode_detail(detail).annotations) if detail else {}
        key = shape_id, pinning, *size.items()
        if key not in self._known:
            self._known[key] = PodResources(*self.shapes[shape_id], decode_pinning(pinning), size)
        return self._known[key]
