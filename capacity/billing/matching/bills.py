"""The bills of one calculation. Each is matched at most once, and only if nothing stored gives the answer."""

import hashlib
import zlib
from datetime import UTC
from functools import cached_property, lru_cache

import msgspec

from capacity.accounting.assets import AssetId
from capacity.accounting.periods import Period, midnight
from capacity.billing.bills.read import current_bills
from capacity.billing.errors import BillingError
from capacity.billing.matching.inventory import observed
from capacity.billing.matching.latest import ClusterExtent, LatestPrice, extents_of
from capacity.billing.matching.match import BillMatch
from capacity.billing.models import BillExtents
from capacity.cloud.items import DAY
from capacity.history.models import Cluster
from capacity.history.rollup.assets import assets_lost_until
from capacity.history.times import reporting_zone
from capacity.pricing.terms import CloudBill, Terms

# Raise this when a change to matching or pricing outdates what is stored.
REVISION = 2
# A billed price stands in for at most this long.
LONGEST_ESTIMATE = 92 * DAY
_MOST_KEPT = 6

Extents = dict[int, ClusterExtent]  # by cluster id


def digest_of(*values: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(values, order="sorted"), digest_size=16).hexdigest()


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value))


def opening(bill: CloudBill) -> int:
    """Returns the start of a bill's month. Of earlier times it has only the rows that were billed late."""
    return midnight(bill.month, UTC)


class Bills:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.unstored: list[BillExtents] = []  # those that had to be worked out
        self._keys: dict[int, str] = {}
        self._extents: dict[int, Extents] = {}
        self.match = lru_cache(maxsize=_MOST_KEPT)(self._match)

    @cached_property
    def clusters(self) -> list[Cluster]:
        """Returns the clusters as matching sees them: each begins where its objects are first known."""
        fields = ("name", "first_snapshot", "last_snapshot", "expired_before", "revision")
        clusters = list(Cluster.objects.only(*fields).order_by("pk"))
        lost = assets_lost_until() if any(each.expired_before for each in clusters) else {}
        for each in clusters:
            each.first_snapshot = lost.get(each.pk, each.first_snapshot)
        return clusters

    def can_match(self, cluster: Cluster, period: Period) -> bool:
        return any(each.pk == cluster.pk and observed(each).within(*period).seconds for each in self.clusters)

    def bearing_on(self, period: Period) -> list[CloudBill]:
        """Returns the bills that cover a period, or whose latest prices may stand in for it."""
        return [
            each
            for each in self.terms.bills
            if each.start < period.end and each.horizon > period.start - LONGEST_ESTIMATE
        ]

    def key(self, bill: CloudBill) -> str:
        """Changes whenever matching the bill could give another result.

        That stops once every cluster has been observed past the bill's horizon.
        """
        if bill.id not in self._keys:
            seen = [
                (observed(each).within(bill.start, bill.horizon), each.pk, each.name, each.revision)
                for each in self.clusters
            ]
            history = [each for each in seen if each[0].seconds]
            self._keys[bill.id] = digest_of(
                REVISION, bill, history, self.terms.assignments, reporting_zone().key
            )
        return self._keys[bill.id]

    def extents(self, bill: CloudBill) -> Extents:
        if bill.id not in self._extents:
            stored = BillExtents.objects.filter(version_id=bill.id, key=self.key(bill))
            if data := stored.values_list("data", flat=True).first():
                extents = msgspec.json.decode(zlib.decompress(data), type=Extents)
            else:
                extents = extents_of(self.match(bill))
                self.unstored.append(BillExtents(version_id=bill.id, key=self.key(bill), data=pack(extents)))
            self._extents[bill.id] = extents
        return self._extents[bill.id]

    def latest_prices(self, cluster: Cluster, period: Period) -> dict[AssetId, LatestPrice]:
        """Returns each object's latest price, with `until` moved to where its estimate begins."""
        # A bill that names none of the cluster's objects, as one without resource ids, says nothing of them.
        bills = [
            bill
            for bill in self.bearing_on(period)
            if opening(bill) < period.end and (own := self.extents(bill).get(cluster.pk)) and own.has_objects
        ]
        found = (each for bill in bills for each in self.extents(bill)[cluster.pk].latest)
        latest = {each.asset: each for each in sorted(found, key=lambda each: each.until)}
        reaches = {
            account: _reaches(bills, account) for account in {each.account for each in latest.values()}
        }
        for asset, price in latest.items():
            any_bill, final_bill = reaches[price.account]
            if price.until + DAY < any_bill:  # the bill went on without the resource, so it has stopped
                latest[asset] = msgspec.structs.replace(price, until=any_bill, cost=0, traffic=0)
            elif price.until < final_bill:
                latest[asset] = msgspec.structs.replace(price, until=final_bill)
        return latest

    def _match(self, bill: CloudBill) -> BillMatch:
        current = next((each for each in current_bills(bill.month) if each.amortised.pk == bill.id), None)
        if current is None:
            raise BillingError(f"The bill {bill.name} was replaced just now. Try again.")
        return BillMatch(bill, current.items(), self.clusters, self.terms.assignments)


def _reaches(bills: list[CloudBill], account: str) -> tuple[int, int]:
    """Returns how far an account's bills reach, and how far those of them reach that are final."""
    own = [
        (min(each.reaches, each.horizon), each.is_final) for each in bills if account in (*each.accounts, "")
    ]
    return max((at for at, _ in own), default=0), max((at for at, is_final in own if is_final), default=0)
