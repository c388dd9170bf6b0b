"""One cluster's costs in a calendar month, or in part of one, before they are rounded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from capacity.accounting.periods import Period, day_bounds, day_of, days, month_bounds
from capacity.billing.chargeback.billed_days import BilledReader
from capacity.billing.matching.bills import Bills
from capacity.history.models import Cluster
from capacity.history.rollup.read import ConsumptionReader
from capacity.history.times import reporting_zone
from capacity.pricing.costs import Account, Costs, Item, add
from capacity.pricing.ledger import Ledger, Sharing
from capacity.pricing.lines import INVOICE
from capacity.pricing.money import SLACK, cent_of, to_fine
from capacity.pricing.price_list import PriceList
from capacity.pricing.terms import Correction, Invoice, Terms


class DayCosts(NamedTuple):
    day: date
    part: Period  # the part of the day that is in the period
    observed: Period  # the part of that between the cluster's first snapshot and its last
    costs: Mapping[Account, Costs]
    ledger: Ledger | None  # None if the costs were stored


class Steps:
    """What the chargebacks of consecutive periods share, when they have the same terms and sharing."""

    def __init__(self, edges: Sequence[int]) -> None:
        self.edges = edges
        self.readers: dict[int, tuple[date, ConsumptionReader]] = {}  # of each cluster's latest month
        self.month_totals: dict[tuple[int, date], int] = {}  # before the invoice, by cluster id and month


@dataclass(frozen=True, eq=False)
class CostInputs:
    """The inputs of a `ClusterMonthCosts`. History does not change, so equal inputs give equal costs."""

    cluster: Cluster
    observed: Period  # from its first snapshot to the last instant that is counted
    month: date
    period: Period
    terms: Terms
    sharing: Sharing
    bills: Bills
    steps: Steps | None = None

    @property
    def invoice(self) -> Invoice | None:
        own = self.cluster.name, self.month
        return next((each for each in self.terms.invoices if (each.cluster, each.month) == own), None)


def billable_periods(
    clusters: Iterable[Cluster], until: Mapping[int, int], terms: Terms
) -> dict[int, Period]:
    """Returns, by cluster id, the months from the first to the last with history, invoice or correction."""
    zone, booked = reporting_zone(), defaultdict(list)
    entries: list[Invoice | Correction] = [*terms.invoices, *terms.corrections]
    for entry in entries:
        booked[entry.cluster].append(entry.month)
    periods, bounds = {}, cache(lambda day: month_bounds(day, zone))
    for cluster in clusters:
        seen = (cluster.first_snapshot, until.get(cluster.pk))
        dated = booked[cluster.name] + [day_of(at, zone) for at in seen if at is not None]
        periods[cluster.pk] = (
            Period(bounds(min(dated)).start, bounds(max(dated)).end) if dated else Period(0, 0)
        )
    return periods


class ClusterMonthCosts:
    def __init__(
        self, inputs: CostInputs, stored_days: Mapping[int, Mapping[Account, Costs]] | None = None
    ) -> None:
        """`stored_days` has the costs of whole days, by their start. A month with an invoice takes none."""
        cluster, month, period, terms = inputs.cluster, inputs.month, inputs.period, inputs.terms
        self.cluster, self.month, self.period = cluster, month, period
        self._terms, self._sharing, self._observed = terms, inputs.sharing, inputs.observed
        self._whole = month_bounds(month, reporting_zone())
        self._stored_days = stored_days or {}
        self.cent = cent_of(terms.currency)
        invoice = inputs.invoice
        self._steps = inputs.steps or Steps(period)
        self.reader = self._reader(
            self._whole if invoice else self._whole.within(self._steps.edges[0], self._steps.edges[-1])
        )
        self.billed = BilledReader(inputs.bills, cluster, self.reader, by_node=inputs.sharing.by_node)
        self.days = self._days(period, {})
        # These amounts belong to no particular day. They are dated at the month's first second.
        self.opening: dict[Account, Costs] = defaultdict(dict)
        if invoice:
            self._match(invoice)
        if period.start == self._whole.start:
            self._add_corrections()

    def _reader(self, period: Period) -> ConsumptionReader:
        cluster, readers = self.cluster, self._steps.readers
        if cluster.pk not in readers or readers[cluster.pk][0] != self.month:
            with_levels = any(budget.cluster in ("", cluster.name) for budget in self._terms.budgets)
            reader = ConsumptionReader(
                cluster, self._observed, period, with_levels=with_levels, steps=self._steps.edges
            )
            readers[cluster.pk] = self.month, reader
        return readers[cluster.pk][1]

    def _days(self, period: Period, known: dict[Period, DayCosts]) -> list[DayCosts]:
        cluster, terms = self.cluster, self._terms
        result = []
        for day, part in days(*period, reporting_zone()):
            observed = part.within(*self._observed)
            if part in known:
                result.append(known[part])
            elif part.start in self._stored_days and observed.end == day_bounds(day, reporting_zone()).end:
                result.append(DayCosts(day, part, observed, self._stored_days[part.start], None))
            elif observed.seconds:
                label_keys = PriceList(terms, cluster.name, day).node_label_keys
                used, billed = self.billed.read(day, part, label_keys)
                month_part = Fraction(observed.seconds, self._whole.seconds)
                ledger = Ledger(terms, cluster.name, day, used, billed, month_part, self._sharing)
                result.append(DayCosts(day, part, observed, ledger.costs, ledger))
        return result

    def _match(self, invoice: Invoice) -> None:
        """Spreads the difference from the invoice over the month, in proportion to what each day cost."""
        totals, key = self._steps.month_totals, (self.cluster.pk, self.month)
        if key not in totals:
            month = self._days(self._whole, {day.part: day for day in self.days})
            totals[key] = sum(day.ledger.total for day in month if day.ledger)
        total = totals[key]
        difference = to_fine(invoice.amount) - total
        if abs(difference) <= SLACK:
            return
        if total > SLACK:
            for ledger in (day.ledger for day in self.days if day.ledger):
                ledger.adjust(difference * ledger.total // total, invoice.method)
        elif self.period.start == self._whole.start:
            add(self.opening[Account(INVOICE)], Item("adjustment", "", "invoice"), difference)

    def _add_corrections(self) -> None:
        for each in self._terms.corrections:
            if (each.cluster, each.month) == (self.cluster.name, self.month):
                item = Item("correction", "", f"{each.corrects:%Y-%m}")
                add(self.opening[Account(each.namespace, each.payer)], item, to_fine(each.amount))
