import random
from decimal import Decimal
from fractions import Fraction

import pytest

from capacity.pricing.money import FINE, cent_of, from_cents, to_cents, to_decimal, to_fine
from capacity.pricing.rounding import apportion, round_tree

CENT = cent_of("USD")


def fine(*cents):
    return [to_fine(Fraction(each) / 100) for each in cents]


@pytest.mark.parametrize(
    ("cents", "exact", "want"),
    [
        pytest.param(200, ["200/3", "400/3"], [67, 133], id="largest-remainder-is-rounded-up"),
        pytest.param(100, ["100/3"] * 3, [34, 33, 33], id="first-among-equals"),
        pytest.param(6, ["5", "0.4", "0.2"], [5, 1, 0], id="whole-cents-stay"),
        pytest.param(0, ["2.6", "-2.6"], [3, -3], id="an-offset-mirrors-what-it-offsets"),
        pytest.param(2, ["0.9", "0.8"], [1, 1], id="all-rounded-up"),
        pytest.param(0, ["0.2", "0.2"], [0, 0], id="none-rounded-up"),
        pytest.param(0, [], [], id="nothing"),
    ],
)
def test_apportion(cents, exact, want):
    assert list(apportion(cents, fine(*exact), fine(*exact), CENT)) == want


@pytest.mark.parametrize("seed", range(20))
def test_every_node_of_a_tree_is_within_a_cent_and_its_children_add_up(seed):
    rng = random.Random(seed)
    paths = sorted({tuple(rng.choices("abcd", k=3)) for _ in range(40)})
    leaves = [(path, rng.randrange(-CENT, 5 * CENT)) for path in paths]
    total = to_cents(sum(amount for _, amount in leaves), CENT)
    cents = list(round_tree({(): total}, lambda: leaves, (0, 1, 2, 3), CENT))
    assert sum(cents) == total
    for prefix in {path[:depth] for path in paths for depth in (1, 2, 3)}:
        below = [index for index, path in enumerate(paths) if path[: len(prefix)] == prefix]
        assert abs(sum(cents[i] * CENT - leaves[i][1] for i in below)) < CENT


@pytest.mark.parametrize(
    ("amount", "currency", "want"),
    [
        ("0.005", "USD", "0.01"),
        ("-0.005", "USD", "-0.01"),
        ("0.0049999", "USD", "0.00"),
        ("1234.5", "JPY", "1235"),
        ("1.2345", "KWD", "1.235"),
        ("123456789012345678901234567890.125", "EUR", "123456789012345678901234567890.13"),
    ],
)
def test_a_total_is_rounded_to_the_currencys_smallest_unit(amount, currency, want):
    assert str(from_cents(to_cents(to_fine(Decimal(amount)), cent_of(currency)), currency)) == want


def test_what_a_division_loses_does_not_tip_half_a_cent():
    assert to_cents(3 * to_fine(Fraction(1, 600)), CENT) == 1


@pytest.mark.parametrize(
    ("amount", "want"),
    [(100 * FINE, "100"), (2 * FINE // 3, "0.666666666667"), (-1, "0"), (-FINE // 2, "-0.5")],
)
def test_unrounded_figures_are_plain_decimals(amount, want):
    assert str(to_decimal(amount)) == want
