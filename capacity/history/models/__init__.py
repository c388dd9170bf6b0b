"""What is stored about clusters. Every time is whole seconds since the Unix epoch."""

from capacity.history.models.clusters import Cluster, Sight, Stretch
from capacity.history.models.spans import LabelSet, ObjectSpan, PodShape, PodSpan, SpanQuerySet
from capacity.history.models.summaries import CurrentTally, Level, QuotaDigest, TrendPoint

__all__ = [
    "Cluster",
    "CurrentTally",
    "LabelSet",
    "Level",
    "ObjectSpan",
    "PodShape",
    "PodSpan",
    "QuotaDigest",
    "Sight",
    "SpanQuerySet",
    "Stretch",
    "TrendPoint",
]
