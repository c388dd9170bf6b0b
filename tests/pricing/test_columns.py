import random

import pytest

from capacity.pricing.columns import ColumnRounder, round_table
from capacity.pricing.money import to_cents
from capacity.pricing.rounding import apportion
from tests.pricing.test_rounding import CENT, fine


@pytest.mark.parametrize(
    ("totals", "rows", "want"),
    [
        pytest.param([1, 1], [["0.7", "0.3"], ["0.2", "0.8"]], [[1, 0], [0, 1]], id="nothing-to-move"),
        pytest.param(
            [1, 1], [["0.55", "0.45"], ["0.6", "0.4"]], [[0, 1], [1, 0]], id="the-closest-call-moves"
        ),
        pytest.param(
            [1, 1, 1],
            [["0.55", "0.45", "0"], ["0.8", "0.2", "0"], ["0", "0.55", "0.45"]],
            [[0, 1, 0], [1, 0, 0], [0, 0, 1]],
            id="through-a-third-column",
        ),
        pytest.param([6, 0], [["5", "0.5"], ["0.5", "0"]], [[5, 1], [0, 0]], id="whole-cents-stay"),
        pytest.param([0], [["0", "0"]], [[0, 0]], id="free"),
        pytest.param([], [], [], id="nothing"),
    ],
)
def test_round_table(totals, rows, want):
    assert round_table(totals, [fine(*row) for row in rows], CENT) == want


@pytest.mark.parametrize("seed", range(20))
def test_rows_add_up_and_every_cell_and_column_is_within_a_cent(seed):
    rng = random.Random(seed)
    rows = [
        [rng.randrange(-CENT, 9 * CENT), rng.randrange(CENT // 3), 0, rng.randrange(CENT)] for _ in range(200)
    ]
    sums = list(map(sum, rows))
    totals = list(apportion(to_cents(sum(sums), CENT), sums, sums, CENT))
    table = round_table(totals, rows, CENT)
    assert list(map(sum, table)) == totals
    for cents, amounts in zip(zip(*table, strict=True), zip(*rows, strict=True), strict=True):
        assert abs(sum(cents) * CENT - sum(amounts)) < CENT
        assert all(abs(each * CENT - amount) < CENT for each, amount in zip(cents, amounts, strict=True))


def test_the_cents_of_many_tiny_lines_do_not_all_go_to_their_largest_column():
    line = fine("0.3", "0.1")
    totals = [sum(line)] * 1000
    rounder = ColumnRounder([300, 100], [line] * 1000, CENT)
    rows = [rounder.divide(cents, line) for cents in apportion(400, totals, totals, CENT)]
    assert [sum(column) for column in zip(*rows, strict=True)] == [300, 100]
