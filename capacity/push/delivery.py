"""Sends the queued messages, oldest first. One leaves the queue only once the server has answered for it."""

import logging
import time
from contextlib import suppress

from capacity.agent.client import Misconfigured, NotDelivered, Rejected
from capacity.push.disk_queue import DiskQueue, Queued
from capacity.push.server import Receipt, Server

log = logging.getLogger(__name__)

_TRIES_IF_DAMAGED = 3  # it may have been damaged on the way
_CLOCK_TOLERANCE = 300


class Discarded(NotDelivered):
    """The server will never take the oldest message, so it is gone from the queue with all that follow it."""

    def __init__(self, message: str, *, is_out_of_order: bool) -> None:
        super().__init__(message)
        self.is_out_of_order = is_out_of_order  # the server lacks its predecessor, and takes a whole list


class Delivery:
    def __init__(self, queue: DiskQueue, server: Server) -> None:
        self._queue, self.server = queue, server
        self._is_connected = False
        self._damaged = 0
        self._reported = ("", 0)
        self.sent = 0

    def connect(self) -> None:
        settings = self.server.settings()
        if settings.is_read_directly:
            raise Misconfigured(
                f"{self.server.server} reads cluster {self.server.cluster} itself. To push it instead, run "
                f"`ullage cluster add {self.server.cluster} --push --replace` there."
            )
        self._queue.note_settings(settings)
        if settings.is_paused:
            raise NotDelivered(f"Cluster {self.server.cluster} is paused on the server, so nothing is sent.")
        self._is_connected = True

    def send_queued(self) -> Receipt | None:
        """Empties the queue and returns the last receipt, or raises `NotDelivered`."""
        receipt = None
        try:
            if not self._is_connected:
                self.connect()
            while message := self._queue.oldest():
                receipt = self._send(message)
            self._report_failure()
        except Discarded:
            with suppress(NotDelivered):
                self._reported = ("", 0)
                self._report_failure()
            raise
        except NotDelivered:
            self._is_connected = False
            raise
        return receipt

    def _send(self, message: Queued) -> Receipt:
        try:
            receipt = self.server.send(message.body, waited=max(0, int(time.time() - message.queued)))
        except Rejected as error:
            if not self._is_final(error):
                raise
            cause = f"{error} Queued snapshots that were discarded: {self._queue.discard(message)}."
            self._queue.note_failure(cause)  # for the status page, and for the period that is now missed
            raise Discarded(cause, is_out_of_order="follows" in error.fields) from None
        self.sent += 1
        self._damaged = 0
        self._queue.remove(message)
        self._queue.note_settings(receipt.settings)
        if receipt.outcome == "late":
            log.info("The server already has a later snapshot, so it left this one out.")
        return receipt

    def _is_final(self, error: Rejected) -> bool:
        """Returns whether nothing that could be put right on the server would make it take the message."""
        if "body" in error.fields:
            self._damaged += 1
            return self._damaged % _TRIES_IF_DAMAGED == 0
        if "clock" in error.fields:  # the API server's is wrong, unless the server's differs from ours too
            return self.server.clock_offset > -_CLOCK_TOLERANCE
        return "follows" in error.fields or "snapshot" in error.fields

    def _report_failure(self) -> None:
        """Tells the server why no snapshot comes, so that its pages can show the cause."""
        state = self._queue.state
        failure = (state.position.message_id, state.failures)
        if state.failures and failure != self._reported:
            self.server.report_failure(follows=failure[0], failures=state.failures, error=state.error)
            self._reported = failure
