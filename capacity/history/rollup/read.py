"""Reads a cluster's consumption on a day, from the daily summaries if possible, else from the spans."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from django.db.models import F, Max, Q, QuerySet

from capacity.accounting.consumption import Consumption, NodeHours
from capacity.accounting.node_cpus import POLICY_LABEL
from capacity.accounting.periods import Period, day_bounds, day_of, holes
from capacity.errors import UllageError
from capacity.history.models import Cluster
from capacity.history.rollup.measure import measure, measure_each
from capacity.history.rollup.models import DaySummary
from capacity.history.rollup.node_hours import measure_nodes, regroup
from capacity.history.rollup.update import LEAST_SECONDS
from capacity.history.times import reporting_zone

_LONGEST_DAY = 2 * 24 * 3600
_MOST_STEPS = 25  # that are measured at once


class ExpiredError(UllageError):
    """The query needs spans that have expired."""


class Stretch(NamedTuple):
    """A part of a day that is read from one summary or, without one, from the spans."""

    period: Period
    summary: DaySummary | None = None
    is_finished: bool = False  # the summary has its nodes' hours and its assets


def _summaries(cluster: Cluster) -> QuerySet[DaySummary]:
    found = DaySummary.objects.filter(cluster=cluster).order_by("start").defer("node_hours", "assets")
    return found.annotate(is_finished=Q(assets__isnull=False))


def _stretch_of(summary: DaySummary) -> Stretch:
    return Stretch(Period(summary.start, summary.end), summary, bool(summary.is_finished))  # type: ignore[attr-defined]


def summed_stretches(cluster: Cluster, since: int) -> list[Stretch]:
    """Lists the summaries that end after a time, without loading their sums."""
    return list(map(_stretch_of, _summaries(cluster).filter(end__gt=since).defer("sums", "cpu_levels")))


def recent_cutoffs(now: int) -> dict[int, int]:
    """Returns, by cluster id, where the summaries end, if they are about to be added to.

    That is so for a cluster that is being collected. Whoever counts only up to there reads none of its pods.
    """
    summaries = DaySummary.objects.filter(
        cluster__last_snapshot__gt=now - LEAST_SECONDS,
        start__gt=now - _LONGEST_DAY,
        end__gt=F("cluster__last_snapshot") - LEAST_SECONDS,
    )
    return dict(summaries.values_list("cluster_id").annotate(Max("end")))


class ConsumptionReader:
    """Reads the days of one period with one query, plus those for any time that is not summed yet."""

    def __init__(
        self,
        cluster: Cluster,
        observed: Period,
        period: Period,
        *,
        with_levels: bool,
        steps: Sequence[int] = (),
    ) -> None:
        """`steps` are the times at which the caller will divide the period. It then reads them in order."""
        self._steps = steps
        self._ahead: dict[tuple[Period, bool, frozenset[str]], Consumption] = {}
        self._cluster = cluster
        self._observed = observed  # time outside it is not counted
        self._with_levels = with_levels
        self._zone = reporting_zone()
        self._period = period
        self.other_zones: set[str] = set()  # of the stranded days that have been read

    @cached_property
    def _stored(self) -> list[DaySummary]:
        summaries = _summaries(self._cluster).filter(
            start__gt=self._period.start - _LONGEST_DAY, start__lt=self._period.end + _LONGEST_DAY
        )
        return list(summaries if self._with_levels else summaries.defer("cpu_levels"))

    @property
    def summary_ids(self) -> list[int]:
        return [each.pk for each in self._stored]

    @cached_property
    def _summaries(self) -> list[DaySummary]:
        return [each for each in self._stored if each.zone == self._zone.key]

    @cached_property
    def _stranded(self) -> list[DaySummary]:
        """The days that were summed in an earlier reporting zone, and whose spans have expired."""
        horizon = self._cluster.expired_before or 0
        return [each for each in self._stored if each.zone != self._zone.key and each.start < horizon]

    def read(self, part: Period, label_keys: Collection[str] = (), *, by_node: bool = False) -> Consumption:
        """Returns the consumption in `part` of one day, with nodes classed by at least `label_keys`."""
        stretches = self.stretches(part, by_node=by_node)
        return Consumption.total([self.read_stretch(each, label_keys, by_node=by_node) for each in stretches])

    def read_stretch(
        self, stretch: Stretch, label_keys: Collection[str] = (), *, by_node: bool = False
    ) -> Consumption:
        if stretch.summary:
            return self._unpack(stretch.summary, label_keys)
        key = stretch.period, by_node, frozenset(label_keys)
        if key not in self._ahead:
            edges = self._edges_from(stretch.period)
            measured = measure_each(self._cluster, edges, by_node=by_node, label_keys=label_keys)
            self._ahead = {
                (Period(*ends), *key[1:]): each for ends, each in zip(pairwise(edges), measured, strict=True)
            }
        return self._ahead.pop(key)

    def _edges_from(self, period: Period) -> list[int]:
        """Returns the period's ends, and those of the steps that follow it on the same day."""
        place = bisect_left(self._steps, period.end)
        if place == len(self._steps) or self._steps[place] != period.end:
            return list(period)
        last = min(day_bounds(day_of(period.start, self._zone), self._zone).end, self._observed.end)
        return [*period, *(at for at in self._steps[place + 1 : place + _MOST_STEPS] if at <= last)]

    def node_hours(self, stretch: Stretch) -> Iterator[NodeHours]:
        stored = stretch.summary.unpack_nodes() if stretch.summary and stretch.is_finished else None
        return measure_nodes(self._cluster, *stretch.period) if stored is None else stored

    def add_levels(self, used: Consumption, stretch: Stretch) -> None:
        """Gives consumption that was stored without `cpu_levels` its summary's, if they are needed."""
        if self._with_levels and stretch.summary:
            for key, tenant in stretch.summary.unpack(with_levels=True).tenants.items():
                if key in used.tenants:
                    used.tenants[key].cpu_levels = tenant.cpu_levels

    def require_spans(self, start: int, need: str) -> None:
        """Raises `ExpiredError` if any span from `start` on has expired. `need` names what needs them."""
        horizon = self._cluster.expired_before
        if horizon is None:
            return
        # A stranded day that outlasts the horizon is counted whole, so spans must not count its end again.
        horizon = max([horizon, *(each.end for each in self._stranded)])
        if start < horizon:
            earliest = datetime.fromtimestamp(horizon, self._zone).isoformat()
            raise ExpiredError(
                f"{need} needs each pod's history, which cluster {self._cluster.name!r} has only since "
                f"{earliest}. Start there, or ask for whole days by cluster, namespace, team or cost-center."
            )

    def stretches(self, part: Period, *, by_node: bool = False) -> list[Stretch]:
        """Divides what was observed of `part` of one day by where it is read from."""
        observed = part.within(*self._observed)
        if by_node:
            self.require_spans(observed.start, "Sharing idle by node")
            return [Stretch(observed)]
        found = [
            each for each in self._summaries if observed.start <= each.start and each.end <= observed.end
        ]
        covered = [Period(each.start, each.end) for each in found + self._stranded]
        if self._stranded and part != day_bounds(day_of(part.start, self._zone), self._zone):
            self.require_spans(observed.start, "A part of a day")
        # A stranded day cannot be cut, so all of it goes to the day that holds its middle.
        for each in self._stranded:
            if part.start <= (each.start + each.end) // 2 < part.end:
                found.append(each)
                self.other_zones.add(each.zone)
        stretches = list(map(_stretch_of, found))
        for hole in holes(observed, covered):
            self.require_spans(hole.start, "A part of a day")
            stretches.append(Stretch(hole))
        return stretches

    def _unpack(self, summary: DaySummary, label_keys: Collection[str]) -> Consumption:
        used = summary.unpack(with_levels=self._with_levels)
        if not (missing := used.omitted_labels.intersection(label_keys)):
            return used
        if (nodes := summary.unpack_nodes()) is not None:
            regroup(used, nodes, {*label_keys, POLICY_LABEL})
            return used
        if summary.start < (self._cluster.expired_before or 0):
            day = day_of(summary.start, self._zone)
            raise ExpiredError(
                f"A price selects nodes by the label {min(missing)!r}. Cluster {self._cluster.name!r} was "
                f"summed without that label on {day}, by an earlier release, and its pods' history of that "
                "day has expired. Ask for a later period, or let that price start later."
            )
        return measure(self._cluster, summary.start, summary.end, label_keys=label_keys)
