"""Catches up with one kind by watching from a stored resourceVersion."""

import contextlib
import enum
import time
from dataclasses import dataclass

import msgspec

from capacity.kube.errors import Expired, Refused, Unavailable
from capacity.kube.live.client import WATCH_SECONDS, Client
from capacity.kube.live.collected import CollectedObjects
from capacity.kube.live.wire import ListPage, position, position_of

IDLE_ROUNDS = 3
SALVAGE_ROUNDS = 3  # under churn the oldest replayable version moves on while we ask for it


class ReplayOutcome(enum.Enum):
    WHOLE = enum.auto()  # every event up to the target was seen
    QUIET = enum.auto()  # nothing was lost, and the server then had no more to say
    SALVAGED = enum.auto()  # the target was reached, but early events were lost
    ABANDONED = enum.auto()
    REFUSED = enum.auto()  # the account may not watch


@dataclass(frozen=True)
class ReplayTarget:
    position: int | None
    at: int


def storage_version(client: Client, path: str) -> ReplayTarget:
    """Returns the current resourceVersion of the cluster's storage. Only a restore lowers it."""
    reply = client.get(path, ListPage, {"limit": 1})
    return ReplayTarget(position(reply.body.metadata.resource_version), reply.at)


def watch_cache_version(client: Client, path: str) -> ReplayTarget:
    """Returns the watch cache's resourceVersion, which a watch can reach. The selector matches nothing."""
    reply = client.get(path, ListPage, {"resourceVersion": "0", "fieldSelector": "metadata.name=-"})
    return ReplayTarget(position(reply.body.metadata.resource_version), reply.at)


class Replay:
    """Feeds `collected` the events after `since`, up to and including `target`.

    A watch on one namespace may never hear of a target that another namespace's event set: the server
    sends a bookmark only for what happens after the watch began. Such a watch ends on silence instead.
    """

    def __init__(
        self, client: Client, path: str, collected: CollectedObjects, *, since: int, target: int
    ) -> None:
        self._client = client
        self._path = path
        self._collected = collected
        self._position = since
        self._target = target
        self._may_miss_target = "/namespaces/" in path

    def run(self) -> ReplayOutcome:
        idle = skips = 0
        while self._position < self._target:
            before = self._position
            try:
                if self._watch() > WATCH_SECONDS - 1 and self._may_miss_target:
                    return ReplayOutcome.SALVAGED if skips else ReplayOutcome.QUIET
            except Expired as error:
                skips += 1
                if error.floor is None or error.floor <= self._position or skips > SALVAGE_ROUNDS:
                    return ReplayOutcome.ABANDONED
                self._position = error.floor
            except Refused:
                return ReplayOutcome.REFUSED
            except (Unavailable, msgspec.DecodeError):
                pass  # a stream may end at any moment: go on from its last whole event
            idle = 0 if self._position > before else idle + 1
            if idle == IDLE_ROUNDS:
                return ReplayOutcome.ABANDONED
        return ReplayOutcome.SALVAGED if skips else ReplayOutcome.WHOLE

    def _watch(self) -> float:
        """Returns for how long the server was silent before it ended the stream cleanly."""
        heard = time.monotonic()
        with contextlib.closing(self._client.watch(self._path, self._position)) as events:
            for event in events:
                reached = position_of(event.object)
                if reached is None:
                    return 0
                if reached <= self._target:  # a later event is left for the next snapshot
                    if event.type == "DELETED":
                        self._collected.remove(event.object)
                    elif event.type != "BOOKMARK":
                        self._collected.add([event.object])
                self._position = max(self._position, reached)
                if reached >= self._target:
                    return 0
                heard = time.monotonic()
        return time.monotonic() - heard
