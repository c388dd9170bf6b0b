"""The server's routes for pushed clusters, as a sender calls them."""

import ipaddress
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec

from capacity.agent.client import Misconfigured, ServerClient
from capacity.push.message import VERSION

ROUTE = "/api/v1/push/"
_TIMEOUT = 15
_SEND_TIMEOUT = 300  # the server answers once the snapshot is stored

T = TypeVar("T")
_Seconds = Annotated[int, msgspec.Meta(ge=1)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What the server tells a sender. The defaults hold until it has answered once."""

    version: int  # of the newest format that it reads
    release: str = ""
    interval: _Seconds = 60
    relist_interval: _Seconds = 6 * 3600
    time_zone: str = "UTC"
    namespace_annotations: list[str] = []
    is_paused: bool = False
    wants_use: bool = True
    is_read_directly: bool = False


class Receipt(msgspec.Struct, frozen=True, kw_only=True):
    outcome: Literal["stored", "repeated", "late"]
    settings: Settings
    pods: int | None = None
    rows_written: int = 0
    warnings: list[str] = []


class Server(ServerClient):
    def __init__(self, url: str, cluster: str, *, token_file: Path | None, allow_http: bool = False) -> None:
        super().__init__(url, token_file=token_file, role="collector", subject="snapshot")
        if not (allow_http or _is_private(self.server)):
            raise Misconfigured(
                f"{self.server} would get the token and the snapshots unencrypted. Give an https:// address, "
                "or add --allow-http if the network encrypts them."
            )
        self.cluster = cluster

    def settings(self) -> Settings:
        """Checks the address and the token, at less cost than a snapshot that is refused."""
        reply = self.request(ROUTE, {"cluster": self.cluster}, expect=200, timeout=_TIMEOUT)
        settings = self._decode(reply, Settings)
        if settings.version < VERSION:
            raise Misconfigured(f"{self.server} is older than this program. Upgrade the server first.")
        return settings

    def send(self, body: bytes, *, waited: int = 0) -> Receipt:
        query: dict[str, str | int] = {"cluster": self.cluster, "waited": waited}
        reply = self.request(
            ROUTE, query, body, expect=200, timeout=_SEND_TIMEOUT, content_type="application/octet-stream"
        )
        return self._decode(reply, Receipt)

    def report_failure(self, *, follows: str, failures: int, error: str) -> None:
        body = msgspec.json.encode({"follows": follows, "failures": failures, "error": error})
        self.request(f"{ROUTE}failures/", {"cluster": self.cluster}, body, expect=204, timeout=_TIMEOUT)

    def _decode(self, reply: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply, type=shape)
        except ValueError:
            raise self.not_ullage(200) from None


def _is_private(url: str) -> bool:
    parts = urlsplit(url)
    with suppress(ValueError):
        if ipaddress.ip_address(parts.hostname or "").is_loopback:
            return True
    return parts.scheme == "https" or parts.hostname == "localhost"
