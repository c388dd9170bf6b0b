"""Catches up with one kind by watching from a stored resourceVersion."""

import contextlib
import enum
from dataclasses import dataclass

import msgspec

from capacity.kube.errors import Expired, Refused, Unavailable
from capacity.kube.live.client import Client
from capacity.kube.live.findings import Findings
from capacity.kube.live.wire import Header, Page, position

IDLE_ROUNDS = 3
SALVAGE_ROUNDS = 3  # under churn the oldest replayable version moves on while we ask for it


class Outcome(enum.Enum):
    WHOLE = enum.auto()  # every event up to the target was seen
    SALVAGED = enum.auto()  # the target was reached, but early events were lost
    ABANDONED = enum.auto()
    REFUSED = enum.auto()  # the account may not watch


@dataclass(frozen=True)
class Mark:
    position: int | None
    at: int


def storage_mark(client: Client, path: str) -> Mark:
    """Where the cluster's storage stands. Only a restore moves it backwards."""
    reply = client.get(path, Page, {"limit": 1})
    return Mark(position(reply.body.metadata.resource_version), reply.at)


def cache_mark(client: Client, path: str) -> Mark:
    """Where the kind's watch cache stands, and so how far a watch can get. No object is named `-`."""
    reply = client.get(path, Page, {"resourceVersion": "0", "fieldSelector": "metadata.name=-"})
    return Mark(position(reply.body.metadata.resource_version), reply.at)


class Replay:
    """Feeds `findings` the events after `since`, up to and including `target`."""

    def __init__(self, client: Client, path: str, findings: Findings, *, since: int, target: int) -> None:
        self._client = client
        self._path = path
        self._findings = findings
        self._position = since
        self._target = target

    def run(self) -> Outcome:
        idle = skips = 0
        while self._position < self._target:
            before = self._position
            try:
                self._watch()
            except Expired as error:
                skips += 1
                if error.floor is None or error.floor <= self._position or skips > SALVAGE_ROUNDS:
                    return Outcome.ABANDONED
                self._position = error.floor
            except Refused:
                return Outcome.REFUSED
            except (Unavailable, msgspec.DecodeError):
                pass  # a stream may end at any moment: go on from its last whole event
            idle = 0 if self._position > before else idle + 1
            if idle == IDLE_ROUNDS:
                return Outcome.ABANDONED
        return Outcome.SALVAGED if skips else Outcome.WHOLE

    def _watch(self) -> None:
        with contextlib.closing(self._client.watch(self._path, self._position)) as events:
            for event in events:
                reached = position(msgspec.json.decode(event.object, type=Header).metadata.resource_version)
                if reached is None:
                    return
                if reached <= self._target:  # a later event is left for the next snapshot
                    if event.type == "DELETED":
                        self._findings.remove(event.object)
                    elif event.type != "BOOKMARK":
                        self._findings.add([event.object])
                self._position = max(self._position, reached)
                if reached >= self._target:
                    return
