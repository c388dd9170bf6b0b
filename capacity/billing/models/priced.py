"""Days and months that were priced after collection. They only save time, and may be deleted."""

from django.db import models


class PricedPeriod(models.Model):
    """One cluster's costs in a period. They are used only while `key` is current."""

    cluster = models.ForeignKey("history.Cluster", models.CASCADE, db_index=False, related_name="+")
    shares_idle = models.BooleanField()
    start = models.BigIntegerField()  # of the day or month, in the reporting zone
    key = models.CharField(max_length=32)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(fields=["cluster", "shares_idle", "start"], name="%(class)s_once")
        ]


class PricedDay(PricedPeriod):
    """A day that has ended, with its costs shared out but not rounded."""

    costs = models.BinaryField()  # compressed JSON of each account's quantities and prices

    def __str__(self) -> str:
        return f"priced day {self.start} of cluster {self.cluster_id}"


class PricedMonth(PricedPeriod):
    """A month in cents, as far as its daily summaries reach."""

    # Compressed JSON of a `RoundedMonth`, or null where the month is refused because history has expired.
    by_account = models.BinaryField(null=True)
    by_payer = models.BinaryField(null=True)  # the same with each payer's namespaces added up

    def __str__(self) -> str:
        return f"priced month {self.start} of cluster {self.cluster_id}"
