import pytest

from capacity.planning.forecast import forecast


def test_steady_growth_runs_out_when_the_line_meets_the_ceiling():
    result = forecast([100 + 10 * day for day in range(11)], ceiling=250)
    assert result.outlook == "running-out"
    assert (result.growth_per_day, result.days_left) == pytest.approx((10, 5))


def test_only_the_last_thirty_days_count():
    result = forecast([900] * 60 + [2 * day for day in range(31)], ceiling=100)
    assert (result.days_of_history, result.days_left) == pytest.approx((30, 20))


@pytest.mark.parametrize(
    ("daily", "outlook"),
    [
        pytest.param([], "too-early", id="no-history"),
        pytest.param([10, 20, 30, 40, 50, 60, 70], "too-early", id="six-days"),
        pytest.param([100], "full", id="already-full"),
        pytest.param([50] * 31, "steady", id="flat"),
        pytest.param(list(range(90, 59, -1)), "steady", id="falling"),
        pytest.param([10] * 15 + [90] * 16, "irregular", id="one-jump"),
        pytest.param([10] * 6 + [50] * 9 + [90] * 16, "irregular", id="growth-that-has-stopped"),
        pytest.param([day + 60 * (day % 2) for day in range(31)], "irregular", id="noise-outweighs-growth"),
        pytest.param(list(range(8)), "distant", id="beyond-three-times-the-history"),
    ],
)
def test_no_date_is_given_without_support(daily, outlook):
    result = forecast(daily, ceiling=100)
    assert (result.outlook, result.days_left) == (outlook, None)
