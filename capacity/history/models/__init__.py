"""The models of cluster history. Every time is whole seconds since the Unix epoch."""

from capacity.history.models.backfills import BackfillJob
from capacity.history.models.clusters import Cluster, CoveragePeriod, FirstSync
from capacity.history.models.spans import LabelSet, ObjectSpan, PodShape, PodSpan, SpanQuerySet
from capacity.history.models.summaries import CurrentTally, LastChanges, Level, QuotaDigest, TrendPoint
from capacity.history.models.workloads import PodSize, WorkloadRow, WorkloadSummary

__all__ = [
    "BackfillJob",
    "Cluster",
    "CoveragePeriod",
    "CurrentTally",
    "FirstSync",
    "LabelSet",
    "LastChanges",
    "Level",
    "ObjectSpan",
    "PodShape",
    "PodSize",
    "PodSpan",
    "QuotaDigest",
    "SpanQuerySet",
    "TrendPoint",
    "WorkloadRow",
    "WorkloadSummary",
]
