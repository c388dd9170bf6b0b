"""Lists the nodes, volumes and load balancers that a cluster had, also where its spans have expired."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db.models import F, Max
from msgspec.structs import replace

from capacity.accounting.assets import Asset, AssetId
from capacity.accounting.objects import Claim, PersistentVolume, Service
from capacity.accounting.periods import Period, holes
from capacity.accounting.serverless import is_serverless
from capacity.history.models import Cluster
from capacity.history.rollup.cluster_timeline import ClusterTimeline, claim_size
from capacity.history.rollup.models import DaySummary, unpack_assets
from capacity.history.rollup.timeline import Interval, Timeline

_LONGEST_DAY = 2 * 24 * 3600


def assets_between(cluster: Cluster, start: int, end: int) -> list[Asset]:
    """Reads finished days from their summaries, and the rest of the cluster's history from its spans."""
    period = Period(start, end).within(cluster.first_snapshot or 0, cluster.last_snapshot or 0)
    if not period.seconds:
        return []
    finished = DaySummary.objects.filter(
        cluster=cluster, start__gt=period.start - _LONGEST_DAY, start__lt=period.end, end__gt=period.start
    ).exclude(assets=None)
    assets, covered = [], []
    for since, until, packed in finished.values_list("start", "end", "assets"):
        assert packed is not None
        assets += unpack_assets(packed)
        covered.append(Period(since, until))
    for hole in holes(period.within(cluster.expired_before or 0, period.end), covered):
        assets += measure_assets(cluster, *hole)
    return [
        each
        if period.start <= each.start and each.end <= period.end
        else replace(each, start=max(each.start, period.start), end=min(each.end, period.end))
        for each in _joined(assets)
        if each.start < period.end and each.end > period.start
    ]


def assets_lost_until() -> dict[int, int]:
    """Returns, by cluster id, the end of the days that expired before assets were kept, if it has any."""
    lost = DaySummary.objects.filter(assets=None, start__lt=F("cluster__expired_before"))
    return dict(lost.values_list("cluster_id").annotate(Max("end")))


def measure_assets(cluster: Cluster, start: int, end: int) -> list[Asset]:
    timeline = ClusterTimeline(cluster, start, end, by_node=True)
    return list(_joined([*_nodes(timeline), *_volumes(timeline), *_load_balancers(timeline)]))


def _nodes(timeline: ClusterTimeline) -> Iterator[Asset]:
    for versions in timeline.nodes.values():
        for start, end, node in versions.split(timeline.start, timeline.end):
            if node and not is_serverless(node):
                yield Asset("node", node.name, node.provider_id, start, end)


def _volumes(timeline: ClusterTimeline) -> Iterator[Asset]:
    claims: dict[str, list[Interval[Claim]]] = defaultdict(list)
    for span in timeline.claims():
        claims[span[2].volume].append(span)
    read: dict[str, list[Period]] = defaultdict(list)
    for since, until, volume in timeline.objects("PersistentVolume", PersistentVolume):
        read[volume.name].append(Period(since, until))
        for start, end, claim in Timeline(claims[volume.name]).split(since, until):
            asset = Asset("volume", volume.name, volume.handle, start, end)
            yield from _claimed(timeline, claim, asset) if claim else [asset]
    # A claim names its volume even while PersistentVolumes are not read. Only the handle is unknown then.
    for name in filter(None, claims):
        for since, until, claim in Timeline(claims[name]).versions:
            for period in holes(Period(since, until), read[name]):
                yield from _claimed(timeline, claim, Asset("volume", name, "", *period))


def _claimed(timeline: ClusterTimeline, claim: Claim, volume: Asset) -> Iterator[Asset]:
    volume = replace(volume, storage_class=claim.storage_class, size=claim_size(claim))
    return _in_namespace(timeline, claim.namespace, volume)


def _load_balancers(timeline: ClusterTimeline) -> Iterator[Asset]:
    for start, end, service in timeline.objects("Service", Service):
        if service.is_load_balancer:
            name = f"{service.namespace}/{service.name}"
            asset = Asset("load_balancer", name, service.uid, start, end, service.addresses)
            yield from _in_namespace(timeline, service.namespace, asset)


def _in_namespace(timeline: ClusterTimeline, namespace: str, asset: Asset) -> Iterator[Asset]:
    for start, end, (tenant, labels) in timeline.namespace_labels(namespace, asset.start, asset.end):
        yield replace(
            asset, start=start, end=end, namespace=namespace, namespace_labels=labels, tenant=tenant
        )


def _joined(assets: Iterable[Asset]) -> Iterator[Asset]:
    """Joins the intervals of an asset where one continues another unchanged."""
    latest: dict[AssetId, Asset] = {}
    for asset in sorted(assets, key=lambda each: each.start):
        before = latest.get(asset.id)
        if (
            before
            and before.end == asset.start
            and replace(asset, start=before.start, end=before.end) == before
        ):
            asset = replace(before, end=asset.end)
        elif before:
            yield before
        latest[asset.id] = asset
    yield from latest.values()
