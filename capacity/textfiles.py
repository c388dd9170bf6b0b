"""Reads text as people really save it: compressed or not, with a BOM, in UTF-16, with any line ending.

Everything comes out as UTF-8 with `\\n`, a piece at a time, so that a limit is met before memory is.
"""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from capacity.errors import UllageError

MIB = 2**20
CHUNK = MIB
# Replicas of one pod shrink about 100 times; a decompression bomb, 1,000 times and more.
MAX_RATIO = 500
RATIO_APPLIES_FROM = 64 * MIB

_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class TextError(UllageError):
    """A file cannot be read as text."""


class LimitError(TextError):
    """A file is beyond one of the stated limits."""


class ChunkStream(io.RawIOBase):
    """Chunks as a binary file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(filter(None, self._chunks), b""))
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        self.position += size
        return size


def read_text(source: bytes | Path | IO[bytes], *, name: str, limit: int) -> str:
    """A whole file of at most `limit` bytes once decompressed. `name` is what messages call it."""
    if isinstance(source, Path):
        with open_file(source) as stream:
            return read_text(stream, name=name, limit=limit)
    chunks = file_chunks(io.BytesIO(source) if isinstance(source, bytes) else source, name)
    data = b"".join(as_utf8(limited(decompressed(chunks, name), name, limit), name))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TextError(f"Line {line} of {name} is not UTF-8 text. Save the file as UTF-8.") from None


def open_file(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise TextError(
            f"Cannot open {path}: {error.strerror}. Check the path and its permissions."
        ) from None


def file_chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    try:
        while chunk := stream.read(CHUNK):
            yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        problem = "is cut short" if isinstance(error, EOFError) else f"cannot be read ({error})"
        raise TextError(f"{name} {problem}. Copy or create the file again.") from None


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least the first `size` bytes, if there are that many, and all the chunks again."""
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk

    def again() -> Iterator[bytes]:
        yield head
        yield from chunks

    return head, again()


def decompressed(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Undoes gzip, xz or bzip2, which are known by their content. Anything else passes through."""
    head, chunks = peek(chunks, 10)
    opener = next((opener for magic, opener in _COMPRESSIONS.items() if head.startswith(magic)), None)
    if opener is None:
        yield from chunks
        return
    packed, size = ChunkStream(chunks), 0
    for chunk in file_chunks(opener(io.BufferedReader(packed)), name):
        size += len(chunk)
        check_expansion(size, packed.position, name)
        yield chunk


def check_expansion(size: int, packed_size: int, name: str) -> None:
    if size > max(RATIO_APPLIES_FROM, MAX_RATIO * packed_size):
        raise LimitError(
            f"{name} expands to more than {MAX_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it first."
        )


def limited(chunks: Iterator[bytes], name: str, limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limit:
            raise LimitError(
                f"{name} is larger than the limit of {size_text(limit)}. Check that it is the right file."
            )
        yield chunk


def size_text(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size % 2**shift == 0:
            return f"{size >> shift} {unit}"
    return f"{size:,} bytes"


def as_utf8(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Converts UTF-16 and UTF-32, and line endings. What is taken for UTF-8 is not validated."""
    head, chunks = peek(chunks, 4)
    if encoding := _wide_encoding(head):
        chunks = _transcoded(chunks, encoding, name)
    carried = b""
    for index, chunk in enumerate(chunks):
        text = carried + (chunk if index else chunk.removeprefix(codecs.BOM_UTF8))
        carried = b""
        if b"\r" in text:
            if text.endswith(b"\r"):
                text, carried = text[:-1], b"\r"
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if text:
            yield text
    if carried:
        yield b"\n"


def _wide_encoding(head: bytes) -> str | None:
    for bom, encoding in _BOMS.items():
        if head.startswith(bom):
            return encoding
    # Without a BOM, every second byte of ASCII text in UTF-16 is zero.
    zeros = "".join("x" if byte else "0" for byte in head[:4])
    return {"x0x0": "utf-16-le", "0x0x": "utf-16-be"}.get(zeros)


def _transcoded(chunks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        raise TextError(
            f"{name} starts as {encoding.upper()} text but is cut short or damaged. Save it again, as UTF-8."
        ) from None
