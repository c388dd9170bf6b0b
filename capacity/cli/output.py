"""Results go to standard output; progress and warnings go to standard error."""

import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from capacity.errors import UllageError

# Text from a cluster must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class UsageError(Exception):
    """The flags do not go together. Exits with 2."""


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextmanager
def progress(message: str) -> Iterator[None]:
    """Shows that work is going on, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(message)):
        yield


def describe_counts(counts: dict[str, int]) -> str:
    """Formats counts as `14 Pod, 1 Node`, the largest first."""
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(counts).most_common())


def print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(value)).decode())


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[int] = ()
) -> None:
    """Prints plain columns, never cut or wrapped, as kubectl does. `right` holds right-aligned indexes."""
    lines = [[header.upper() for header in headers]]
    lines += [["-" if cell in (None, "") else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.rjust(widths[index]) if index in right else cell.ljust(widths[index])
            for index, cell in enumerate(line)
        )
        print("  ".join(cells).rstrip())


def write_chunks(chunks: Iterable[bytes], path: Path | None, *, mode: int = 0o666) -> None:
    """Writes to standard output, or to a file that appears only once it is complete."""
    if path is None:
        sys.stdout.buffer.writelines(chunks)
        return
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as device:
            device.writelines(chunks)
        return
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode)
        with draft.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UllageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
