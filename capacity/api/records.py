"""Routes for a kind of stored record: list and create, then read, change and delete."""

from typing import Any

from django.urls import URLPattern, path
from rest_framework import mixins, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from capacity.api.base import Endpoint


class Records(viewsets.ViewSetMixin, mixins.ListModelMixin, mixins.RetrieveModelMixin, Endpoint):
    # A subclass gives `queryset`, `serializer_class`, `save` and `remove`. Its docstring enters the schema.
    lookup_field = "id"

    def save(self, record: Any, values: dict[str, Any]) -> Any:
        """Stores `values` in `record`, or in a new one if that is None, and returns it."""
        raise NotImplementedError

    def remove(self, record: Any) -> None:
        raise NotImplementedError

    def get_query_class(self) -> Any:
        return super().get_query_class() if self.action == "list" else Endpoint.query_class

    def create(self, request: Request) -> Response:
        return Response(self.get_serializer(self.save(None, self.body())).data, status=201)

    def partial_update(self, request: Request, id: int) -> Response:
        self.save(self.get_object(), self.body())
        return Response(self.get_serializer(self.get_object()).data)

    def destroy(self, request: Request, id: int) -> Response:
        self.remove(self.get_object())
        return Response(status=204)

    @classmethod
    def routes(cls, plural: str, singular: str, *, changeable: bool = True) -> list[URLPattern]:
        many = {"get": "list", "post": "create"}
        one = {"get": "retrieve", "delete": "destroy"} | ({"patch": "partial_update"} if changeable else {})
        return [
            path(f"api/v1/{plural}/", cls.as_view(many), name=f"api-{singular}-list"),
            path(f"api/v1/{plural}/<int:id>/", cls.as_view(one), name=f"api-{singular}-detail"),
        ]
