"""What takes all of a cluster's quotas to work out: who is nearest one, and how much they promise.

They are stored after each snapshot, so the overview and the namespace list need not read every quota.
"""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import msgspec

from capacity.accounting.dra_objects import DEVICE_CLASS, RESOURCE_CLAIM
from capacity.accounting.quota import pod_key
from capacity.accounting.resources import CPU, Milli, Units
from capacity.accounting.snapshot import POD
from capacity.history.changes import PodKind, changes_since
from capacity.history.database import consistent_read
from capacity.history.lease import atomic_with_timeout
from capacity.history.models import Cluster, QuotaDigest
from capacity.history.read import ClusterView
from capacity.history.summaries import lock_if_unchanged
from capacity.inventory.reports.quotas import QuotaKey, quota_keys

_SHARED = "ClusterResourceQuota"
_COUNTED = ("Namespace", "ResourceQuota", "PersistentVolumeClaim", RESOURCE_CLAIM)


class NamespaceRank(NamedTuple):
    name: str
    fill: Decimal | None  # of its fullest quota key
    key: str | None
    cpu: int | None  # requested; None while its pods are unknown

    def order(self) -> tuple[Decimal | int, int]:
        """Returns the sort key: fullest quota first, then largest CPU request, with unknowns last."""
        return (1 if self.fill is None else -self.fill), (1 if self.cpu is None else -self.cpu)


class Digest(msgspec.Struct):
    namespaces: list[NamespaceRank]  # sorted by `NamespaceRank.order`, then by name
    promised: Milli
    without_quota: Units


class _Part(msgspec.Struct, array_like=True, gc=False):
    """What one namespace adds to the digest."""

    rank: NamespaceRank
    requests: Units
    ceilings: Milli  # by resource, the least that its own unscoped quotas allow
    limited: list[str]  # the resources whose requests any of its own quotas limit


def digest_of(view: ClusterView, reach: ClusterView | None = None) -> Digest:
    """Returns the stored digest if it is current, else computes it. `reach` is as for `quota_keys`."""
    if view.is_current and view.namespaces is None:
        stored = QuotaDigest.objects.filter(cluster=view.cluster, at=view.at).values_list("data", flat=True)
        if data := stored.first():
            return msgspec.json.decode(data, type=Digest)
    return _combine(*_parts(view, reach))


def store_digest(cluster: Cluster) -> None:
    """Counts the quotas of the namespaces that the last snapshot changed, or all if that is not known."""
    stored = QuotaDigest.objects.filter(cluster=cluster)
    with consistent_read():
        view = ClusterView(Cluster.objects.defer("cursors").get(id=cluster.id))
        since = stored.exclude(basis="").values_list("at", flat=True).first()
        names = None if since is None else _changed_namespaces(view, since)
        values: dict[str, object] = {"at": view.at}
        if names is None or names:
            parts, shared = _parts(view if names is None else view.within(names), None)
            if names:
                before = msgspec.json.decode(stored.values_list("basis", flat=True).get(), type=list[_Part])
                parts += [each for each in before if each.rank.name not in names]
            # A ClusterResourceQuota ties namespaces together, so none can be counted again by itself.
            is_tied = view.object_spans(_SHARED).exists()
            values["basis"] = "" if is_tied else msgspec.json.encode(parts).decode()
            values["data"] = msgspec.json.encode(_combine(parts, shared)).decode()
    with atomic_with_timeout():
        if not lock_if_unchanged(view):
            return
        if since is not None and names is not None:
            stored.filter(at=since).update(**values)
        elif not stored.update(**values):
            stored.create(cluster=view.cluster, **values)


def _changed_namespaces(view: ClusterView, since: int) -> set[str] | None:
    """Returns the namespaces whose parts may differ from those of the snapshot `since`, or None for all."""
    changes = changes_since(view, since)
    if changes is None or changes.has(_SHARED, DEVICE_CLASS):
        return None
    net: Counter[PodKind] = Counter()
    for pod, count in changes.pods:
        net[pod._replace(node="")] += count
    names = {pod.namespace for pod, count in net.items() if count}
    names.update(each.namespace or each.name for each in changes.objects if each.kind in _COUNTED)
    # Quota stops counting a pod that outstays its grace period, although the pod does not change.
    lapsed = view.pod_spans().filter(charged_until__gte=since, charged_until__lt=view.at)
    return names.union(lapsed.values_list("namespace", flat=True))


def _parts(view: ClusterView, reach: ClusterView | None) -> tuple[list[_Part], list[QuotaKey]]:
    """Returns each namespace's part, and the keys of the quotas that namespaces share."""
    tallies, entries = view.namespace_tallies(), quota_keys(view, reach)
    nearest, parts = _nearest(view, entries), {}
    for name in {*view.namespace_objects(), *tallies, *nearest}:
        requests = tallies[name].requests if name in tallies else {}
        cpu = requests.get(CPU, 0) if view.knows(POD, name) else None
        parts[name] = _Part(NamespaceRank(name, *nearest.get(name, (None, None)), cpu), requests, {}, [])
    for entry in entries:
        if entry.quota.namespace and (resource := _requested(entry)):
            part = parts[entry.quota.namespace]
            part.limited.append(resource)
            if not entry.quota.scopes:
                part.ceilings[resource] = min(entry.hard, part.ceilings.get(resource, entry.hard))
    return list(parts.values()), [entry for entry in entries if not entry.quota.namespace]


def _combine(parts: Sequence[_Part], shared: Sequence[QuotaKey]) -> Digest:
    ranks = sorted((part.rank for part in parts), key=lambda rank: (*rank.order(), rank.name))
    digest = Digest(ranks, {}, {})
    resources = {name for part in parts for name in (*part.requests, *part.limited)}
    for resource in sorted(resources.union(filter(None, map(_requested, shared)))):
        promised, covered = _promised(parts, shared, resource)
        if covered:
            digest.promised[resource] = promised
        unbounded = (part for part in parts if part.rank.name not in covered)
        digest.without_quota[resource] = sum(part.requests.get(resource, 0) for part in unbounded)
    return digest


def _requested(entry: QuotaKey) -> str:
    """Returns the resource whose requests a key limits, if it limits any."""
    side, _, resource = (pod_key(entry.key) or "").partition(".")
    return resource if side == "requests" else ""


def _nearest(view: ClusterView, entries: Sequence[QuotaKey]) -> dict[str, tuple[Decimal | None, str | None]]:
    """Returns, for each namespace that has a quota, the fill and the name of its fullest key."""
    nearest: dict[str, tuple[Decimal | None, str | None]] = {}
    for entry in entries:
        fill = entry.fill
        for name in filter(view.shows, entry.namespaces):
            best, _ = nearest.setdefault(name, (None, None))
            if fill is not None and (best is None or fill > best):
                nearest[name] = (fill, entry.key)
    return nearest


def _promised(parts: Sequence[_Part], shared: Sequence[QuotaKey], resource: str) -> tuple[int, set[str]]:
    """Returns the most that namespaces under unscoped quotas may request together, and their names."""
    own = {part.rank.name: part.ceilings[resource] for part in parts if resource in part.ceilings}
    ceilings = (entry for entry in shared if not entry.quota.scopes and _requested(entry) == resource)
    promised, sharing = 0, set[str]()
    for entry in sorted(ceilings, key=lambda entry: entry.hard):
        if members := set(entry.namespaces) - sharing:
            promised += min(entry.hard, sum(own.get(name, entry.hard) for name in members))
            sharing |= members
    return promised + sum(hard for name, hard in own.items() if name not in sharing), sharing | own.keys()
