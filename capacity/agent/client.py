"""Calls an Ullage server with a token. The node agent and `ullage push` both send through this."""

import http.client
import json
import os
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Collection, Mapping
from email.message import Message
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from capacity.errors import UllageError

_CLOCK_TOLERANCE = 2  # a `Date` header has whole seconds
_MAX_REPLY_BYTES = 1 << 20


class NotDelivered(UllageError):
    """The server did not take the request, but may take a later one."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Misconfigured(NotDelivered):
    """The address or the token is wrong, so waiting is unlikely to help."""


class Rejected(NotDelivered):
    """Ullage itself, and not a proxy, refused what was sent. `fields` names the parts at fault."""

    def __init__(self, message: str, fields: Collection[str]) -> None:
        super().__init__(message)
        self.fields = fields


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses redirects, which would hand the token to another address."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class ServerClient:
    """`role` is that of the token, and `subject` is what messages call the thing that is sent."""

    def __init__(self, server: str, *, token_file: Path | None, role: str, subject: str) -> None:
        self.server = _checked_address(server)
        self.clock_offset = 0  # the server's time less ours
        self._token_file = token_file
        self._role, self._subject = role, subject
        self._make_token = f"Make one with `ullage token create --name {role}s --role {role} --cluster NAME`."
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._token()

    def request(
        self,
        route: str,
        query: Mapping[str, str | int],
        body: bytes | None = None,
        *,
        expect: int,
        timeout: float,
        content_type: str = "application/json",
    ) -> bytes:
        """Posts `body`, or gets the route without one. Any other status raises `NotDelivered`."""
        headers = {
            "Authorization": f"Bearer {self._token()}",
            "Content-Type": content_type,
            "Accept": "application/json",
            "User-Agent": f"ullage-{self._role}",
        }
        url = self.server + route + (f"?{urlencode(query)}" if query else "")
        try:
            with self._opener.open(urllib.request.Request(url, body, headers), timeout=timeout) as response:
                self._set_clock(response.headers)
                status, reply = response.status, response.read(_MAX_REPLY_BYTES)
                if response.length and len(reply) < _MAX_REPLY_BYTES:
                    raise ConnectionError("its answer was cut short")
        except urllib.error.HTTPError as error:
            with error:
                self._set_clock(error.headers)
                raise self._refusal(error) from None
        except (OSError, http.client.HTTPException) as error:
            raise self._unreachable(getattr(error, "reason", None) or error, error) from error
        if status != expect:  # such as a proxy's sign-in page
            raise self.not_ullage(status)
        return bytes(reply)

    def not_ullage(self, status: int) -> Misconfigured:
        return Misconfigured(f"{self.server} answered HTTP {status}, as Ullage does not. Check --server.")

    def _token(self) -> str:
        """Reads the token for each request, so that a mounted Secret can be rotated."""
        source = self._token_file or "ULLAGE_TOKEN"
        try:
            text = self._token_file.read_text("utf-8-sig") if self._token_file else os.getenv("ULLAGE_TOKEN")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not text")
            raise Misconfigured(f"Cannot read the token from {source}: {cause}.") from error
        token = (text or "").strip()
        if not token:
            raise Misconfigured(f"There is no token in {source}. {self._make_token}")
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise Misconfigured(f"{source} must hold the token and nothing else. {self._make_token}")
        return token

    def _set_clock(self, headers: Message) -> None:
        try:
            offset = int(parsedate_to_datetime(headers.get("Date", "")).timestamp()) - int(time.time())
        except ValueError:
            return
        self.clock_offset = offset if abs(offset) > _CLOCK_TOLERANCE else 0

    def _unreachable(self, cause: object, error: Exception) -> NotDelivered:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Misconfigured(
                f"The certificate of {self.server} is not trusted: {cause.verify_message}. "
                "For a private authority, name its certificate in SSL_CERT_FILE."
            )
        if isinstance(cause, ssl.SSLError) and cause.reason in (
            "WRONG_VERSION_NUMBER",
            "RECORD_LAYER_FAILURE",
        ):
            return Misconfigured(f"{self.server} does not speak TLS. Check --server.")
        reason = cause if isinstance(error, OSError) else "its answer was not HTTP"
        return NotDelivered(f"Cannot reach {self.server}: {reason}.")

    def _refusal(self, error: urllib.error.HTTPError) -> NotDelivered:
        detail, fields = _explanation(error)
        message = f"{self.server} refused the {self._subject} (HTTP {error.code}). {detail}".strip()
        if error.code == 401:
            return Misconfigured(f"{message} The {self._role} needs a valid token of the {self._role} role.")
        if error.code == 403:
            return Misconfigured(message)
        if error.code < 400:
            return Misconfigured(f"{message} That is a redirect: give --server the final address.")
        if detail and error.code in (400, 409, 413):
            return Rejected(message, fields)
        if error.code == 404:
            return Misconfigured(
                f"{message} Check --server, and that the server is no older than this program."
            )
        if error.code == 413:
            message += " A proxy in front of Ullage limits the size of requests. Raise its limit."
        pause = error.headers.get("Retry-After", "")
        return NotDelivered(message, int(pause) if pause.isdecimal() and len(pause) < 6 else 0)


def _explanation(error: urllib.error.HTTPError) -> tuple[str, list[str]]:
    """Returns the `detail` and `fields` of Ullage's reply. Any other body could echo the token."""
    try:
        reply = json.loads(error.read(4096))
        fields = reply.get("fields", {})
        # With one field at fault, `detail` repeats its name before its text.
        detail = next(iter(fields.values()))[0] if len(fields) == 1 and error.code == 409 else reply["detail"]
        return " ".join(detail.split()), list(fields)
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError, AttributeError):
        return "", []


def _checked_address(server: str) -> str:
    try:
        parts = urlsplit(server)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not server.isascii() or any(mark in server for mark in "@?# "):
        raise Misconfigured("--server must be Ullage's address alone, such as https://ullage.example.com.")
    return server.rstrip("/")
