"""Who pays for which namespaces."""

import re
from itertools import starmap
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from capacity.accounting.objects import ANNOTATION_PREFIX
from capacity.billing.fields import LABEL_KEY, NamespacePairsField, parse_pairs
from capacity.billing.models.base import DatedRule, validate_pattern
from capacity.kube.decode.annotations import listed_keys, unlisted_message
from capacity.pricing import terms

validate_label_key = RegexValidator(
    rf"\A(?a:({ANNOTATION_PREFIX})?{LABEL_KEY.pattern})\Z",
    "%(value)r is not a label key, such as example.com/team, or annotation:KEY.",
)
_TERM_COLUMNS = (
    "team_id",
    "cost_center",
    "namespace",
    "labels",
    "team_label",
    "cost_center_label",
    "start",
    "end",
)


class OwnershipRule(DatedRule):
    shown = (
        "namespace",
        "team",
        "cost_center",
        "start",
        "end",
        "cluster",
        "labels",
        "team_label",
        "cost_center_label",
    )
    subject = ("cluster_id", "namespace", "labels", "team_label", "cost_center_label")

    namespace = models.CharField(
        max_length=63,
        validators=[validate_pattern],
        help_text="A name, or a pattern such as shop-*. A lone * is every namespace.",
    )
    team = models.ForeignKey(
        "accounts.Team",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Its members see these namespaces for these dates. A new name makes a new team.",
    )
    cost_center = models.CharField("cost centre", max_length=200, blank=True)
    labels = NamespacePairsField(
        max_length=1000, blank=True, help_text="Only namespaces with these labels, such as env=prod."
    )
    team_label = models.CharField(
        max_length=317,
        blank=True,
        validators=[validate_label_key],
        help_text="Instead of naming a team, read it from this namespace label, or annotation:KEY.",
    )
    cost_center_label = models.CharField(
        "cost centre label",
        max_length=317,
        blank=True,
        validators=[validate_label_key],
        help_text="Instead of naming a cost centre, read it from this namespace label, or annotation:KEY.",
    )

    class Meta:
        ordering = ("namespace", "id")

    def __str__(self) -> str:
        names = (self.team and self.team.name, self.cost_center, self.team_label, self.cost_center_label)
        what = f"{self.namespace} ({self.labels})" if self.labels else self.namespace
        return self.describe(f"{what} paid by {', '.join(name for name in names if name)}")

    def clean(self) -> None:
        super().clean()
        if not (self.team or self.cost_center or self.team_label or self.cost_center_label):
            raise ValidationError({"team": "Nobody pays. Name a team or a cost centre."})
        if self.team and self.team_label:
            raise ValidationError({"team_label": "Name a team or a label to read it from, not both."})
        if self.cost_center and self.cost_center_label:
            raise ValidationError({"cost_center_label": "Name a cost centre or a label, not both."})
        if self.pk is None:  # a stored rule can still be ended after its annotation has left the list
            self._require_listed_annotations()

    def _require_listed_annotations(self) -> None:
        for field in ("labels", "team_label", "cost_center_label"):
            for key in re.findall(rf"(?:^|,){ANNOTATION_PREFIX}([^=]*)", getattr(self, field)):
                if key not in listed_keys():
                    raise ValidationError({field: unlisted_message(key)})

    def as_term(self) -> terms.Ownership:
        team, cluster = self.team.name if self.team else "", self.cluster.name if self.cluster else ""
        return _term(team, cluster, *(getattr(self, name) for name in _TERM_COLUMNS))

    @classmethod
    def terms_of(cls, rules: models.QuerySet[Any]) -> tuple[terms.Ownership, ...]:
        """There can be thousands of owners, so this makes no model instances."""
        return tuple(starmap(_term, rules.values_list("team__name", "cluster__name", *_TERM_COLUMNS)))


def _term(team: str | None, cluster: str | None, *columns: Any) -> terms.Ownership:
    team_id, cost_center, namespace, labels, team_label, cost_center_label, start, end = columns
    return terms.Ownership(
        payer=terms.Payer(team or "", cost_center, team_id or 0),
        namespace=namespace,
        labels=parse_pairs(labels, annotations=True) if labels else {},
        team_label=team_label,
        cost_center_label=cost_center_label,
        cluster=cluster or "",
        start=start,
        end=end,
    )
