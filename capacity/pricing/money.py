"""Money as integers.

Until it is rounded, an amount is a whole number of 10^-48 of the currency, a *fine* amount. A division
loses less than one of those, so the byte-seconds of the largest cluster in a year are priced to within
10^-20, and sums do not depend on their order.
"""

from decimal import Decimal
from fractions import Fraction

from capacity.accounting.resources import CPU, is_bytes, is_gpu
from capacity.pricing.terms import EXCLUSIVE_CPU

FINE = 10**48
# More than divisions can lose, and less than any real difference. Adding it before rounding makes an
# amount that is exactly on a boundary in theory land there in practice.
SLACK = FINE // 10**18
HOUR = 3600

_POWERS_OF_TEN: list[int] = [10**digits for digits in range(49)]
_WITHOUT_CENTS = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_WITH_THOUSANDTHS = "BHD IQD JOD KWD LYD OMR TND"
_MINOR_DIGITS = dict.fromkeys(_WITHOUT_CENTS.split(), 0) | dict.fromkeys(_WITH_THOUSANDTHS.split(), 3)


def minor_digits(currency: str) -> int:
    """Returns the decimals of a currency's smallest unit. The code calls that unit a cent in any currency."""
    return _MINOR_DIGITS.get(currency, 2)


def cent_of(currency: str) -> int:
    """Returns one cent as a fine amount."""
    return _POWERS_OF_TEN[48 - minor_digits(currency)]


def to_fine(amount: Decimal | Fraction) -> int:
    numerator, denominator = amount.as_integer_ratio()
    return numerator * FINE // denominator


def to_cents(amount: int, cent: int) -> int:
    """Rounds to the nearest whole cent, with halves away from zero."""
    cents = (abs(amount) + SLACK + cent // 2) // cent
    return cents if amount >= 0 else -cents


def from_cents(cents: int, currency: str) -> Decimal:
    return Decimal(f"{cents}e-{minor_digits(currency)}")


def to_decimal(numerator: int, denominator: int = FINE, digits: int = 12) -> Decimal:
    """Returns a quotient to `digits` places, without trailing zeros, whatever the decimal context."""
    return Decimal(decimal_text(numerator, denominator, digits))


def decimal_text(numerator: int, denominator: int = FINE, digits: int = 12) -> str:
    """Writes out what `to_decimal` returns, without an exponent."""
    scale = _POWERS_OF_TEN[digits]
    units = (2 * scale * abs(numerator) // denominator + 1) >> 1
    whole, rest = divmod(units, scale)
    text = f"{whole}.{str(scale + rest)[1:].rstrip('0')}" if rest else str(whole)
    return f"-{text}" if numerator < 0 and units else text


def priced_unit(resource: str) -> tuple[int, str]:
    """Returns how many `Units` of a resource one price covers, and the unit's name, such as `core-hours`."""
    if resource in (CPU, EXCLUSIVE_CPU):
        return 1000, "core-hours"
    if is_bytes(resource):
        return 2**30, "GiB-hours"
    return 1, "GPU-hours" if is_gpu(resource) else "unit-hours"
