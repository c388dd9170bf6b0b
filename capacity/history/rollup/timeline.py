"""Values that change over a stretch of time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

T = TypeVar("T")
Interval = tuple[int, int, T]  # start, end (excluded), value
Histograms = dict[str, dict[int, int]]  # by resource, the seconds spent at each level above zero


class Timeline(Generic[T]):
    """The versions of one named thing. Where two overlap, as a re-created object's may, the later wins."""

    def __init__(self, versions: Iterable[Interval[T]] = ()) -> None:
        self.versions: list[Interval[T]] = []
        for start, end, value in sorted(versions, key=lambda version: version[:2]):
            if self.versions and self.versions[-1][1] > start:
                earlier = self.versions.pop()
                self.versions.append((earlier[0], start, earlier[2]))
            self.versions.append((start, end, value))

    def remembered(self, seconds: int) -> "Timeline[T]":
        """The same, with each version still in force for a while after it ended, or until the next."""
        return Timeline((start, end + seconds, value) for start, end, value in self.versions)

    def split(self, start: int, end: int) -> Iterator[Interval[T | None]]:
        """Cuts a stretch wherever the version changes. The value is None where there is none."""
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


class Levels:
    """The sum at each instant of amounts that each hold for a while."""

    def __init__(self) -> None:
        # Amounts go by identity, so that replicas which last through the whole stretch are only counted.
        self._amounts: dict[int, Mapping[str, int]] = {}
        self._changes: dict[tuple[int, int], int] = defaultdict(int)

    def hold(self, start: int, end: int, amounts: Mapping[str, int]) -> None:
        key = id(amounts)
        self._amounts[key] = amounts
        self._changes[start, key] += 1
        self._changes[end, key] -= 1

    def seconds_by_level(self, stretches: Iterable[Interval[T]]) -> Iterator[tuple[int, T, Histograms]]:
        """For each of some stretches that adjoin and hold all the amounts: its seconds, value and levels."""
        changes = sorted(self._changes.items(), reverse=True)
        levels: dict[str, int] = defaultdict(int)
        for start, end, value in stretches:
            seconds: Histograms = defaultdict(lambda: defaultdict(int))
            since: dict[str, int] = {}
            while changes and changes[-1][0][0] < end:
                (at, key), times = changes.pop()
                for name, amount in self._amounts[key].items():
                    if levels[name] and (lasted := at - since.get(name, start)):
                        seconds[name][levels[name]] += lasted
                    levels[name] += amount * times
                    since[name] = at
            for name, level in levels.items():
                if level:
                    seconds[name][level] += end - since.get(name, start)
            yield end - start, value, seconds


def unused(limits: Mapping[str, int], levels: Histograms, seconds: int) -> dict[str, int]:
    """The sum over each second of how far a resource's level was below its limit."""
    return {
        name: limit * seconds - sum(min(level, limit) * time for level, time in levels.get(name, {}).items())
        for name, limit in limits.items()
    }


def exceeded(limits: Mapping[str, int], levels: Histograms) -> dict[str, int]:
    """The sum over each second of how far a resource's level was above its limit."""
    return {
        name: sum(max(0, level - limits.get(name, 0)) * time for level, time in times.items())
        for name, times in levels.items()
    }
