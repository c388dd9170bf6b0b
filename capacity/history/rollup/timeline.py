"""Values that change over a stretch of time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from capacity.accounting.resources import add_into

T = TypeVar("T")
Interval = tuple[int, int, T]  # start, end (excluded), value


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

    def steps(self, start: int, end: int) -> Iterator[Interval[dict[str, int]]]:
        """Covers a stretch that holds all the others. One dict is reused, so read it before going on."""
        level: dict[str, int] = {}
        for (at, key), times in sorted(self._changes.items()):
            if at > start:
                yield start, at, level
                start = at
            if at < end:
                add_into(level, self._amounts[key], times)
        if start < end:
            yield start, end, level
