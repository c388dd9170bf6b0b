"""Clusters. Adding one is left to the command line, because a kubeconfig can name a program to run."""

from typing import Any

from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.permissions import IsAdminOrReadOnly
from capacity.api.viewsets import BaseViewSet
from capacity.history.models import Cluster
from capacity.operations.reports.health import cluster_health, health_of
from capacity.operations.services.cluster_actions import change_cluster, rename_cluster
from capacity.reporting.core import Row
from capacity.reporting.scope import cluster_names


def _text(help_text: str | None = None) -> serializers.Field:
    return serializers.CharField(read_only=True, allow_null=True, help_text=help_text)


def _count(help_text: str) -> serializers.Field:
    return serializers.IntegerField(read_only=True, allow_null=True, help_text=help_text)


class ClusterSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=63)
    state = serializers.ChoiceField(Cluster.State.values, help_text="Can be changed to active or paused.")
    version = _text()
    first_snapshot = serializers.DateTimeField(read_only=True, allow_null=True)
    last_snapshot = serializers.DateTimeField(read_only=True, allow_null=True)
    stale = serializers.BooleanField(read_only=True)
    failures = serializers.IntegerField(read_only=True, help_text="Snapshots that failed in a row.")
    lag_seconds = _count("How late the last snapshot was, or the next one is by now. Null unless active.")
    pushed = serializers.BooleanField(read_only=True, help_text="It sends its own snapshots.")
    snapshots = _count("Taken since the first.")
    outages = _count("In the last 30 days.")
    missed_seconds = _count("In those outages.")
    backfilled_seconds = _count("Rebuilt from Prometheus, in the last 30 days.")
    replayed = serializers.FloatField(
        read_only=True,
        allow_null=True,
        help_text="The share of the last 30 days in which every change to a pod was seen.",
    )
    expired_before = serializers.DateTimeField(
        read_only=True, allow_null=True, help_text="Pods' history before this has expired."
    )
    nodes = _count("Only for those who see everything.")
    reporting_nodes = _count("Those with a fresh report from their kubelet. Likewise.")
    notices = serializers.ListField(
        child=serializers.CharField(),
        read_only=True,
        allow_null=True,
        help_text="Of the last snapshot. Likewise.",
    )
    failed_steps = serializers.ListField(
        child=serializers.CharField(),
        read_only=True,
        allow_null=True,
        help_text="What failed in the work after the last snapshot, such as the daily sums. Likewise.",
    )
    last_error = _text("Only for those who see everything.")
    kubeconfig = _text("Its path. Only for administrators.")
    kube_context = _text("Only for administrators.")

    def to_representation(self, cluster: Cluster | Row) -> Any:
        viewer = self.context["request"].viewer
        return super().to_representation(
            cluster_health(viewer, cluster) if isinstance(cluster, Cluster) else cluster
        )


class ClusterViewSet(BaseViewSet):
    """The clusters in which the caller has something to see."""

    permission_classes = [IsAdminOrReadOnly]
    queryset = Cluster.objects.none()
    serializer_class = ClusterSerializer
    lookup_field = "name"
    lookup_value_converter = "str"

    def get_queryset(self) -> Any:
        return Cluster.objects.filter(pk__in=cluster_names(self.request.viewer))

    def paginate_queryset(self, queryset: Any) -> list[Row]:
        return health_of(self.request.viewer, super().paginate_queryset(queryset) or [])

    def retrieve(self, request: Request, name: str) -> Response:
        """One cluster, and how its collection is going."""
        return Response(self.get_serializer(self.get_object()).data)

    @transaction.atomic
    def partial_update(self, request: Request, name: str) -> Response:
        """Renames, pauses or resumes. For administrators."""
        cluster, values = self.get_object(), self.body()
        if (state := values.get("state", cluster.state)) != cluster.state:
            if state not in ("active", "paused"):
                raise serializers.ValidationError({"state": "Set it to active or paused. DELETE removes."})
            change_cluster(request.viewer, cluster, "pause" if state == "paused" else "resume")
        rename_cluster(request.viewer, cluster, values.get("name", cluster.name))
        return Response(self.get_serializer(cluster).data)

    def destroy(self, request: Request, name: str) -> Response:
        """Stops following the cluster. Its history stays. For administrators."""
        change_cluster(request.viewer, self.get_object(), "remove")
        return Response(status=204)
