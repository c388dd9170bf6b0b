"""Values that change over time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Generic, TypeVar

T = TypeVar("T")
Interval = tuple[int, int, T]  # start, end (excluded), value
Histograms = dict[str, dict[int, int]]  # by resource, the seconds spent at each level above zero


class Timeline(Generic[T]):
    """The versions of one object. Where two overlap, as after a re-creation, the later one wins."""

    def __init__(self, versions: Iterable[Interval[T]] = ()) -> None:
        self.versions: list[Interval[T]] = []
        for start, end, value in sorted(versions, key=lambda version: version[:2]):
            if self.versions and self.versions[-1][1] > start:
                earlier = self.versions.pop()
                self.versions.append((earlier[0], start, earlier[2]))
            self.versions.append((start, end, value))

    def remembered(self, seconds: int) -> "Timeline[T]":
        """Returns a copy in which each version lasts `seconds` longer, or until the next one starts."""
        return Timeline((start, end + seconds, value) for start, end, value in self.versions)

    def throughout(self, start: int, end: int) -> T | None:
        """Returns the last version if it covers all of a period. That is usual, and quick to tell."""
        if self.versions:
            first, last, value = self.versions[-1]
            if first <= start < end <= last:
                return value
        return None

    def split(self, start: int, end: int) -> Iterator[Interval[T | None]]:
        """Splits a period wherever the version changes. The value is None where there is no version."""
        for first, last, value in self.versions:
            if first >= end:
                break
            if last <= start or first >= last:
                continue
            if first > start:
                yield start, first, None
            yield max(first, start), min(last, end), value
            start = last
        if start < end:
            yield start, end, None


def overlaps(spans: Iterable[Interval[T]]) -> Iterator[Interval[list[T]]]:
    """Cuts time wherever a span starts or ends, and yields the values of each piece in their given order."""
    changes: dict[int, list[tuple[int, T]]] = defaultdict(list)
    for index, (start, end, value) in enumerate(spans):
        if start < end:
            changes[start].append((index, value))
            changes[end].append((index, value))
    active: dict[int, T] = {}
    for start, end in pairwise(sorted(changes)):
        for index, value in changes[start]:
            if index in active:
                del active[index]
            else:
                active[index] = value
        if active:
            yield start, end, [active[index] for index in sorted(active)]


class Levels:
    """Tracks the running sum of amounts that each hold for an interval."""

    def __init__(self) -> None:
        # Amounts are keyed by `id()`, so replicas that last through the whole period share one entry.
        self._amounts: dict[int, Mapping[str, int]] = {}
        self._changes: dict[tuple[int, int], int] = defaultdict(int)

    def hold(self, start: int, end: int, amounts: Mapping[str, int]) -> None:
        key = id(amounts)
        self._amounts[key] = amounts
        self._changes[start, key] += 1
        self._changes[end, key] -= 1

    def seconds_by_level(self, intervals: Iterable[Interval[T]]) -> Iterator[tuple[int, T, Histograms]]:
        """Yields each interval's seconds, value and histograms. Intervals must adjoin and cover all holds."""
        changes = sorted(self._changes.items(), reverse=True)
        levels: dict[str, int] = defaultdict(int)
        for start, end, value in intervals:
            seconds: Histograms = {}
            since: dict[str, int] = {}
            while changes and changes[-1][0][0] < end:
                (at, key), times = changes.pop()
                for name, amount in self._amounts[key].items():
                    if (level := levels[name]) and (lasted := at - since.get(name, start)):
                        histogram = seconds.setdefault(name, {})
                        histogram[level] = histogram.get(level, 0) + lasted
                    levels[name] = level + amount * times
                    since[name] = at
            for name, level in levels.items():
                if level:
                    histogram = seconds.setdefault(name, {})
                    histogram[level] = histogram.get(level, 0) + end - since.get(name, start)
            yield end - start, value, seconds


def unused(limits: Mapping[str, int], levels: Histograms, seconds: int) -> dict[str, int]:
    """Returns, by resource, the unit-seconds by which its level was below its limit."""
    return {
        name: limit * seconds - sum(min(level, limit) * time for level, time in levels.get(name, {}).items())
        for name, limit in limits.items()
    }


def exceeded(limits: Mapping[str, int], levels: Histograms) -> dict[str, int]:
    """Returns, by resource, the unit-seconds by which its level was above its limit."""
    return {
        name: sum(max(0, level - limits.get(name, 0)) * time for level, time in times.items())
        for name, times in levels.items()
    }
