"""Reads and sends in two threads, so that a server that is slow or away delays no snapshot."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from capacity.accounting.pacing import pause_after
from capacity.accounting.snapshot import Snapshot
from capacity.agent.client import Misconfigured, NotDelivered
from capacity.errors import UllageError
from capacity.push.delivery import Delivery, Discarded
from capacity.push.disk_queue import QueueError
from capacity.push.reading import ClusterReader
from capacity.push.server import Receipt

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 30  # between two tries to reach the server


class Pusher:
    """`interval` overrides the server's."""

    def __init__(self, reader: ClusterReader, delivery: Delivery, *, interval: int | None = None) -> None:
        self._reader, self._delivery, self._queue = reader, delivery, reader.queue
        self._interval = interval
        self._has_news = threading.Event()
        self._needs_list = threading.Event()
        self._logged: dict[str, str] = {}

    @property
    def interval(self) -> int:
        return self._interval or self._queue.state.settings.interval

    def connect(self) -> None:
        """Raises a fault of the set-up only if it has never worked, so that it shows as a failing pod.

        After that, a token that has expired is an outage like any other, and loses nothing.
        """
        try:
            self._delivery.connect()
        except NotDelivered as error:
            if isinstance(error, Misconfigured) and not self._queue.state.has_connected:
                raise

    def push_once(self) -> tuple[Snapshot, Receipt]:
        """Sends what is queued and one new snapshot. If the server is away, that snapshot is queued too."""
        self.connect()
        for _ in range(3):
            with suppress(NotDelivered):  # to make room
                self._delivery.send_queued()
            if self._queue.state.settings.is_paused:
                self._delivery.connect()
            try:
                snapshot = self._read()
            except UllageError:
                with suppress(NotDelivered):
                    self._delivery.send_queued()
                raise
            try:
                receipt = self._delivery.send_queued()
            except Discarded as error:
                if error.is_out_of_order:
                    continue
                raise
            except NotDelivered as error:
                raise NotDelivered(f"{error} Snapshots that wait in the queue: {len(self._queue)}.") from None
            if snapshot and receipt and receipt.outcome != "late":
                return snapshot, receipt
            self._queue.start_again()
        raise UllageError(
            "The server has a later snapshot of this cluster, so this one was not stored. Check the API "
            "server's clock, and that nothing else pushes or imports under this name."
        )

    def run(self, stop: threading.Event) -> None:
        """Runs until `stop` is set. What is under way then is abandoned, which is as safe as a kill."""
        self.connect()
        for work in (self._keep_reading, self._keep_sending):
            threading.Thread(target=work, args=[stop], daemon=True).start()
        stop.wait()
        # The queue may be on a volume that ends with the pod, so what is in it gets a moment to leave.
        deadline = time.monotonic() + 5
        while len(self._queue) and not self._logged.get("sending") and time.monotonic() < deadline:
            time.sleep(0.1)

    def _read(self) -> Snapshot | None:
        try:
            return self._reader.queue_snapshot()
        except Exception as error:
            cause = f"An unexpected {type(error).__name__} stopped it. The sender's log says more."
            with suppress(QueueError):
                self._queue.note_failure(str(error) if isinstance(error, UllageError) else cause)
            raise
        finally:
            self._has_news.set()

    def _keep_reading(self, stop: threading.Event) -> None:
        failures = 0
        while not stop.is_set():
            started = time.monotonic()
            if not self._queue.state.settings.is_paused:
                failures = failures + 1 if self._attempt("reading", self._read_and_log) else 0
            while time.monotonic() - started < pause_after(failures, self.interval):
                if self._needs_list.wait(0.25):
                    self._needs_list.clear()
                    break

    def _read_and_log(self) -> Snapshot | None:
        if snapshot := self._read():
            log.info("Took a snapshot by %s. Queued: %d.", snapshot.mode, len(self._queue))
            self._warn("notices", " ".join(notice.message for notice in snapshot.notices))
        return snapshot

    def _keep_sending(self, stop: threading.Event) -> None:
        failures = 0
        while True:
            self._has_news.clear()
            sent = self._delivery.sent
            if (error := self._attempt("sending", self._delivery.send_queued)) is None:
                failures = 0
                self._has_news.wait()
                continue
            if isinstance(error, Discarded) and error.is_out_of_order:
                self._needs_list.set()
            failures = 1 if self._delivery.sent > sent else failures + 1
            # A busy server says when to come back. Pauses vary, so that a fleet does not return at once.
            pause = getattr(error, "retry_after", 0) * 2 or min(self.interval, 2 ** min(failures - 1, 10))
            if stop.wait(min(pause, _LONGEST_PAUSE) * random.uniform(0.5, 1)):
                return

    def _attempt(self, work: str, call: Callable[[], object]) -> Exception | None:
        try:
            result = call()
        except UllageError as error:
            self._warn(work, f"{error} Trying again.")
            return error
        except Exception as error:
            log.exception("An unexpected error stopped the %s. Trying again.", work)
            return error
        if isinstance(result, Receipt) and self._logged.get(work) != "":
            log.info("Pushing %s to %s.", self._delivery.server.cluster, self._delivery.server.server)
        if result:
            self._warn(work, "")
        return None

    def _warn(self, subject: str, text: str) -> None:
        """Logs a warning when it first appears."""
        if text and text != self._logged.get(subject):
            log.warning("%s", text)
        self._logged[subject] = text
