"""Makes read-only requests to an API server. They are retried, gzipped, and bounded in time and size."""

import contextlib
import http.client
import itertools
import random
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Generic, Self, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3

from capacity.kube.errors import CredentialsError, KubeError, OutOfTime, Stalled, Unavailable
from capacity.kube.live import failures
from capacity.kube.live.connection import Connection
from capacity.kube.live.transport import Transport
from capacity.kube.live.wire import Event, ListPage, Status

T = TypeVar("T")
Query = dict[str, str | int]

PAGE_SIZE = 500
MAX_REPLY_BYTES = 256 << 20  # after decompression; a page of ordinary pods has about 5 MiB
WATCH_SECONDS = 3  # the shortest watch that gets a bookmark
# Decoding a page holds the interpreter's lock, so the request for the next is first given time to go out.
_SENDING_SECONDS = 0.001
_CHUNK_BYTES = 1 << 20
_NETWORK_FAULTS = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError)


@dataclass(frozen=True)
class RetryPolicy:
    """Times are in seconds."""

    total: float = 300  # for everything that one client does
    connect: float = 5
    silence: float = 30  # between two bytes of a reply
    plugin: float = 30
    first_pause: float = 0.25  # doubles with each retry
    retries: int = 3  # a timeout is retried once only
    throttled_retries: int = 10  # where the server says how long to wait


@dataclass(frozen=True)
class Reply(Generic[T]):
    body: T
    at: int  # the server's clock, from the Date header


class Client:
    """Use a client as a context manager. Its time limit starts when it is made. Threads may share it."""

    def __init__(self, connection: Connection, policy: RetryPolicy | None = None) -> None:
        self._connection = connection
        self._policy = policy = policy or RetryPolicy()
        context = connection.resolve()
        self._transports = [Transport(context, plugin_timeout=policy.plugin)]
        self.server = self._transports[0].server
        self.namespace = context.namespace
        self._renewal = threading.Lock()
        self._deadline = time.monotonic() + policy.total
        self._ended = threading.Event()
        self._timer = threading.Timer(policy.total, self.cancel)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._ended.set()
        for transport in self._transports:
            transport.close()

    def cancel(self) -> None:
        """Fails every request, present and future."""
        self._ended.set()
        for transport in self._transports:
            transport.interrupt()

    def get(self, path: str, shape: type[T], query: Query | None = None) -> Reply[T]:
        """Gets `path` and decodes the reply as `shape`, which is any type that msgspec decodes."""

        def attempt(transport: Transport) -> Reply[T]:
            with self._request(transport, path, query or {}, self._policy.silence) as response:
                body = b"".join(self._chunks(response, path, MAX_REPLY_BYTES))
            return Reply(self._decode(body, shape, path), _date(response))

        return self._retrying(attempt)

    def pages(
        self, path: str, query: Query | None = None, *, at: int | None = None
    ) -> Iterator[Reply[ListPage]]:
        """Yields a list's pages, now or `at` a resourceVersion. It fetches one page ahead.

        Raises `Expired` if the server drops the list halfway; the pages so far are then worthless.
        """
        query = (query or {}) | {"limit": PAGE_SIZE}
        exact: Query = {"resourceVersion": at, "resourceVersionMatch": "Exact"} if at else {}
        page = self.get(path, ListPage, query | exact)
        with self.workers(1) as ahead:
            while token := page.body.metadata.continuation:
                following = ahead.submit(self.get, path, ListPage, query | {"continue": token})
                wait([following], _SENDING_SECONDS)
                yield page
                page = following.result()
        yield page

    def watch(self, path: str, since: int) -> Generator[Event, None, None]:
        """Yields events after `since` for a few seconds. More events may remain when it ends."""
        query: Query = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        silence = WATCH_SECONDS + self._policy.connect
        with contextlib.ExitStack() as stack:
            response = self._retrying(
                lambda transport: stack.enter_context(self._request(transport, path, query, silence))
            )
            rest = b""
            for chunk in self._chunks(response, path, None):
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > MAX_REPLY_BYTES // 16:
                    raise failures.garbled(self.server, path)
                for line in filter(bytes.strip, lines):
                    event = self._decode(line, Event, path)
                    if event.type == "ERROR":
                        status = self._decode(event.object, Status, path)
                        message = self._transports[-1].redact(status.message)
                        raise failures.from_status(self.server, path, status.code or 500, message)
                    yield event
            if rest.strip():
                raise failures.garbled(self.server, path)

    @contextlib.contextmanager
    def workers(self, count: int) -> Iterator[ThreadPoolExecutor]:
        """Provides threads for requests. An interrupt does not wait for them."""
        pool = ThreadPoolExecutor(count, thread_name_prefix="kube")
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _retrying(self, attempt: Callable[[Transport], T]) -> T:
        rejected = stalled = False
        for number in itertools.count():
            transport = self._transports[-1]
            try:
                return attempt(transport)
            except CredentialsError:
                if rejected:
                    raise
                rejected = True
                self._renew(transport)
            except Unavailable as error:
                pause = self._pause(error, number)
                if pause is None or (stalled and isinstance(error, Stalled)):
                    raise
                stalled = stalled or isinstance(error, Stalled)
                self._ended.wait(pause)
        raise AssertionError

    def _pause(self, error: Unavailable, number: int) -> float | None:
        """Returns the seconds to wait before the next attempt, or None to give up."""
        if error.retry_after is None:
            allowed, pause = (
                self._policy.retries,
                self._policy.first_pause * 2**number * random.uniform(1, 1.5),
            )
        else:
            allowed, pause = self._policy.throttled_retries, error.retry_after
        return pause if number < allowed and time.monotonic() + pause < self._deadline else None

    def _renew(self, rejected: Transport) -> None:
        with self._renewal:
            if self._transports[-1] is rejected:  # else another thread has just done it
                context = self._connection.resolve()
                transport = Transport(context, plugin_timeout=self._policy.plugin, renew=True)
                if transport.server != self.server:  # the rest would come from another cluster
                    transport.close()
                    return
                self._transports.append(transport)

    @contextlib.contextmanager
    def _request(
        self, transport: Transport, path: str, query: Query, silence: float
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        self._check_time(path)
        timeout = urllib3.Timeout(connect=self._policy.connect, read=silence)
        try:
            response = transport.open(f"{path}?{urlencode(query)}" if query else path, timeout)
        except _NETWORK_FAULTS as error:
            self._check_time(path)
            raise failures.from_network(self.server, path, error) from None
        try:
            if response.status != 200:
                raise self._refusal(transport, response, path)
            yield response
        finally:
            response.close()  # keeps the connection only if the reply was read to its end
            response.release_conn()

    def _refusal(self, transport: Transport, response: urllib3.BaseHTTPResponse, path: str) -> KubeError:
        status = Status()
        with contextlib.suppress(Unavailable):
            status = self._decode(b"".join(self._chunks(response, path, _CHUNK_BYTES)), Status, path)
        message = transport.redact(status.message) if status.kind == "Status" else ""
        retry_after = response.headers.get("Retry-After", "")
        return failures.from_status(self.server, path, response.status, message, retry_after)

    def _chunks(self, response: urllib3.BaseHTTPResponse, path: str, limit: int | None) -> Iterator[bytes]:
        size = 0
        try:
            while chunk := response.read1(_CHUNK_BYTES, decode_content=True):
                size += len(chunk)
                if limit and size > limit:
                    raise failures.garbled(self.server, path)
                yield chunk
        except _NETWORK_FAULTS as error:
            self._check_time(path)
            raise failures.from_network(self.server, path, error) from None

    def _decode(self, body: bytes | msgspec.Raw, shape: type[T], path: str) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._check_time(path)
            raise failures.garbled(self.server, path) from None

    def _check_time(self, path: str) -> None:
        if self._ended.is_set():
            raise OutOfTime(
                f"{self.server} timed out: {failures.subject(path)} had not arrived after "
                f"{self._policy.total:.0f} s. Check the load on the API server and the network."
            ) from None


def _date(response: urllib3.BaseHTTPResponse) -> int:
    try:
        return int(parsedate_to_datetime(response.headers.get("Date", "")).timestamp())
    except ValueError:  # a proxy dropped it
        return int(time.time())
