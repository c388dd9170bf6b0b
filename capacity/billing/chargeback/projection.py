"""Projects the costs of a month that is under way to its end."""

from decimal import Decimal

from capacity.accounting.periods import Period, day_of
from capacity.billing.chargeback.calculation import Chargeback
from capacity.history.models import Cluster
from capacity.history.times import reporting_zone


class Projection:
    """Assumes that the rest of the month costs as much a second as the part that has been counted."""

    def __init__(self, result: Chargeback) -> None:
        """`result` is the chargeback of one calendar month."""
        month = Period(result.query.start, result.query.end)
        first_day = day_of(month.start, reporting_zone())
        # An invoice is the whole month's total already, and a cluster that was removed costs nothing more.
        settled = {each.cluster for each in result.terms.invoices if each.month == first_day}
        settled |= {each.name for each in result.clusters if each.state == Cluster.State.REMOVED}
        self._ahead: dict[str, Decimal] = {}
        for cluster in result.clusters:
            counted = month.within(*result.observed(cluster))
            if counted.seconds and cluster.name not in settled:
                self._ahead[cluster.name] = Decimal(month.end - counted.end) / counted.seconds

    def total(self, cluster: str, cents: int, corrections: int) -> Decimal:
        """Takes the cents so far and the corrections among them, and returns the projected cents."""
        return cents + (cents - corrections) * self._ahead.get(cluster, Decimal(0))
