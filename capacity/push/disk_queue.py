"""The messages that the server has not taken yet, and where the next one continues.

Both are in one SQLite file and change in one transaction. So a kill at any moment neither loses a change
nor sends one under two messages.
"""

import fcntl
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from capacity.errors import UllageError
from capacity.push.changes import Changes, Scopes
from capacity.push.message import VERSION
from capacity.push.server import Settings

_TABLES = """
    CREATE TABLE IF NOT EXISTS message (number INTEGER PRIMARY KEY, queued REAL, follows TEXT, body BLOB);
    CREATE TABLE IF NOT EXISTS sent (kind TEXT, uid TEXT, digest BLOB, PRIMARY KEY (kind, uid)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS state (id INTEGER PRIMARY KEY, json BLOB);
"""


class QueueError(UllageError):
    pass


class Position(msgspec.Struct, frozen=True, kw_only=True):
    """Describes the newest message. It is stored, so a new field needs a default."""

    message_id: str = ""  # empty if the next message must stand alone
    at: int = 0
    listed_at: int = 0
    cluster_uid: str = ""
    cursors: dict[str, str] = {}
    scopes: Scopes = {}
    annotations: list[str] = []  # the keys that were read of each namespace


class State(msgspec.Struct, frozen=True, kw_only=True):
    position: Position = Position()
    settings: Settings = Settings(version=VERSION)
    has_connected: bool = False
    failures: int = 0  # attempts since the newest message
    error: str = ""


class Queued(NamedTuple):
    number: int
    queued: float  # when, by this machine's clock
    body: bytes


class DiskQueue:
    """Threads may share it. One process at a time may open its file."""

    def __init__(self, path: Path, *, max_bytes: int) -> None:
        self.path, self.max_bytes = path, max_bytes
        self._lock = threading.RLock()
        if path.is_dir():
            raise QueueError(f"{path} is a folder. Give --queue the name of a file.")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._claim = path.with_name(f"{path.name}.lock").open("w")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._claim.close()
            raise QueueError(
                f"Another `ullage push` uses {path}. Stop it, or give another --queue."
            ) from None
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, check_same_thread=False)
        self.digests: dict[str, dict[str, bytes]] = defaultdict(dict)
        with self._transaction() as database:
            database.executescript(_TABLES)
            row = database.execute("SELECT json FROM state").fetchone()
            self.state = msgspec.json.decode(row[0], type=State) if row else State()
            for kind, uid, digest in database.execute("SELECT kind, uid, digest FROM sent"):
                self.digests[kind][uid] = digest

    def close(self) -> None:
        with self._lock:
            self._database.close()
            self._claim.close()

    def __len__(self) -> int:
        with self._transaction() as database:
            return int(database.execute("SELECT count(*) FROM message").fetchone()[0])

    def is_full(self) -> bool:
        with self._transaction() as database:
            (size,) = database.execute("SELECT total(length(body)) FROM message").fetchone()
        return bool(size >= self.max_bytes)

    def oldest(self) -> Queued | None:
        with self._transaction() as database:
            row = database.execute("SELECT number, queued, body FROM message ORDER BY number").fetchone()
        return Queued(*row) if row else None

    def append(self, body: bytes, *, follows: str, changes: Changes, position: Position) -> bool:
        """Returns False, and stores nothing, if the message that this one follows has been discarded."""
        with self._lock:
            if follows != self.state.position.message_id:
                return False
            state = replace(self.state, position=position, failures=0, error="")
            rows = [(kind, *pair) for kind, digests in changes.digests.items() for pair in digests.items()]
            with self._saving(state) as database:
                database.execute("INSERT INTO message VALUES (NULL, ?, ?, ?)", [time.time(), follows, body])
                database.executemany(
                    "REPLACE INTO sent VALUES (?, ?, ?)", (r for r in rows if r[2] is not None)
                )
                gone = (row[:2] for row in rows if row[2] is None)
                database.executemany("DELETE FROM sent WHERE kind = ? AND uid = ?", gone)
            for kind, uid, digest in rows:
                if digest is None:
                    self.digests[kind].pop(uid, None)
                else:
                    self.digests[kind][uid] = digest
        return True

    def remove(self, message: Queued) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM message WHERE number = ?", [message.number])

    def discard(self, message: Queued) -> int:
        """Removes a message and all that build on it, and returns how many those were."""
        with self._lock:
            with self._transaction() as database:
                query = "SELECT min(number) FROM message WHERE follows = '' AND number > ?"
                (kept,) = database.execute(query, [message.number]).fetchone()
            if kept is None:
                self.start_again()
            with self._transaction() as database:
                return database.execute(
                    "DELETE FROM message WHERE ?1 IS NULL OR number < ?1", [kept]
                ).rowcount

    def start_again(self) -> None:
        """Makes the next message list everything and stand alone."""
        with self._lock:
            with self._saving(replace(self.state, position=Position(at=self.state.position.at))) as database:
                database.execute("DELETE FROM sent")
            self.digests = defaultdict(dict)

    def note_failure(self, error: str) -> None:
        with self._lock:
            # In memory first, because the failure may be that of the disk.
            self.state = replace(self.state, failures=self.state.failures + 1, error=error)
            with self._saving(self.state):
                pass

    def note_settings(self, settings: Settings) -> None:
        with self._lock:
            if (state := replace(self.state, settings=settings, has_connected=True)) != self.state:
                with self._saving(state):
                    pass

    @contextmanager
    def _saving(self, state: State) -> Iterator[sqlite3.Connection]:
        with self._transaction() as database:
            database.execute("REPLACE INTO state VALUES (1, ?)", [msgspec.json.encode(state)])
            yield database
        self.state = state

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise QueueError(
                f"Cannot use the queue {self.path}: {error}. Check that its disk has room. "
                "If the file is damaged, delete it: only what was not yet sent is lost."
            ) from error
