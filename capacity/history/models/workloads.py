"""The list of workloads as of one snapshot. It is a cache, which can always be computed again."""

from django.db import models

from capacity.history.models.clusters import Cluster


class WorkloadSummary(models.Model):
    """Says which snapshot and which prices a cluster's `WorkloadRow` and `PodSize` rows are of."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    at = models.BigIntegerField()
    prices = models.CharField(max_length=32)  # a digest
    basis = models.TextField()  # JSON of what the next update needs


class OfWorkload(models.Model):
    """Its numbers serve only to find the rows of a page, so one that outgrows 64 bits is cut to them."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    namespace = models.CharField(max_length=253)
    workload = models.CharField(max_length=600)
    pods = models.BigIntegerField()
    requests_cpu = models.BigIntegerField()
    requests_memory = models.BigIntegerField()

    class Meta:
        abstract = True


class WorkloadRow(OfWorkload):
    name = models.CharField(max_length=600)  # without the kind
    cost = models.BigIntegerField(null=True)  # a month's, in millionths
    is_refused = models.BooleanField()
    unpriced = models.TextField(blank=True)  # JSON of the resources' names
    data = models.TextField()  # JSON of the report's row

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "namespace", "workload"], name="workload_row_once")
        ]


class PodSize(OfWorkload):
    """Counts those of a workload's unfinished pods that have the same figures."""

    limits_cpu = models.BigIntegerField()
    limits_memory = models.BigIntegerField()
    exclusive_cpus = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["cluster", "namespace", "workload"], name="pod_size_by_workload")]
