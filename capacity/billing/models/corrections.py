"""Amendments of closed months."""

from django.db import models

from capacity.billing.fields import ExactDecimalField
from capacity.billing.months import parse_month
from capacity.pricing import terms


class Correction(models.Model):
    """A difference from a statement, booked in a later month that was still open."""

    corrects = models.ForeignKey("billing.Statement", models.PROTECT, related_name="corrections")
    month = models.DateField()
    cluster = models.ForeignKey("history.Cluster", models.PROTECT, related_name="+")
    namespace = models.CharField(max_length=253)  # or a cluster's own line, such as `__idle__`
    team = models.ForeignKey("accounts.Team", models.SET_NULL, null=True, related_name="+")
    team_name = models.CharField(max_length=200, blank=True)  # for a team that has no row, or has lost it
    cost_center = models.CharField(max_length=200, blank=True)
    amount = ExactDecimalField()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"{self.amount:f} for {self.namespace}, correcting {self.corrects_id}"

    def as_term(self) -> terms.Correction:
        team = self.team.name if self.team else self.team_name
        return terms.Correction(
            cluster=self.cluster.name,
            month=self.month,
            corrects=parse_month(self.corrects_id),
            namespace=self.namespace,
            amount=self.amount,
            payer=terms.Payer(team, self.cost_center, self.team_id or 0),
        )
