from django.db import models


class Snooze(models.Model):
    """A team's wish to leave one container's requests as they are, for a while."""

    cluster = models.ForeignKey("history.Cluster", models.CASCADE, related_name="+")
    namespace = models.CharField(max_length=253)
    workload = models.CharField(max_length=600, help_text="As Kind/name.")
    container = models.CharField(max_length=253)
    reason = models.CharField(max_length=300)
    start = models.BigIntegerField()
    until = models.DateField(help_text="The advice returns on this day.")

    class Meta:
        ordering = ["namespace", "workload", "container", "id"]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "namespace", "workload", "container"], name="snooze_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.container} of {self.namespace}/{self.workload} in {self.cluster}"


class StoredAnswer(models.Model):
    """What a page would otherwise work out about one snapshot of a cluster. It is only a cache."""

    cluster = models.ForeignKey("history.Cluster", models.CASCADE, db_index=False, related_name="+")
    name = models.CharField(max_length=32)
    scope = models.CharField(max_length=32, blank=True)  # a digest of a viewer's; empty for the whole cluster
    key = models.CharField(max_length=32)  # a digest of all that it depends on, other than the snapshot
    at = models.BigIntegerField()  # the snapshot
    is_large = models.BooleanField()  # the cluster is, so the answer is not worked out for every snapshot
    data = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name", "scope"], name="answer_once")]
