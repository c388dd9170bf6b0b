"""The routes that `ullage push` and `ullage import --server` call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ParseError, PermissionDenied, Throttled
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.permissions import IsCollector
from capacity.api.base import BaseAPIView
from capacity.api.errors import ErrorSerializer
from capacity.collection.pushed.intake import note_failure, receive, settings_for
from capacity.history.models import Cluster
from capacity.kube.decode.values import MAX_COUNT
from capacity.push.message import MAX_BYTES, check_size, parse_message

# After an outage a whole fleet empties its queues. The other threads of this process stay free for pages.
_receiving = threading.BoundedSemaphore(4)
_storing = threading.BoundedSemaphore(2)
_WAIT_SECONDS = 0.5


class PushQuery(serializers.Serializer):
    cluster = serializers.CharField(
        required=False, help_text="Refuse the request unless the token is for it."
    )


class MessageQuery(PushQuery):
    waited = serializers.IntegerField(
        min_value=0,
        max_value=MAX_COUNT,
        default=0,
        help_text="The seconds that it spent in the sender's queue.",
    )


class PushSettingsSerializer(serializers.Serializer):
    version = serializers.IntegerField(help_text="Of the newest format that the server reads.")
    release = serializers.CharField(help_text="Of the server.")
    interval = serializers.IntegerField(help_text="The seconds between snapshots.")
    relist_interval = serializers.IntegerField(help_text="The seconds between whole lists.")
    time_zone = serializers.CharField()
    namespace_annotations = serializers.ListField(
        child=serializers.CharField(), help_text="The keys to send."
    )
    is_paused = serializers.BooleanField()
    wants_use = serializers.BooleanField(help_text="False if use comes from a Prometheus.")
    is_read_directly = serializers.BooleanField(help_text="The server then takes only imports.")


class PushReceiptSerializer(serializers.Serializer):
    outcome = serializers.ChoiceField(
        ["stored", "repeated", "late"], help_text="Only the first changes data."
    )
    settings = PushSettingsSerializer()
    pods = serializers.IntegerField(allow_null=True, help_text="That have not finished, once it is stored.")
    rows_written = serializers.IntegerField()
    warnings = serializers.ListField(child=serializers.CharField(), help_text="Of an import.")


class PushFailureSerializer(serializers.Serializer):
    follows = serializers.CharField(allow_blank=True, help_text="The id of the sender's last message.")
    failures = serializers.IntegerField(min_value=1, max_value=MAX_COUNT, help_text="In a row.")
    error = serializers.CharField()


class _CollectorView(BaseAPIView):
    permission_classes = [IsCollector]

    def get_query_class(self) -> type[serializers.Serializer]:
        return PushQuery

    def cluster(self) -> Cluster:
        cluster = Cluster.objects.filter(pk=self.request.viewer.agent_cluster_id).first()
        if cluster is None or cluster.state == Cluster.State.REMOVED:
            raise PermissionDenied("The token's cluster was removed. Add it again, with a new token.")
        if self.query.get("cluster", cluster.name) != cluster.name:
            raise PermissionDenied(
                f"The token is for cluster {cluster.name}, not {self.query['cluster']}. Correct --cluster, "
                "or use the other cluster's token."
            )
        return cluster


class Push(_CollectorView):
    def get_query_class(self) -> type[serializers.Serializer]:
        return MessageQuery if self.request.method == "POST" else PushQuery

    @extend_schema(parameters=[PushQuery], responses=PushSettingsSerializer)
    def get(self, request: Request) -> Response:
        """The settings for the sender of the token's cluster."""
        return Response(msgspec.to_builtins(settings_for(self.cluster())))

    @extend_schema(
        summary="Send a snapshot",
        description=f"For `ullage push`. The body is one message of up to {MAX_BYTES >> 20} MiB.",
        parameters=[MessageQuery],
        request={"application/octet-stream": {"type": "string", "format": "binary"}},
        responses={200: PushReceiptSerializer, 409: ErrorSerializer, 413: ErrorSerializer},
    )
    def post(self, request: Request) -> Response:
        cluster = self.cluster()
        check_size(int(request.headers.get("Content-Length") or 0))
        with _turn(_receiving):
            try:
                body = request.read(MAX_BYTES + 1)
            except OSError:
                raise ParseError("The body did not arrive.") from None
            with _turn(_storing):
                receipt = receive(request.viewer, cluster, parse_message(body), waited=self.query["waited"])
        return Response(msgspec.to_builtins(receipt))


class PushFailures(_CollectorView):
    serializer_class = PushFailureSerializer

    @extend_schema(parameters=[PushQuery], responses={204: None})
    def post(self, request: Request) -> Response:
        """Says why the sender cannot read its cluster, for the status page."""
        values: dict[str, Any] = self.body()
        note_failure(self.cluster(), **values)
        return Response(status=204)


@contextmanager
def _turn(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(timeout=_WAIT_SECONDS):
        raise Throttled(1, "The server is busy with other snapshots.")
    try:
        yield
    finally:
        places.release()
