import pytest

from capacity.history.times import TimeError, format_time, parse_time


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2026-03-01", "2026-02-28T18:30:00Z"),
        ("2026-03-01T09:30", "2026-03-01T04:00:00Z"),
        ("2026-03-01t09:30:15.9z", "2026-03-01T09:30:15Z"),
        ("2026-03-01T09:30:00+01:00", "2026-03-01T08:30:00Z"),
        ("2026-03-01T09:30:00 01:00", "2026-03-01T08:30:00Z"),
    ],
)
def test_times_without_an_offset_are_in_the_reporting_zone(settings, text, utc):
    settings.TIME_ZONE = "Asia/Kolkata"
    assert format_time(parse_time(text)) == utc


@pytest.mark.parametrize(
    "text", ["yesterday", "01/02/2026", "2026-02-30", "20260301", "0001-01-01", "2026-03-01T25:00"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(TimeError):
        parse_time(text)
