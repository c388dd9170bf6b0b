"""Sums that each snapshot updates, so that a page never has to add up pods."""

from typing import Any

from django.db import models

from capacity.history.models.clusters import Cluster

_IDS = 2**38  # more than any id, which leaves 25 bits for the hour


class Level(models.TextChoices):
    CLUSTER = "cluster"  # its `name` is empty
    NAMESPACE = "namespace"
    NODE = "node"


class CurrentTally(models.Model):
    """A `Tally` as of the last snapshot. An empty tally has no row."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    level = models.CharField(max_length=16, choices=Level)
    name = models.CharField(max_length=253, blank=True)
    data = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "level", "name"], name="tally_once")]


class TrendQuerySet(models.QuerySet["TrendPoint"]):
    def last_ids(self, *group: str) -> models.QuerySet[Any]:
        """Selects the id of each group's latest point. After a backfill, ids are not in the order of time."""
        by_time = models.Max(models.F("hour") / 3600 * _IDS + models.F("id"))
        ids: models.QuerySet[Any] = self.values(*group).annotate(last=by_time % _IDS).values("last")
        return ids


class TrendPoint(models.Model):
    """A `Tally` after its last change in one hour. It holds until the next point."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    namespace = models.CharField(max_length=253, blank=True)  # empty for the whole cluster
    hour = models.BigIntegerField()
    at = models.BigIntegerField()  # the snapshot that saw it
    data = models.TextField()

    objects = TrendQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "namespace", "hour"], name="trend_once")]


class QuotaDigest(models.Model):
    """A cache of one snapshot's quota figures. It can always be computed again."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    at = models.BigIntegerField()
    data = models.TextField()
    basis = models.TextField(blank=True, db_default="")  # JSON of what the next update needs, if any can be


class LastChanges(models.Model):
    """The `Changes` from one snapshot to the next. Only a replay with few enough has a row."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    since = models.BigIntegerField()
    at = models.BigIntegerField()
    data = models.TextField()
