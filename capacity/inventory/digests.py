"""Reads the quota digests of several clusters together."""

from collections.abc import Callable, Sequence

import msgspec

from capacity.history.models import QuotaDigest
from capacity.history.read import ClusterView
from capacity.inventory.quota_digest import Digest, digest_of

_decode = msgspec.json.Decoder(Digest).decode


def digests_of(
    views: Sequence[ClusterView], reach: Callable[[ClusterView], ClusterView] = lambda view: view
) -> dict[ClusterView, Digest]:
    """Returns `digest_of` for each view, with one query for all that are stored."""
    whole = {view.cluster.pk: view for view in views if view.is_current and view.namespaces is None}
    rows = QuotaDigest.objects.filter(cluster__in=whole).values_list("cluster_id", "at", "data")
    stored = {whole[cluster_id]: data for cluster_id, at, data in rows if at == whole[cluster_id].at}
    return {view: _decode(stored[view]) if view in stored else digest_of(view, reach(view)) for view in views}
