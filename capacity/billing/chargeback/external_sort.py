"""Holds and sorts any number of records in bounded memory, by putting them in temporary files."""

import heapq
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import IO, Any, Generic, Self, TypeVar

T = TypeVar("T")
Key = tuple[Any, ...]

IN_MEMORY = 8000  # records
MOST_RUNS = 160  # that are merged at once
_BATCH = 50
_KEY = itemgetter(0)


class _Runs(Generic[T]):
    """Runs of records in a temporary file that has no name and that only we write."""

    _file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def _write(self, records: Iterable[T]) -> range:
        file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 - closed in `__exit__`
        start = file.tell()
        rest = iter(records)
        while batch := list(islice(rest, _BATCH)):
            data = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
            file.write(len(data).to_bytes(8) + data)
        file.flush()
        return range(start, file.tell())

    def _read(self, run: range) -> Iterator[T]:
        return chain.from_iterable(self._batches(run))

    def _batches(self, run: range) -> Iterator[list[T]]:
        assert self._file
        at = run.start
        while at < run.stop:
            size = int.from_bytes(os.pread(self._file.fileno(), 8, at))
            yield pickle.loads(os.pread(self._file.fileno(), size, at + 8))
            at += 8 + size


class Spool(_Runs[T]):
    """Keeps records in their order, on disk beyond a few thousand. Several readers may iterate at once."""

    def __init__(self, records: Iterable[T] = ()) -> None:
        self._held: list[T] = []
        self._run = range(0)
        for record in records:
            self.append(record)

    def append(self, record: T) -> None:
        self._held.append(record)
        if len(self._held) >= (_BATCH if self._run else IN_MEMORY // 4):
            self._run = range(self._write(self._held).stop)
            self._held = []

    def __iter__(self) -> Iterator[T]:
        return chain(self._read(self._run) if self._run else (), self._held)


class ExternalSort(_Runs[tuple[Key, T]]):
    """Sorts records by key and combines those with equal keys. Each reading merges the sorted runs anew."""

    def __init__(self, records: Iterable[tuple[Key, T]], combine: Callable[[T, T], T]) -> None:
        self._combine = combine
        self._runs: list[range] = []
        pending: dict[Key, T] = {}
        for key, value in records:
            pending[key] = combine(pending[key], value) if key in pending else value
            if len(pending) >= IN_MEMORY:
                self._runs.append(self._write(sorted(pending.items(), key=_KEY)))
                pending.clear()
        self._held = sorted(pending.items(), key=_KEY)
        if self._runs:
            self._runs.append(self._write(self._held))
            self._held = []
        pending.clear()
        while len(runs := self._runs) > MOST_RUNS:
            groups = (runs[at : at + MOST_RUNS] for at in range(0, len(runs), MOST_RUNS))
            self._runs = [self._write(self._merge(group)) for group in groups]

    def __iter__(self) -> Iterator[tuple[Key, T]]:
        return self._merge(self._runs) if self._runs else iter(self._held)

    def _merge(self, runs: list[range]) -> Iterator[tuple[Key, T]]:
        merged = heapq.merge(*map(self._read, runs), key=_KEY)
        latest = next(merged)
        for record in merged:
            if record[0] == latest[0]:
                latest = latest[0], self._combine(latest[1], record[1])
            else:
                yield latest
                latest = record
        yield latest
