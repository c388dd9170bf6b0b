"""Digests what an answer depends on besides its snapshot. A stored answer holds while its key is the same."""

import time
from collections import defaultdict
from collections.abc import Sequence

from capacity.accounting.periods import day_of
from capacity.billing.list_prices.models import RegionList
from capacity.billing.terms import source_digest, terms_version
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.history.stored import digest, encode
from capacity.history.times import reporting_zone
from capacity.pricing.terms import Terms
from capacity.reporting.scope import viewer_of
from capacity.savings.models import Snooze


def keys_of(views: Sequence[ClusterView], terms: Terms) -> dict[ClusterView, str]:
    zone = reporting_zone()
    today = day_of(int(time.time()), zone)  # it chooses the rates, and ends snoozes
    # Node plans also price types that no node has, and so no term. A list that changes gets a new row.
    lists = sorted(RegionList.objects.filter(end=None).values_list("id", flat=True))
    prices = [terms_version(terms), lists, _billed_history(terms)]
    common = digest(encode([source_digest(), zone.key, today, prices]))
    snoozes = defaultdict(list)
    for row in Snooze.objects.filter(cluster__in=[view.cluster.pk for view in views]).values_list(
        "cluster_id", "id", "start", "until", "reason"
    ):
        snoozes[row[0]].append(row)
    return {
        view: digest(encode([common, _history(view.cluster), view.namespaces, snoozes[view.cluster.pk]]))
        for view in views
    }


def scope_of(view: ClusterView) -> str:
    """Names who may share an answer. Two teams with one namespace may have owned it for different times."""
    if view.namespaces is None:
        return ""
    viewer = viewer_of(view)
    return digest(encode([viewer.grants, viewer.team_ids, viewer.team_limits]))


def _history(cluster: Cluster) -> list[object]:
    """Dropping history changes none of these, and calls `forget_answers` instead."""
    return [cluster.name, cluster.revision, cluster.expired_before, cluster.last_listed]


def _billed_history(terms: Terms) -> list[object]:
    """A bill is matched with all clusters at once, so one's history can change another's billed prices."""
    if not terms.bills:
        return []
    horizon = max(bill.horizon for bill in terms.bills)
    clusters = Cluster.objects.filter(first_snapshot__lt=horizon)
    rows = clusters.values_list("name", "revision", "first_snapshot", "expired_before", "last_snapshot")
    return [(*others, min(last or 0, horizon)) for *others, last in rows]
