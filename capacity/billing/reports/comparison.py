"""Decides whether one month's costs can be compared with those of the month before."""

from collections.abc import Iterator

from capacity.billing.chargeback.coverage import Coverage
from capacity.billing.reports.cost_sources import CostSource
from capacity.reporting.formatting import listing

# A month counts as whole for a cluster if at most one part in this many lies outside its snapshots.
_TOLERANCE = 100


class MonthCosts:
    """Notes which clusters cost something in a month, and which of them were invoiced."""

    def __init__(self, source: CostSource) -> None:
        self._source = source
        self.clusters: set[str] = set()
        self.invoiced: set[str] = set()

    def add(self, cluster: str, *, is_invoiced: bool) -> None:
        self.clusters.add(cluster)
        if is_invoiced:
            self.invoiced.add(cluster)

    def partly_billed(self) -> Iterator[str]:
        """Yields the clusters whose cost stands for only a part of the month."""
        query = self._source.query
        for each in self._source.coverage:
            is_partial = _TOLERANCE * self._uncounted(each) > query.end - query.start
            if is_partial and each.cluster not in self.invoiced:
                yield each.cluster

    def _uncounted(self, coverage: Coverage) -> int:
        start = self._source.query.start
        if self._source.projection and coverage.cluster in self.clusters:
            return (coverage.since or start) - start  # the projection stands in for the time after the last
        return coverage.missed - sum(each.end - each.start for each in coverage.outages)


def why_not_comparable(month: MonthCosts, earlier: MonthCosts) -> str:
    """Returns an empty string if the months are alike."""
    for name, each in (("this month", month), ("last month", earlier)):
        if partial := sorted((month.clusters | earlier.clusters).intersection(each.partly_billed())):
            named = listing(partial) if len(partial) <= 3 else f"{len(partial)} clusters"
            return f"The history of {named} does not cover all of {name}"
    return ""
