"""Reads the days and months that were priced after collection, where they are still current."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

import msgspec
from msgspec.structs import asdict, replace

from capacity.accounting.periods import month_bounds, next_month
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts, CostInputs
from capacity.billing.chargeback.rounded import RoundedMonth
from capacity.billing.matching.bills import Bills, digest_of, pack
from capacity.billing.models import PricedDay, PricedMonth
from capacity.billing.terms import source_digest, terms_between
from capacity.history.times import reporting_zone
from capacity.pricing.costs import Account, Costs, Item

_SHORTEST_DAY = 22 * 3600

_MONTH = msgspec.json.Decoder(RoundedMonth)
# The day's distinct items, and each account with the places of its items among them and their quantities.
_DAY = msgspec.json.Decoder(tuple[list[Item], list[tuple[Account, dict[int, int]]]])


class StoredCosts:
    """Knows the key of everything that a cluster's costs in a month depend on, under one set of terms.

    Only the rules that apply to the cluster in that month count. So a rate that starts today leaves
    earlier months current, and one cluster's invoice leaves the other clusters current.
    """

    def __init__(self, bills: Bills) -> None:
        self._bills = bills
        self._versions: dict[date, dict[str, str]] = {}

    def day_key(self, inputs: CostInputs) -> str:
        return digest_of(self._dependencies(inputs))

    def month_key(self, inputs: CostInputs) -> str:
        return digest_of(
            self._dependencies(inputs), min(inputs.observed.end, inputs.period.end), inputs.period
        )

    def months(self, wanted: Sequence[CostInputs], *, by_payer: bool) -> dict[CostInputs, RoundedMonth]:
        """Reads all clusters in one query. The inputs must agree on how idle is shared."""
        if not (wanted := [each for each in wanted if not each.sharing.by_node]):
            return {}
        by_key = {self.month_key(each): each for each in wanted}
        rows = PricedMonth.objects.filter(
            cluster__in={each.cluster.pk for each in wanted},
            shares_idle=wanted[0].sharing.idle,
            start__in={each.period.start for each in wanted},
        )
        return {
            by_key[key]: _MONTH.decode(zlib.decompress(data))
            for key, data in rows.values_list("key", "by_payer" if by_payer else "by_account")
            if data and key in by_key
        }

    def costs(self, inputs: CostInputs) -> ClusterMonthCosts:
        """Prices only the days that are not stored. The result cannot be divided among pods."""
        seen = inputs.period.within(*inputs.observed)
        if (
            inputs.invoice
            or inputs.sharing.by_node
            or not seen.seconds
            or inputs.period.seconds < _SHORTEST_DAY
        ):
            return ClusterMonthCosts(inputs)
        rows = PricedDay.objects.filter(
            cluster=inputs.cluster,
            shares_idle=inputs.sharing.idle,
            start__gte=inputs.period.start,
            start__lt=seen.end,
            key=self.day_key(inputs),
        )
        days = {start: _unpack_day(data) for start, data in rows.values_list("start", "costs")}
        return ClusterMonthCosts(inputs, days)

    def _dependencies(self, inputs: CostInputs) -> tuple[object, ...]:
        if inputs.month not in self._versions:
            self._versions[inputs.month] = self._versions_in(inputs.month)
        versions, cluster = self._versions[inputs.month], inputs.cluster
        history = cluster.pk, cluster.name, cluster.revision, cluster.first_snapshot
        return versions[""], versions.get(cluster.name), history

    def _versions_in(self, month: date) -> dict[str, str]:
        """Returns a digest of each cluster's own rules, and under an empty name one of all the rest."""
        zone, bills = reporting_zone(), self._bills
        keys = [bills.key(each) for each in bills.bearing_on(month_bounds(month, zone))]
        parts: dict[str, list[object]] = defaultdict(list, {"": [source_digest(), zone.key, keys]})
        terms = terms_between(replace(bills.terms, bills=()), month, next_month(month))
        for name, value in asdict(terms).items():
            if isinstance(value, tuple):
                for rule in value:
                    parts[rule.cluster] += name, rule
            else:
                parts[""] += name, value
        return {cluster: digest_of(own) for cluster, own in parts.items()}


def pack_day(costs: Mapping[Account, Costs]) -> bytes:
    places: dict[Item, int] = {}
    accounts = [
        (account, {places.setdefault(item, len(places)): quantity for item, quantity in own.items()})
        for account, own in costs.items()
    ]
    return pack((list(places), accounts))


def _unpack_day(data: bytes | memoryview) -> dict[Account, Costs]:
    items, accounts = _DAY.decode(zlib.decompress(data))
    return {account: {items[place]: quantity for place, quantity in own.items()} for account, own in accounts}
