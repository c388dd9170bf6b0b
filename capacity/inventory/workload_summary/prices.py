"""Names the prices at which a summary was worked out."""

import time

from msgspec.structs import astuple

from capacity.accounting.periods import Period, day_of
from capacity.billing.matching.bills import Bills, opening
from capacity.billing.terms import source_digest, terms_version
from capacity.history.models import Cluster
from capacity.history.stored import digest, encode
from capacity.history.times import reporting_zone
from capacity.pricing.terms import Dated, Terms


class PriceVersions:
    def __init__(self, terms: Terms) -> None:
        now, bills = int(time.time()), Bills(terms)
        today = day_of(now, reporting_zone())
        dated = [each for field in astuple(terms) if isinstance(field, tuple) for each in field]
        edges = (edge for each in dated if isinstance(each, Dated) for edge in (each.start, each.end))
        # The same rules apply from one such day to the next, so a summary outlives most midnights.
        since = max((edge for edge in edges if edge and edge <= today), default=None)
        billed = [bills.key(each) for each in bills.bearing_on(Period(now, now + 1)) if opening(each) <= now]
        self._shared = source_digest(), terms_version(terms), since, billed

    def of(self, cluster: Cluster) -> str:
        """Returns a digest of all that `MonthlyPrices` reads, other than the cluster's present objects."""
        return digest(encode((*self._shared, cluster.name, cluster.revision)))
