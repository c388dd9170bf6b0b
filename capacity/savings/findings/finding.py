"""A problem or a possible saving. `gather.FINDERS` lists the functions that look for them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from capacity.accounting.resources import Units, base_units
from capacity.billing.chargeback.monthly import MonthlyCost, MonthlyPrices
from capacity.history.read import ClusterView
from capacity.reporting import formatting

# Critical blocks pods now. A warning is wrong or will block them. A saving works, but could cost less.
Severity = Literal["critical", "warning", "saving"]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "saving")


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: str
    severity: Severity
    title: str
    detail: str
    fix: str
    namespace: str = ""
    workload: str = ""
    container: str = ""  # the one to change, if there is only one
    quota: str = ""
    resource: str = ""  # the key of that quota
    frees: Units = field(default_factory=dict)
    saving: MonthlyCost | None = None
    urgency: float = 0  # orders findings of one severity that save nothing


Finder = Callable[[ClusterView, MonthlyPrices], Iterable[Finding]]


def in_words(amounts: Units) -> str:
    """Formats amounts for a sentence, such as `1.6 cores and 1.5 GiB`."""
    return formatting.listing(
        f"{formatting.amount(amount, name)}{_noun(name, amounts[name])}"
        for name, amount in base_units(amounts).items()
    )


def _noun(resource: str, amount: int) -> str:
    if resource == "cpu":
        return " of CPU" if amount < 1000 else ""
    return "" if resource == "memory" or resource.endswith("/gpu") else f" of {resource}"
