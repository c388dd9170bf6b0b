"""Reads the present of several clusters with one query for each kind of row."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from django.db.models import F, QuerySet

from capacity.accounting.snapshot import CLUSTER_SCOPED_KINDS
from capacity.history.models import CurrentTally, FirstSync, Level, ObjectSpan, PodSpan

# By cluster id: pairs of a name or a namespace, and JSON.
Rows = dict[int, list[tuple[str, str]]]


class SharedReader:
    """Serves the views of `history.read.read_together`. It reads for all when the first one asks.

    `scopes` gives the namespaces to read by cluster id, with None for all.
    """

    def __init__(self, scopes: Mapping[int, frozenset[str] | None]) -> None:
        self.scopes = scopes
        self._tallies: dict[Level, Rows] = {}
        self._objects: dict[tuple[str, str], Rows] = {}

    @cached_property
    def first_syncs(self) -> dict[int, set[tuple[str, str]]]:
        found = defaultdict(set)
        rows = FirstSync.objects.filter(cluster__in=self.scopes)
        for cluster_id, kind, namespace in rows.values_list("cluster_id", "kind", "namespace"):
            found[cluster_id].add((kind, namespace))
        return found

    @cached_property
    def with_lapsed_pods(self) -> set[int]:
        """The ids of the clusters in which a pod has outlasted the grace period of its deletion."""
        deleting = PodSpan.objects.filter(cluster__in=self.scopes, charged_until__isnull=False).current()
        lapsed = deleting.filter(charged_until__lt=F("cluster__last_snapshot"))
        return set(lapsed.values_list("cluster_id", flat=True))

    def tallies(self, level: Level) -> Rows:
        """Only a cluster that is read whole has the tallies of its nodes, and its own."""
        if level not in self._tallies:
            rows = CurrentTally.objects.filter(level=level)
            self._tallies[level] = self._read(rows, "name", whole_only=level != Level.NAMESPACE)
        return self._tallies[level]

    def objects(self, kind: str, containing: str) -> Rows:
        if (kind, containing) not in self._objects:
            spans = ObjectSpan.objects.filter(kind=kind).current()
            spans = spans.filter(namespace="") if kind in CLUSTER_SCOPED_KINDS else spans
            spans = spans.filter(data__contains=containing) if containing else spans
            self._objects[kind, containing] = self._read(
                spans, "name" if kind == "Namespace" else "namespace"
            )
        return self._objects[kind, containing]

    def _read(self, rows: QuerySet[Any], column: str, *, whole_only: bool = False) -> Rows:
        found: Rows = defaultdict(list)
        values = rows.values_list("cluster_id", column, "data")
        whole = [cluster_id for cluster_id, scope in self.scopes.items() if scope is None]
        for cluster_id, name, data in (
            *values.filter(cluster__in=whole),
            *(() if whole_only else self._narrowed(values, column)),
        ):
            found[cluster_id].append((name, data))
        return found

    def _narrowed(self, values: QuerySet[Any, Any], column: str) -> Iterator[tuple[int, str, str]]:
        """Yields the rows of each cluster's own namespaces, and those that are in no namespace."""
        scopes = {cluster_id: scope | {""} for cluster_id, scope in self.scopes.items() if scope is not None}
        names = sorted(set().union(*scopes.values()))
        rows = values.filter(cluster__in=scopes, **{f"{column}__in": names})
        return (row for row in rows if row[1] in scopes[row[0]])
