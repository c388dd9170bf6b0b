"""These structs match what an API server puts around objects. The objects themselves stay raw."""

import re

import msgspec
from msgspec import Raw, Struct, field

# An API server writes only plain strings before an object's version, so the rest need not be read.
_STRINGS = rb'(?:\s*"\w+":\s*"[^"\\]*",)*?\s*'
_LEADING_VERSION = re.compile(rb'\{%b"metadata":\s*\{%b"resourceVersion":\s*"(\d+)"' % (_STRINGS, _STRINGS))


class EnvelopeMetadata(Struct, rename="camel"):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    continuation: str = field(default="", name="continue")


class ObjectHeader(Struct):
    metadata: EnvelopeMetadata


class ListPage(Struct):
    """Every field is required, so that a stray `{}` from a proxy cannot pass for an empty list."""

    kind: str
    metadata: EnvelopeMetadata
    items: list[Raw] | None


class Event(Struct):
    type: str
    object: Raw


class Status(Struct):
    kind: str = ""
    message: str = ""
    code: int = 0


class Version(Struct, rename="camel"):
    git_version: str


def position(resource_version: str) -> int | None:
    """Returns a resourceVersion as a number, or None if the server's versions are not numbers."""
    is_number = resource_version.isascii() and resource_version.isdigit() and len(resource_version) < 40
    return int(resource_version) if is_number else None


def position_of(raw: Raw) -> int | None:
    """Returns the `position` of an object."""
    if leading := _LEADING_VERSION.match(memoryview(raw)):
        return position(leading[1].decode())
    return position(msgspec.json.decode(raw, type=ObjectHeader).metadata.resource_version)


def one_line(text: str, limit: int = 500) -> str:
    """Makes untrusted text safe for a log line or a terminal."""
    return " ".join("".join(char if char.isprintable() else " " for char in text[:limit]).split())
