"""The one calculation behind every page, route, export and statement that shows a cost."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from itertools import chain
from typing import Any

from accounts.viewer import Viewer
from capacity.accounting.periods import Period, months
from capacity.billing.chargeback.cluster_month import ClusterMonthCosts, CostInputs, Steps, billable_periods
from capacity.billing.chargeback.coverage import Coverage, coverages_of
from capacity.billing.chargeback.grouping import LineSum, ShownMonth, account_values, sums_of
from capacity.billing.chargeback.query import ACCOUNT_KEYS, CostQuery, CostQueryError
from capacity.billing.chargeback.rounded import RoundedAccount, RoundedMonth, round_month
from capacity.billing.chargeback.stored import StoredCosts
from capacity.billing.chargeback.unread_kinds import unread_notices
from capacity.billing.matching.bills import Bills
from capacity.billing.models import Statement
from capacity.billing.terms import load_terms
from capacity.history.models import Cluster
from capacity.history.times import reporting_zone
from capacity.pricing.costs import Account, priced_hours, summed_items
from capacity.pricing.figures import line_of
from capacity.pricing.ledger import Sharing
from capacity.pricing.lines import CLUSTER_LINES, COMPONENTS, Line, Unpriced
from capacity.pricing.money import cent_of, from_cents, to_decimal, to_fine
from capacity.pricing.sources import by_preference
from capacity.pricing.teams import TeamDirectory
from capacity.pricing.terms import Terms
from capacity.reporting.scope import visible_clusters

# Beyond this many account-days, a month's costs are not kept in memory but computed again when needed.
MOST_ACCOUNT_DAYS = 20_000


def chargeback(
    viewer: Viewer, query: CostQuery, terms: Terms | None = None, *, until: Mapping[int, int] | None = None
) -> "Chargeback":
    """Runs a chargeback, by default with the stored terms. It raises any error before yielding a line.

    `until` maps cluster ids to a cut-off time that is earlier than their last snapshot.
    """
    clusters = clusters_for(viewer, query.where.get("cluster", ""))
    terms = load_terms() if terms is None else terms
    if "team" in query.where:  # a program may still ask by a label's spelling
        team, _ = TeamDirectory(terms.team_ids, terms.former_team_ids).find(query.where["team"])
        query = replace(query, where=query.where | {"team": team})
    return Chargeback(viewer, query, terms, clusters, until)


def clusters_for(viewer: Viewer, name: str = "") -> list[Cluster]:
    """Returns the clusters in which the viewer may have something to see."""
    clusters = [each for each in visible_clusters(viewer) if name in ("", each.name)]
    if name and not clusters:
        raise CostQueryError(f"There is no cluster {name!r}. `ullage cluster list` shows the names.")
    return clusters


class Chargeback:
    """The result of a cost query. Whole clusters are priced and rounded before scope and filters apply."""

    def __init__(
        self,
        viewer: Viewer,
        query: CostQuery,
        terms: Terms,
        clusters: list[Cluster],
        until: Mapping[int, int] | None = None,
        bills: Bills | None = None,
        steps: Steps | None = None,
    ) -> None:
        self.query = query
        self.currency = terms.currency
        self.terms = terms
        self.bills = bills or Bills(terms)
        self._viewer = viewer
        self.clusters = clusters
        # By cluster, the last instant that is counted.
        self._until = {
            each.pk: min(each.last_snapshot, (until or {}).get(each.pk, each.last_snapshot))
            for each in clusters
            if each.last_snapshot is not None
        }
        self.months: list[ShownMonth] = []
        self._account_days = 0
        self._other_zones: dict[str, set[str]] = defaultdict(set)
        self._stored = StoredCosts(self.bills)
        wanted = self._wanted(steps)
        by_payer = not query.needs_namespaces and all(viewer.sees_cluster(each.pk) for each in clusters)
        is_stored = query.is_by_account and not query.detail
        stored = self._stored.months(wanted, by_payer=by_payer) if is_stored else {}
        for inputs in wanted:
            self._enter(inputs, stored.get(inputs))

    def with_query(self, **changes: Any) -> "Chargeback":
        """Returns the result of a changed query, with the same snapshots, terms and viewer."""
        return self.for_query(replace(self.query, **changes))

    def for_query(self, query: CostQuery) -> "Chargeback":
        clusters = [each for each in self.clusters if query.where.get("cluster", each.name) == each.name]
        return Chargeback(self._viewer, query, self.terms, clusters, self._until, self.bills)

    def lines(self) -> Iterator[Line]:
        """Yields the lines by key and then by time, with cluster lines such as idle last."""
        return (line_of(*each, self.currency, detail=self.query.detail) for each in self.sums())

    def sums(self) -> Iterator[LineSum]:
        """Yields the integers that the lines are made from."""
        return sums_of(self.months, self.query, self.currency)

    def observed(self, cluster: Cluster) -> Period:
        """Returns the time from a cluster's first snapshot to the last instant that is counted."""
        return Period(cluster.first_snapshot or 0, self._until.get(cluster.pk, 0))

    @cached_property
    def total(self) -> Decimal:
        """Returns the sum of the lines."""
        if self.query.where.keys() <= set(ACCOUNT_KEYS):
            return from_cents(sum(sum(entry.cents) for entry in self._accounts), self.currency)
        cents = sum(to_fine(line.total) for line in self.lines()) // cent_of(self.currency)
        return from_cents(cents, self.currency)

    @property
    def until(self) -> dict[int, int]:
        """Returns the cut-off times with which `chargeback` repeats this result after later snapshots."""
        return {each.pk: self._until[each.pk] for each in self._in_view if each.pk in self._until}

    @property
    def estimated(self) -> bool:
        """Returns whether any cost rests on a price that is an estimate."""
        return any(entry.figures.estimated for entry in self._accounts)

    @property
    def price_sources(self) -> tuple[str, ...]:
        return by_preference(source for entry in self._accounts for source in entry.figures.sources)

    @property
    def components(self) -> set[str]:
        """Returns the components in which any line has a cost."""
        return {
            name
            for entry in self._accounts
            for name, amount in zip(COMPONENTS, entry.figures.amounts, strict=True)
            if amount
        }

    @property
    def unpriced(self) -> list[Unpriced]:
        """Returns the resources that the visible namespaces held without a price."""
        held: dict[tuple[str, str, str], Fraction] = defaultdict(Fraction)
        for inputs, accounts, _ in self.months:
            own = (each.unpriced for each in accounts if each.account.namespace not in CLUSTER_LINES)
            for item, quantity in summed_items(own):
                hours, unit = priced_hours(item)
                held[inputs.cluster.name, item.resource, unit] += quantity * hours
        return [
            Unpriced(cluster, resource, to_decimal(*hours.as_integer_ratio()), unit)
            for (cluster, resource, unit), hours in sorted(held.items())
        ]

    @cached_property
    def coverage(self) -> list[Coverage]:
        period = Period(self.query.start, self.query.end)
        return coverages_of(self._viewer, self._in_view, period, self._until, int(time.time()))

    @cached_property
    def notices(self) -> list[str]:
        """Returns the warnings that `coverage`, `estimated` and `unpriced` do not already give."""
        notices = [
            f"Some days of cluster {cluster!r} were summed in the zone {' and '.join(sorted(zones))}, and "
            "their pods' history has expired. Each is counted whole, on the day that holds most of it."
            for cluster, zones in self._other_zones.items()
            if zones and any(cluster == each.name for each in self._in_view)
        ]
        whole = [each for each in self._in_view if self._viewer.sees_cluster(each.pk)]
        period = Period(self.query.start, self.query.end)
        return [*notices, *unread_notices({each: period.within(*self.observed(each)) for each in whole})]

    @property
    def closed_notices(self) -> list[str]:
        """Returns warnings if the period overlaps months that a statement has closed."""
        closed = Statement.objects.filter(start__lt=self.query.end, end__gt=self.query.start).order_by("id")
        if not (names := list(closed.values_list("id", flat=True))):
            return []
        notices = [
            f"Closed: {', '.join(names)}. These figures are at today's rates and rules, and may differ from "
            f"what was billed. For that, see the statement: `ullage statement show {names[-1]}`."
        ]
        items = (item for entry in self._accounts for item, _ in entry.figures.items)
        if twice := sorted({item.part for item in items if item.component == "correction"} & set(names)):
            notices.append(
                f"The corrections of {', '.join(twice)} are counted twice: in that month at today's rates, "
                "and where they were booked. Add up the statements instead."
            )
        return notices

    @cached_property
    def _in_view(self) -> list[Cluster]:
        """Returns the clusters that the viewer may know of: those where they have a grant or a cost."""
        granted = {
            g.cluster_id for g in self._viewer.grants if g.cluster_id is not None or g.namespace is None
        }
        granted |= {month.inputs.cluster.pk for month in self.months}
        return [cluster for cluster in self.clusters if None in granted or cluster.pk in granted]

    @property
    def _accounts(self) -> Iterator[RoundedAccount]:
        return chain.from_iterable(month.accounts for month in self.months)

    def _wanted(self, steps: Steps | None) -> list[CostInputs]:
        query, terms = self.query, self.terms
        sharing = Sharing(query.idle == "share", query.idle == "share" and query.idle_by_node)
        billable = billable_periods(self.clusters, self._until, terms)
        months_of = cache(lambda period: list(months(period.start, period.end, reporting_zone())))
        return [
            CostInputs(cluster, self.observed(cluster), month, period, terms, sharing, self.bills, steps)
            for cluster in self.clusters
            for month, period in months_of(billable[cluster.pk].within(query.start, query.end))
        ]

    def _enter(self, inputs: CostInputs, rounded: RoundedMonth | None) -> None:
        cluster, query = inputs.cluster, self.query
        price = ClusterMonthCosts if query.pod_keys else self._stored.costs
        monthly = None
        if rounded is None:
            monthly = price(inputs)
            self._account_days += sum(len(day.costs) for day in monthly.days)
            rounded = round_month(monthly, detail=query.detail, daily=query.daily)
        self._other_zones[cluster.name] |= rounded.other_zones
        shown = rounded.accounts
        if query.where.keys() - {"cluster"} or not self._viewer.sees_cluster(cluster.pk):
            shown = [each for each in shown if self._shows(cluster, each.account)]
        if not shown:
            return
        if query.pod_keys and monthly and monthly.days:
            monthly.reader.require_spans(monthly.days[0].observed.start, f"Cost by {query.pod_keys[-1]}")
        kept = monthly if self._account_days <= MOST_ACCOUNT_DAYS else None
        self.months.append(ShownMonth(inputs, shown, lambda: kept or price(inputs)))

    def _shows(self, cluster: Cluster, account: Account) -> bool:
        viewer, where = self._viewer, self.query.where
        if account.namespace in CLUSTER_LINES:
            return viewer.sees_cluster(cluster.pk) and where.keys() <= {"cluster"}
        reach = viewer.grants + (viewer.team_limits if account.payer.team_id in viewer.team_ids else ())
        values = account_values(cluster.name, account)
        return any(grant.covers(cluster.pk, account.namespace) for grant in reach) and all(
            values.get(key, value) == value for key, value in where.items()
        )
