"""Warns of objects that an import keeps because its files did not cover their kind or namespace."""

from collections import Counter, defaultdict

from django.db.models import Count

from capacity.accounting.snapshot import OBJECT_TYPES, POD, Snapshot
from capacity.cli.output import describe_counts
from capacity.history.models import Cluster, ObjectSpan, PodSpan

_NAMED = 5


def kept_object_warnings(cluster: Cluster, snapshot: Snapshot) -> list[str]:
    """Returns the warnings. Call it after the snapshot is stored."""
    covered = {listing.kind: listing.namespaces for listing in snapshot.listings}
    not_held: Counter[str] = Counter()
    elsewhere: Counter[str] = Counter()
    namespaces: set[str] = set()
    for kind, counts in _stored(cluster).items():
        for namespace, count in counts.items():
            if kind not in covered:
                not_held[kind] += count
            elif (mentioned := covered[kind]) is not None and namespace not in mentioned:
                elsewhere[kind] += count
                namespaces.add(namespace)
    warnings = []
    if not_held:
        warnings.append(
            f"Stored objects of kinds that are not in this import carry on: {describe_counts(not_held)}."
        )
    if elsewhere:
        more = f" and {len(namespaces) - _NAMED} more" if len(namespaces) > _NAMED else ""
        warnings.append(
            "Stored objects in namespaces that this import does not mention carry on: "
            f"{describe_counts(elsewhere)} in {', '.join(sorted(namespaces)[:_NAMED])}{more}. "
            "If the files hold the whole cluster, import them with --complete."
        )
    return warnings


def _stored(cluster: Cluster) -> dict[str, dict[str, int]]:
    stored: dict[str, dict[str, int]] = defaultdict(dict)
    pods = PodSpan.objects.filter(cluster=cluster).current().order_by()
    stored[POD] = dict(pods.values_list("namespace").annotate(Count("id")))
    objects = ObjectSpan.objects.filter(cluster=cluster, kind__in=OBJECT_TYPES).current().order_by()
    for kind, namespace, count in objects.values_list("kind", "namespace").annotate(Count("id")):
        stored[kind][namespace] = count
    return stored
