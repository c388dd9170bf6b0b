"""Reads the kubelet every few seconds, and posts a report when it changes or a heartbeat is due."""

import logging
import random
import time
from collections.abc import Callable
from threading import Event

from msgspec.structs import replace

from capacity.accounting.node_report import NodeReport
from capacity.agent.client import Misconfigured, NotDelivered
from capacity.agent.sender import Sender
from capacity.kube.podresources.errors import KubeletError, KubeletUnavailable

HEARTBEAT = 60  # a report stays fresh for three of these

log = logging.getLogger(__name__)


class Agent:
    def __init__(
        self,
        read: Callable[[], NodeReport],
        sender: Sender,
        *,
        interval: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._read = read
        self._sender = sender
        self._interval = interval
        self._clock = clock
        self._has_read = False
        self._sent: NodeReport | None = None
        self._due = 0.0
        self._failures = 0
        self._last_error = ""

    def run(self, stop: Event) -> None:
        while not stop.wait(self.step()):
            pass

    def step(self) -> float:
        """Reads the kubelet once, and returns the seconds to wait before the next reading.

        A fault of the set-up is raised until that part has worked once, so that it shows as a failing
        pod. After that the agent outlasts everything.
        """
        try:
            report = self._read()
        except KubeletError as error:
            if not (self._has_read or isinstance(error, KubeletUnavailable)):
                raise
            self._warn(str(error))
            return self._interval
        self._has_read = True
        try:
            self._send_if_due(report)
        except NotDelivered as error:
            if self._sent is None and isinstance(error, Misconfigured):
                raise
            self._warn(str(error))
            self._failures += 1
            self._due = 0
            # Spread out, so that a cluster's agents do not return all at once.
            longest = min(HEARTBEAT / 2, self._interval * (1 << min(self._failures - 1, 10)))
            return max(longest * random.uniform(0.5, 1), min(error.retry_after, HEARTBEAT))
        return self._interval

    def _send_if_due(self, report: NodeReport) -> None:
        # In the server's time, which it compares with its own and with the pods'.
        report = replace(report, taken=report.taken + self._sender.clock_offset)
        has_changed = self._sent is None or replace(report, taken=self._sent.taken) != self._sent
        if self._sent and report.taken == self._sent.taken:
            return  # a second report of the same second would count as a replay
        if not (has_changed or self._last_error or self._clock() + self._interval > self._due):
            return
        self._sender.send(report)
        if self._last_error or self._sent is None:
            log.info("Reporting node %s to %s.", report.node, self._sender.server)
        self._sent, self._failures, self._last_error = report, 0, ""
        # A change is sent twice: a report cannot answer for a pod that arrived in the second it was taken.
        self._due = 0 if has_changed else self._clock() + HEARTBEAT * random.uniform(0.9, 1)

    def _warn(self, error: str) -> None:
        if error != self._last_error:
            log.warning("%s Trying again.", error)
        self._last_error = error
