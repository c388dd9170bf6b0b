"""Parses an allocation query and calculates its allocation sets."""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from accounts.viewer import Viewer
from capacity.accounting.periods import Period, days
from capacity.billing.api.opencost.activity import ActivityReader
from capacity.billing.api.opencost.allocations import Allocation
from capacity.billing.api.opencost.descriptions import Descriptions
from capacity.billing.api.opencost.filters import Filter
from capacity.billing.api.opencost.properties import Properties, parse_aggregate
from capacity.billing.api.opencost.windows import TRUE, parse_accumulate, parse_window, sets_of
from capacity.billing.chargeback.calculation import Chargeback, clusters_for
from capacity.billing.chargeback.cluster_month import Steps
from capacity.billing.chargeback.coverage import backfill_notice
from capacity.billing.chargeback.query import CostQuery
from capacity.billing.labels import estimated_from
from capacity.billing.matching.bills import Bills
from capacity.billing.terms import load_terms
from capacity.errors import UllageError
from capacity.history.times import reporting_zone
from capacity.kube.decode.annotations import unlisted_message
from capacity.pricing.lines import CLUSTER_LINES, IDLE, UNALLOCATED, Line
from capacity.pricing.sources import ESTIMATES
from capacity.reporting.backfilled import BACKFILL_UNKNOWNS

MOST_ROWS = 100_000  # the reply is one JSON document, held in memory
# These would change the answer in Kubecost, so a client must learn that they had no effect.
_KUBECOST_ONLY = re.compile(r"filter(?!Namespaces)[A-Z][A-Za-z]{1,20}|share(Namespaces|Labels|Cost)")


class AllocationSets(NamedTuple):
    sets: list[tuple[Period, list[Allocation]]]
    currency: str
    warnings: list[str]


def allocation_sets(viewer: Viewer, params: Mapping[str, str], *, with_idle: bool) -> AllocationSets:
    """Calculates each set. As in OpenCost, unknown parameters are ignored and an unknown switch is off."""
    zone = reporting_zone()
    window = parse_window(params.get("window", ""), int(time.time()), zone)
    periods = sets_of(window, params.get("step", ""), parse_accumulate(params), zone)
    question = _AllocationQuery(params, with_idle=with_idle)
    clusters, terms = clusters_for(viewer), load_terms()
    if (params.get("currency") or terms.currency).upper() != terms.currency:
        raise UllageError(f"Invalid 'currency' parameter: costs are in {terms.currency}, and not converted.")
    whole = Period(periods[0].start, periods[-1].end)
    by_day = len(periods) > 2 * len(list(days(*whole, zone)))
    readers = [ActivityReader(viewer, terms, cluster, whole, by_day=by_day) for cluster in clusters]
    bills, steps = Bills(terms), Steps([whole.start, *(each.end for each in periods)])
    sets, rows = [], 0
    sources: set[str] = set()
    backfilled: Counter[str] = Counter()  # seconds, by cluster
    is_revised = any(cluster.revision for cluster in clusters)
    for period in periods:
        allocations: list[Allocation] = []
        if period.seconds:
            result = Chargeback(viewer, question.query(period), terms, clusters, bills=bills, steps=steps)
            allocations = question.gather(result, readers, MOST_ROWS - rows)
            sources.update(result.price_sources)
            if is_revised:
                backfilled += Counter({each.cluster: each.backfilled for each in result.coverage})
        rows += len(allocations)
        sets.append((period, allocations))
    warnings = [f"Estimated from {estimated_from(sources)}."] if sources & ESTIMATES else []
    warnings += (backfill_notice(*each) for each in backfilled.items())
    warnings += [BACKFILL_UNKNOWNS] if backfilled else []
    sums = [row.sums for _, allocations in sets for row in allocations]
    if any(each["unmeasuredSeconds"] for each in sums) and any(each["ramByteUsageHours"] for each in sums):
        warnings.append(
            "Some containers were not measured. Their usage counts as 0, which lowers efficiency."
        )
    if terms.currency != "USD":
        warnings.append(f"Costs are in {terms.currency}, whatever sign the client shows.")
    if "service" in question.aggregate or "services" in question.filter.properties:
        warnings.append("Services are not stored, so no row has one.")
    warnings += map(unlisted_message, question.properties.unlisted)
    if params.get("includeProportionalAssetResourceCosts", "").lower() in TRUE:
        warnings.append("Assets are not supported, so no row has proportionalAssetResourceCosts.")
    if ignored := sorted(name for name in params if params[name] and _KUBECOST_ONLY.fullmatch(name)):
        warnings.append(f"Not supported, and so not applied: {', '.join(ignored)}.")
    return AllocationSets(sets, terms.currency, warnings)


class _AllocationQuery:
    def __init__(self, params: Mapping[str, str], *, with_idle: bool) -> None:
        self.aggregate = parse_aggregate(params.get("aggregate", ""))
        self.filter = Filter(params.get("filter", ""))
        # kubectl-cost sends it empty for every namespace. A list of empty names matches none.
        listed = params.get("filterNamespaces", "")
        self.namespaces = {name.strip() for name in listed.split(",")} if listed else set()
        self.properties = Properties([*self.aggregate, *self.filter.properties])
        has_idle = with_idle and params.get("includeIdle", "").lower() in TRUE
        self.shares_idle = has_idle and params.get("shareIdle", "").lower() in TRUE
        self.idle_by_node = params.get("idleByNode", "").lower() in TRUE
        self.has_metadata = params.get("includeAggregatedMetadata", "").lower() in TRUE
        # Idle belongs to a cluster, so any narrower filter leaves it out.
        self.shows_idle = has_idle and not self.namespaces and self.filter.properties <= {"cluster"}

    def query(self, period: Period) -> CostQuery:
        return CostQuery(
            start=period.start,
            end=period.end,
            group_by=self.properties.group_by,
            idle="share" if self.shares_idle else "separate",
            idle_by_node=self.idle_by_node,
            detail=True,
        )

    def gather(self, result: Chargeback, readers: Sequence[ActivityReader], room: int) -> list[Allocation]:
        chosen, names = [], set()
        for line in result.lines():
            if (name := self._row_name(line)) is not None:
                chosen.append((name, line))
                names.add(name)
            if len(names) > room:
                raise UllageError(
                    f"That makes more than {MOST_ROWS} rows. Aggregate by less, or add a filter."
                )
        descriptions = Descriptions(
            readers,
            Period(result.query.start, result.query.end),
            [line for _, line in chosen],
            self.properties.group_by,
            with_labels=self.has_metadata or "pod" in self.properties.group_by,
        )
        rows: dict[str, Allocation] = {}
        for name, line in chosen:
            described = descriptions.of(line)
            described.properties |= self.properties.of(line.keys)
            row = rows.setdefault(name, Allocation(name, described.properties, described.active))
            row.add(line, described, is_idle=line.group in CLUSTER_LINES)
        return list(rows.values())

    def _row_name(self, line: Line) -> str | None:
        """Returns the name of the row that takes a line, or None if the request leaves the line out."""
        values = self.properties.of(line.keys)
        if not self.filter.accepts(values):
            return None
        if line.group in CLUSTER_LINES:
            return IDLE if self.shows_idle else None
        if self.namespaces and values["namespace"] not in self.namespaces:
            return None
        return "/".join(values.get(each, UNALLOCATED) for each in self.aggregate) or "all"
