from decimal import Decimal
from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.accounting.quantity import QuantityError, parse_milli, parse_scaled
from capacity.accounting.resources import from_milli


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        (".5", 500),
        ("5.", 5000),
        ("1e-1", 100),
        (0.1, 100),
        (2, 2000),
        ("0.0001", 1),
        ("-0.0001", -1),
        ("+1n", 1),
        (" 250m ", 250),
        ("1E3", 1_000_000),
        ("1E", 10**21),
        ("1M", 10**9),
        ("1Mi", 1_048_576_000),
        ("1.1Gi", 1_181_116_006_400),
        ("9Ei", (2**63 - 1) * 1000),
        ("10E", 10**22),
        (None, 0),
        ("Mi", 0),
        (".", 0),
    ],
)
def test_value(text, thousandths):
    assert parse_milli(text) == thousandths


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1K",
        "1ki",
        "1mi",
        "1GB",
        "1 Gi",
        "1e",
        "1e1.5",
        "1e3Mi",
        "NaN",
        float("inf"),
        True,
        "1e999999999",
        "\u0661",
    ],
)
def test_invalid(text):
    with pytest.raises(QuantityError):
        parse_milli(text)


def test_usage_is_added_before_it_is_rounded():
    assert sum(parse_scaled(text, 9) for text in ("1500000n", "250u", "0")) == 1_750_000


SUFFIXES = {
    "n": Fraction(1, 10**9),
    "m": Fraction(1, 1000),
    "": 1,
    "k": 1000,
    "G": 10**9,
    "Ki": 1024,
    "Gi": 2**30,
}


@settings(derandomize=True, deadline=None)
@given(st.decimals(0, 10**6, places=7), st.sampled_from(sorted(SUFFIXES)))
def test_rounds_the_exact_value_up(number, suffix):
    assert parse_milli(f"{number:f}{suffix}") == ceil(Fraction(number) * SUFFIXES[suffix] * 1000)


@pytest.mark.parametrize(
    ("amount", "text"), [(350, "0.35"), (2000, "2"), (-1, "-0.001"), (10**40 + 1, f"{10**37}.001")]
)
def test_base_units_are_exact(amount, text):
    assert from_milli(amount) == Decimal(text)
    assert str(from_milli(amount)) == text
