"""A message is one snapshot on its way to the server. docs/push.md describes the format.

It is gzipped JSON Lines: a header, and then a line for each object, use sample and node report. Fields may
be added within a version, and a reader ignores those that it does not know.
"""

import gzip
import io
import secrets
import zlib
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct, field
from msgspec.structs import replace

from capacity.accounting.kinds import BY_KIND
from capacity.accounting.pods import Pod, Shape
from capacity.accounting.snapshot import Coverage, DeletedObject, Item, Listing, Notice, Snapshot
from capacity.errors import UllageError
from capacity.kube.decode.values import LATEST_TIME, MAX_COUNT, ValueCache
from capacity.kube.metrics import Measured, PodUse
from capacity.kube.podresources.errors import InvalidReport
from capacity.kube.podresources.report_format import dump_report, parse_report
from capacity.push import checks
from capacity.textfiles import MIB

KIND = "UllageSnapshot"
VERSION = 1
MAX_BYTES = 32 * MIB  # as it is sent
MAX_UNPACKED_BYTES = 512 * MIB
MAX_LINE_BYTES = 16 * MIB
MAX_LINES = 1_000_000

_Id = Annotated[str, Meta(max_length=64)]
_Time = Annotated[int, Meta(ge=0, le=LATEST_TIME)]
_Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]


class InvalidMessage(UllageError):
    field = "body"


class MessageTooNew(InvalidMessage):
    field = "version"


class MessageTooLarge(InvalidMessage):
    status = 413

    def __init__(self, excess: str) -> None:
        super().__init__(f"The snapshot {excess}, which is the limit. Send fewer namespaces under one name.")


class Message(Struct, kw_only=True):
    snapshot: Snapshot
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    follows: str = ""  # the message whose state this one changes; empty if it stands alone
    # Where a complete listing leaves unchanged objects out, the UIDs that are no longer in it, by kind.
    vanished: dict[str, set[str]] = {}
    namespaces: list[str] = []  # those to which the sender is limited
    annotation_keys: list[str] = []  # those that it read of each namespace
    use: Measured | None = None
    failures: int = 0  # attempts that gave no snapshot since the previous message
    error: str = ""  # the last one's cause


class _Version(Struct):
    kind: str = ""
    version: int = 0


class _Listing(Struct, omit_defaults=True):
    is_complete: bool = False
    namespaces: frozenset[str] | None = None
    unreadable: set[str] = set()
    made_up: set[str] = set()
    vanished: set[str] | None = None


class _Header(Struct, kw_only=True, omit_defaults=True):
    kind: str
    version: int
    id: Annotated[_Id, Meta(min_length=1)]
    follows: _Id = ""
    at: _Time
    mode: Literal["list", "replay", "import"]
    coverage: Coverage
    cluster_uid: Annotated[str, Meta(max_length=255)] = ""
    cluster_version: str = ""
    namespaces: list[str] = []
    annotation_keys: list[str] = []
    listings: dict[str, _Listing] = {}
    notices: list[Notice] = []
    use_problem: str | None = None  # null if use was not measured
    failures: _Count = 0
    error: str = ""


class _Object(Struct, array_like=True, tag="object"):
    kind: str
    value: Raw


class _Passed(_Object, tag="passed"):
    pass


class _Deleted(_Object, tag="deleted"):
    at: _Time | None


class _Use(Struct, array_like=True, tag="use"):
    namespace: str
    pod: str
    nanocores: dict[str, int]
    millibytes: dict[str, int]
    at: int | None


class _NodeReport(Struct, array_like=True, tag="node-report"):
    value: Raw


_Line = _Object | _Passed | _Deleted | _Use | _NodeReport
_encode = msgspec.json.Encoder(order="deterministic").encode
_decode_line = msgspec.json.Decoder(_Line).decode
_decoders = {kind: msgspec.json.Decoder(each.model).decode for kind, each in BY_KIND.items()}


def dump_message(message: Message) -> bytes:
    """Raises `MessageTooLarge` if a server would refuse it."""
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=6, mtime=0) as file:
        for line in _limited(_encode(each) + b"\n" for each in _lines(message)):
            file.write(line)
    check_size(packed.tell())
    return packed.getvalue()


def parse_message(body: bytes) -> Message:
    """Raises `InvalidMessage`."""
    check_size(len(body))
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            lines = map(checks.storable, _limited(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")))
            reader = _Reader(_read_header(next(lines, b"{}")))
            for line in lines:
                reader.add(_decode_line(line))
        checks.check_listings(reader.message.snapshot.listings)
    except (OSError, EOFError, zlib.error):
        raise InvalidMessage("The body is not gzipped, or is damaged or cut short.") from None
    except (ValueError, RecursionError, InvalidReport) as error:
        raise InvalidMessage(f"The snapshot is malformed: {str(error)[:200]}.") from None
    return reader.message


def encode_item(item: Item) -> bytes:
    """A kubelet's message is not stored, and can quote a registry's address with its credentials."""
    has_message = isinstance(item, Pod) and item.node and item.waiting_message
    return _encode(replace(item, waiting_message="") if has_message else item)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise MessageTooLarge(f"is larger than {MAX_BYTES // MIB} MiB")


def _limited(lines: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for number, line in enumerate(lines, 1):
        size += len(line)
        if size > MAX_UNPACKED_BYTES:
            raise MessageTooLarge(f"unpacks to more than {MAX_UNPACKED_BYTES // MIB} MiB")
        if len(line) > MAX_LINE_BYTES:
            raise MessageTooLarge(f"has a line of more than {MAX_LINE_BYTES // MIB} MiB")
        if number > MAX_LINES:
            raise MessageTooLarge(f"has more than {MAX_LINES:,} objects and samples")
        yield line


def _lines(message: Message) -> Iterator[_Header | _Line]:
    snapshot = message.snapshot
    yield _Header(
        kind=KIND,
        version=VERSION,
        id=message.id,
        follows=message.follows,
        at=snapshot.at,
        mode=snapshot.mode,
        coverage=snapshot.coverage,
        cluster_uid=snapshot.cluster_uid,
        cluster_version=snapshot.version,
        namespaces=message.namespaces,
        annotation_keys=message.annotation_keys,
        listings={
            each.kind: _Listing(
                each.is_complete,
                each.namespaces,
                each.unreadable,
                each.made_up,
                message.vanished.get(each.kind),
            )
            for each in snapshot.listings
        },
        notices=snapshot.notices,
        use_problem=None if message.use is None else message.use.problem,
        failures=message.failures,
        error=message.error,
    )
    for listing in snapshot.listings:
        yield from (_Object(listing.kind, Raw(encode_item(item))) for item in listing.items)
        yield from (_Passed(listing.kind, Raw(encode_item(item))) for item in listing.passed)
        yield from (_Deleted(listing.kind, Raw(encode_item(gone.item)), gone.at) for gone in listing.gone)
    if message.use is not None:
        yield from (_Use(namespace, name, *use) for (namespace, name), use in message.use.pods.items())
    yield from (_NodeReport(Raw(dump_report(report).strip())) for report in snapshot.node_reports)


def _read_header(line: bytes) -> _Header:
    found = msgspec.json.decode(line, type=_Version)
    if found.kind != KIND:
        raise InvalidMessage(f"This is not what `ullage push` sends: its `kind` is not {KIND}.")
    if found.version != VERSION:
        raise MessageTooNew(
            f"The snapshot has version {found.version}, and this Ullage reads version {VERSION}. "
            "Upgrade the server before the clusters that push to it."
        )
    header = msgspec.json.decode(line, type=_Header)
    if unknown := sorted(header.listings.keys() - BY_KIND.keys()):
        raise MessageTooNew(f"This version does not know the kind {unknown[0][:63]!r}. Upgrade the server.")
    has_changes = header.coverage == "replayed" or any(
        each.vanished is not None for each in header.listings.values()
    )
    if (has_changes or header.mode == "replay") and (not header.follows or header.mode == "import"):
        raise ValueError("it holds only changes, but follows no other message")
    return header


class _Reader:
    def __init__(self, header: _Header) -> None:
        self._listings = {
            kind: Listing(
                kind=kind,
                is_complete=each.is_complete,
                namespaces=each.namespaces,
                unreadable=each.unreadable,
                made_up=each.made_up,
            )
            for kind, each in header.listings.items()
        }
        self._shapes: dict[bytes, Shape] = {}
        self._values = ValueCache()
        self.message = Message(
            snapshot=Snapshot(
                at=header.at,
                listings=list(self._listings.values()),
                mode=header.mode,
                coverage=header.coverage,
                cluster_uid=header.cluster_uid,
                version=header.cluster_version,
                notices=header.notices,
            ),
            id=header.id,
            follows=header.follows,
            vanished={
                kind: each.vanished for kind, each in header.listings.items() if each.vanished is not None
            },
            namespaces=header.namespaces,
            annotation_keys=header.annotation_keys,
            use=None if header.use_problem is None else Measured({}, header.use_problem),
            failures=header.failures,
            error=header.error,
        )

    def add(self, line: _Line) -> None:
        if isinstance(line, _NodeReport):
            self.message.snapshot.node_reports.append(parse_report(bytes(line.value)))
        elif isinstance(line, _Use):
            if self.message.use is None:
                raise ValueError("it has a use sample, but no `use_problem`")
            use = checks.checked_use(PodUse(line.nanocores, line.millibytes, line.at))
            self.message.use.pods[line.namespace, line.pod] = use
        elif (listing := self._listings.get(line.kind)) is None:
            raise ValueError("it has an object of a kind that is not among its `listings`")
        elif isinstance(line, _Deleted):
            listing.gone.append(DeletedObject(self._item(line), line.at))
        else:
            (listing.passed if isinstance(line, _Passed) else listing.items).append(self._item(line))

    def _item(self, line: _Object) -> Item:
        """Replicas share their shape and labels, as they do when a cluster is read."""
        item: Item = checks.checked_item(_decoders[line.kind](line.value))
        if not isinstance(item, Pod):
            return item
        if (key := _encode(item.shape)) not in self._shapes:
            self._shapes[key] = checks.checked_shape(item.shape)
        return replace(item, shape=self._shapes[key], labels=self._values.mapping(item.labels, "labels"))
