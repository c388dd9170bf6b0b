"""The abstract base models of all billing rules."""

from collections.abc import Hashable
from datetime import date
from typing import Any, ClassVar, Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

DAY_LIMITS = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(2199, 12, 31))]
validate_namespace = RegexValidator(
    r"\A[-a-z0-9]+\Z", "%(value)r is not a namespace. Use lower-case letters, digits and hyphens."
)
validate_pattern = RegexValidator(
    r"\A(?!.*\*\*)[-a-z0-9*?]+\Z",
    "%(value)r is not a namespace or a pattern. Use lower-case letters, digits, hyphens, * and ?.",
)


class BillingRule(models.Model):
    """A rate, an owner or another input to chargeback that finance sets. `RULE_KINDS` lists the kinds."""

    shown: ClassVar[tuple[str, ...]]  # the fields of its form, table and API, in order
    subject: ClassVar[tuple[str, ...]]  # rules that agree on these attributes are versions of one rule

    class Meta:
        abstract = True

    @property
    def key(self) -> tuple[Hashable, ...]:
        return tuple(getattr(self, name) for name in self.subject)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.shown}

    def plain(self) -> dict[str, Any]:
        """Returns the shown values, with a cluster or a team as its name."""
        values = self.values().items()
        return {name: str(value) if isinstance(value, models.Model) else value for name, value in values}

    @classmethod
    def listed(cls) -> models.QuerySet[Self]:
        return cls._default_manager.select_related(*{"cluster", "team"} & set(cls.shown))

    @classmethod
    def for_pricing(cls) -> models.QuerySet[Self]:
        """Returns the rules that affect costs."""
        return cls.listed()

    @classmethod
    def terms_of(cls, rules: models.QuerySet[Any]) -> tuple[Any, ...]:
        return tuple(rule.as_term() for rule in rules)

    def replaces(self, other: Self) -> bool:
        """Whether this is a new version of `other`."""
        return self.key == other.key

    def clashes_with(self, other: Self) -> bool:
        return self.key == other.key


class DatedRule(BillingRule):
    # Whether a later rule takes over from one with no end. Otherwise the earlier must be ended first.
    takes_over: ClassVar[bool] = True

    cluster = models.ForeignKey(
        "history.Cluster",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Leave empty for every cluster.",
    )
    start = models.DateField(
        "from",
        null=True,
        blank=True,
        validators=DAY_LIMITS,
        help_text="The first day on which it applies. Leave empty for all of the past.",
    )
    end = models.DateField(
        "until",
        null=True,
        blank=True,
        validators=DAY_LIMITS,
        help_text="The first day on which it no longer applies. Usually left empty.",
    )

    class Meta:
        abstract = True

    def clean(self) -> None:
        if self.start and self.end and self.end <= self.start:
            raise ValidationError(
                {"end": f"{self.end} is not after {self.start}. Give the first day no longer covered."}
            )

    def replaces(self, other: Self) -> bool:
        return self.key == other.key and self.start == other.start

    def clashes_with(self, other: Self) -> bool:
        if self.key != other.key:
            return False
        earlier, later = sorted((self, other), key=lambda rule: rule.start or date.min)
        if later.start is None or earlier.start == later.start:
            return True
        return not self.takes_over if earlier.end is None else earlier.end > later.start

    @property
    def dating(self) -> dict[str, Any]:
        """The fields of `pricing.terms.Dated`."""
        return {"cluster": self.cluster.name if self.cluster else "", "start": self.start, "end": self.end}

    def describe(self, what: str) -> str:
        where = f" in {self.cluster.name}" if self.cluster else ""
        since = f" from {self.start}" if self.start else ""
        until = f" until {self.end}" if self.end else ""
        return f"{what}{where}{since}{until}"
