"""Groups like pods, and adds up the seconds for which they held a node."""

from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any

from django.db.models import BigIntegerField, Count, Expression, Max, Min, QuerySet, Sum, Value
from django.db.models.functions import Coalesce, Greatest, Least

from capacity.accounting.periods import Period, day_bounds, day_of
from capacity.accounting.tally import HOLDING
from capacity.history.database import BATCH, batches
from capacity.history.models import Cluster, PodSpan
from capacity.history.times import reporting_zone

# A namespace and the other columns that were grouped by, with `first`, `last` and `seconds`.
Group = dict[str, Any]


class PodGroups:
    """Has the database group the pods of each period, or with `by_day` those of a whole day at once."""

    def __init__(self, cluster: Cluster, window: Period, *, by_day: bool) -> None:
        self._cluster, self._window, self._by_day = cluster, window, by_day
        self._read: tuple[Period, Sequence[str]] | None = None
        self._lives: dict[str, list[tuple[Any, ...]]] = {}  # of that day and those columns, by namespace

    def during(self, period: Period, namespaces: Collection[str], columns: Sequence[str]) -> Iterator[Group]:
        """Yields a namespace's groups in the order in which they ended."""
        zone = reporting_zone()
        day = day_bounds(day_of(period.start, zone), zone).within(*self._window)
        if self._by_day and period.end <= day.end:
            self._load(day, namespaces, columns)
            for name in namespaces:
                yield from _cut(self._lives[name], period)
            return
        start, end = _clipped(period)
        for names in batches(namespaces):
            groups = self._spans(period, names).values("namespace", *columns)
            sums = groups.annotate(first=Min(start), last=Max(end), seconds=Sum(end - start))
            yield from sums.filter(seconds__gt=0).order_by("last").iterator(BATCH)

    def _load(self, day: Period, namespaces: Collection[str], columns: Sequence[str]) -> None:
        if self._read != (day, columns):
            self._read, self._lives = (day, columns), {}
        for names in batches(name for name in namespaces if name not in self._lives):
            self._lives |= {name: [] for name in names}
            lives = self._spans(day, names).values_list(*_clipped(day), "namespace", *columns)
            for start, end, *key, pods in lives.annotate(pods=Count("*")).order_by().iterator(BATCH):
                named = dict(zip(("namespace", *columns), key, strict=True))
                self._lives[key[0]].append((start, end, pods, tuple(key), named))

    def _spans(self, period: Period, namespaces: Collection[str]) -> QuerySet[PodSpan]:
        spans = PodSpan.objects.filter(cluster=self._cluster, category__in=HOLDING, namespace__in=namespaces)
        return spans.during(*period)


def _clipped(period: Period) -> tuple[Expression, Expression]:
    since, until = (Value(at, BigIntegerField()) for at in period)
    return Greatest("start", since), Least(Coalesce("end", until), until)


def _cut(lives: list[tuple[Any, ...]], period: Period) -> list[Group]:
    since, until = period
    groups: dict[tuple[Any, ...], Group] = {}
    for start, end, pods, key, named in lives:
        if start < until and end > since:
            first, last = start if start > since else since, end if end < until else until
            if group := groups.get(key):
                group["first"], group["last"] = min(group["first"], first), max(group["last"], last)
                group["seconds"] += (last - first) * pods
            else:
                groups[key] = {**named, "first": first, "last": last, "seconds": (last - first) * pods}
    return sorted(filter(itemgetter("seconds"), groups.values()), key=itemgetter("last"))
