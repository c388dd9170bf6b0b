"""Checks single values, and shares equal ones between objects."""

from collections.abc import Hashable, Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TypeVar, cast

from capacity.accounting.quantity import INT64_MAX, QuantityError, parse_milli
from capacity.accounting.resources import CPU, Milli

MAX_NAME = 253
MAX_KEY = 317  # a 253-character prefix, a slash and a 63-character name
MAX_MESSAGE = 2000
MAX_COUNT = 2**31 - 1
LATEST_TIME = int(datetime(2100, 1, 1, tzinfo=UTC).timestamp())

Shared = TypeVar("Shared", bound=Hashable)


class FieldError(ValueError):
    """One field holds what Kubernetes or a database would refuse."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")


def checked(text: str, field: str, limit: int = MAX_NAME) -> str:
    if len(text) > limit:
        raise FieldError(field, f"is longer than {limit} characters")
    if "\0" in text:
        raise FieldError(field, "holds a NUL character")
    return text


def message(text: str) -> str:
    """Cuts free text to size. No figure depends on it, so it is never refused."""
    return text[:MAX_MESSAGE].replace("\0", "")


def count(number: int, field: str) -> int:
    if not 0 <= number <= MAX_COUNT:
        raise FieldError(field, "is negative" if number < 0 else "is too large")
    return number


def seconds(time: datetime | None, field: str, *, is_deadline: bool = False) -> int | None:
    """Returns seconds since the epoch. Go and runtimes write the years 1 and 1970 for "never"."""
    if time is None:
        return None
    if time.tzinfo is None:
        time = time.replace(tzinfo=UTC)
    value = int(time.timestamp())
    if 0 < value <= LATEST_TIME:
        return value
    if value == 0 or time.year == 1:
        return None
    if value > 0 and is_deadline:  # a grace period may be as long as its author likes
        return LATEST_TIME
    raise FieldError(field, f"is in the year {time.year}")


def amounts(quantities: Mapping[str, str], field: str) -> Milli:
    """Equal maps may share one result, so never change it in place."""
    if not quantities:
        return {}
    try:
        return _remembered_amounts(tuple(quantities.items()))
    except FieldError:
        return _amounts(quantities.items(), field)  # which fails too, and names the field


@lru_cache(maxsize=4096)
def _remembered_amounts(quantities: tuple[tuple[str, str], ...]) -> Milli:
    return _amounts(quantities, "")


def _amounts(quantities: Iterable[tuple[str, str]], field: str) -> Milli:
    result = {}
    for name, quantity in sorted(quantities):
        where = f"{field}.{checked(name, field, 2 * MAX_KEY)}"
        try:
            amount = parse_milli(quantity)
        except QuantityError as error:
            raise FieldError(f"{where}:", str(error)) from None
        if amount < 0:
            raise FieldError(where, "is negative")
        is_cpu = name.removeprefix("requests.").removeprefix("limits.") == CPU
        if amount > INT64_MAX * (1 if is_cpu else 1000):
            raise FieldError(where, "is too large for Kubernetes to count")
        result[name] = amount
    return result


class ValueCache:
    """Keeps one copy of each repeated value, and checks it when it is first seen."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._maps: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
        self._values: dict[Hashable, Hashable] = {}

    def name(self, text: str, field: str) -> str:
        known = self._names.get(text)
        if known is None:
            known = self._names[text] = checked(text, field)
        return known

    def mapping(self, pairs: dict[str, str], field: str, limit: int = MAX_NAME) -> dict[str, str]:
        known = self._maps.get(tuple(pairs.items()))
        if known is None:
            items = [
                (self.share(checked(key, field, MAX_KEY)), self.share(checked(value, field, limit)))
                for key, value in pairs.items()
            ]
            ordered = sorted(items)
            known = self._maps[tuple(items)] = self._maps.setdefault(tuple(ordered), dict(ordered))
        return known

    def share(self, value: Shared) -> Shared:
        return cast(Shared, self._values.setdefault(value, value))
