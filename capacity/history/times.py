"""Parses and formats times. In the code, a time is whole seconds since the Unix epoch."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from django.conf import settings

from capacity.errors import UllageError

_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+\- ]\d\d:\d\d)?)?", re.ASCII | re.IGNORECASE
)


class TimeError(UllageError, ValueError):
    pass


def reporting_zone() -> ZoneInfo:
    return ZoneInfo(settings.TIME_ZONE)


def parse_time(text: str, zone: ZoneInfo | None = None) -> int:
    """Parses RFC 3339. A bare date is midnight, and a time without an offset is in the reporting zone."""
    match = _TIME.fullmatch(text.strip())
    try:
        if match is None:
            raise ValueError
        # A `+` that was not escaped in a URL arrives as a space.
        offset = (match[3] or "").upper().replace(" ", "+")
        moment = datetime.fromisoformat(f"{match[1]}T{match[2] or '00:00'}{offset}")
    except ValueError:
        raise TimeError(
            f"{text[:40]!r} is not a time. Write a date such as 2026-03-01, or 2026-03-01T09:30:00Z."
        ) from None
    if not 1970 <= moment.year <= 2999:
        raise TimeError(f"{text!r} is out of range. Give a year from 1970 to 2999.")
    return int((moment if moment.tzinfo else moment.replace(tzinfo=zone or reporting_zone())).timestamp())


def to_datetime(instant: int) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def format_time(instant: int) -> str:
    return to_datetime(instant).strftime("%Y-%m-%dT%H:%M:%SZ")
