"""The cluster model, and the records of which periods and kinds were observed."""

from django.db import models


class Cluster(models.Model):
    class State(models.TextChoices):
        ACTIVE = "active"  # snapshots are taken on a schedule
        PAUSED = "paused"
        IMPORTED = "imported"  # fed from files
        REMOVED = "removed"  # only its history is left

    name = models.CharField(max_length=63, unique=True)
    state = models.CharField(max_length=16, choices=State, default=State.IMPORTED)
    uid = models.CharField(max_length=255, blank=True)  # of its `kube-system` namespace
    version = models.CharField(max_length=255, blank=True)

    # Where the credentials are, never the credentials. No kubeconfig means in-cluster.
    kubeconfig = models.TextField(blank=True)
    context = models.TextField(blank=True)
    namespaces = models.JSONField(default=list, blank=True)  # read only these; empty for all
    kubelet_socket = models.TextField(blank=True)
    kubelet_node = models.TextField(blank=True)
    # `ullage push` sends its snapshots. It then has none of the above, and no connection is opened to it.
    is_pushed = models.BooleanField(default=False, db_default=False)

    first_snapshot = models.BigIntegerField(null=True)
    last_snapshot = models.BigIntegerField(null=True)
    last_listed = models.BigIntegerField(null=True)  # when the pods were last read in full
    expired_before = models.BigIntegerField(null=True)  # spans that ended before this are gone
    revision = models.PositiveIntegerField(default=0, db_default=0)  # how often a backfill changed the past
    cursors = models.JSONField(default=dict, blank=True)
    notices = models.JSONField(default=list, blank=True)  # of the last snapshot

    # These three and the lease use the worker's clock. All other times use the cluster's.
    waiting_since = models.BigIntegerField(null=True)  # for a collector: it was added, resumed or pushed to
    last_attempt = models.BigIntegerField(null=True)
    last_success = models.BigIntegerField(null=True)
    last_wait = models.PositiveIntegerField(null=True)  # seconds that its last snapshot spent in a queue
    last_error = models.TextField(blank=True)
    failures = models.PositiveIntegerField(default=0)  # attempts in a row
    failed_steps = models.JSONField(
        default=dict, blank=True
    )  # of the work after a snapshot: each one's cause
    lease_holder = models.CharField(max_length=255, blank=True)
    lease_expires = models.BigIntegerField(default=0)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class CoveragePeriod(models.Model):
    """A period of a cluster's history and how completely it was observed. The periods leave no gaps.

    Consecutive snapshots with the same coverage share one period. They never expire.
    """

    class Coverage(models.TextChoices):
        REPLAYED = "replayed"  # every change to a pod was seen
        SAMPLED = "sampled"  # only pods that lived wholly between two snapshots can be missing
        MISSED = "missed"  # the same, but snapshots were due and not taken: an outage
        BACKFILLED = "backfilled"  # rebuilt from kube-state-metrics

    class Gap(models.TextChoices):
        """What a period was before a backfill wrote in it."""

        BEFORE = "before"  # the first snapshot
        AFTER = "after"  # the last snapshot
        MISSED = "missed"
        SAMPLED = "sampled"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="stretches", db_index=False)
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    coverage = models.CharField(max_length=16, choices=Coverage)
    snapshots = models.PositiveIntegerField(default=1)  # after its start; 0 if a backfill made its end
    cause = models.TextField(blank=True)  # of an outage: the last error, if there was one
    gap = models.CharField(max_length=16, choices=Gap, blank=True, db_default="")
    unknowns = models.JSONField(null=True)  # of a backfilled period: what its metrics could not tell

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "end"], name="stretch_end")]
        db_table = "history_stretch"


class FirstSync(models.Model):
    """Records when a kind was first read. Before that time its objects are unknown, not absent."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    kind = models.CharField(max_length=63)
    namespace = models.CharField(max_length=253, blank=True)  # empty means all namespaces
    since = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "kind", "namespace"], name="sight_once")]
        db_table = "history_sight"
