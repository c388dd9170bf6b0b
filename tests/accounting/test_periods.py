from datetime import date, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from capacity.accounting.periods import day_bounds, day_of, days, midnight, months


@pytest.mark.parametrize(
    ("zone", "day", "start", "hours"),
    [
        pytest.param("Europe/Berlin", "2026-03-29", "2026-03-28T23:00Z", 23, id="spring-forward"),
        pytest.param("Europe/Berlin", "2026-10-25", "2026-10-24T22:00Z", 25, id="fall-back"),
        pytest.param("Asia/Kathmandu", "2026-01-02", "2026-01-01T18:15Z", 24, id="quarter-hour-offset"),
        pytest.param("Australia/Lord_Howe", "2025-10-05", "2025-10-04T13:30Z", 23.5, id="half-hour-shift"),
        pytest.param("America/Havana", "2025-03-09", "2025-03-09T05:00Z", 23, id="midnight-is-skipped"),
        pytest.param("America/Havana", "2025-11-02", "2025-11-02T04:00Z", 25, id="midnight-strikes-twice"),
        pytest.param("America/St_Johns", "2010-11-07", "2010-11-07T02:30Z", 25, id="back-across-midnight"),
    ],
)
def test_a_day_of_the_reporting_zone(zone, day, start, hours):
    zone, day = ZoneInfo(zone), date.fromisoformat(day)
    bounds = day_bounds(day, zone)
    assert (bounds.start, bounds.seconds) == (datetime.fromisoformat(start).timestamp(), hours * 3600)
    assert {day_of(at, zone) for at in range(*bounds, 300)} == {day}


@pytest.mark.parametrize("zone", ["UTC", "America/Santiago", "Pacific/Apia"])
@pytest.mark.parametrize("cut", [days, months])
def test_days_and_months_cover_a_period_without_gap_or_overlap(zone, cut):
    zone = ZoneInfo(zone)
    start, end = midnight(date(2011, 1, 9), zone) + 77, midnight(date(2012, 2, 3), zone) + 5
    parts = [part for _, part in cut(start, end, zone)]
    assert (parts[0].start, parts[-1].end) == (start, end)
    assert all(one.start < one.end == other.start for one, other in pairwise(parts))
