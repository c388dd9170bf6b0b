"""Who may call a route of the REST API. What they then see is decided by `request.viewer`."""

from typing import Any

from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from accounts.guards import AUDITORS_ONLY_READ
from accounts.models.credentials import SENDING_ROLES


def _is_auditing(request: Request) -> bool:
    return request.method in SAFE_METHODS and bool(request.viewer.can_audit)


class CanRead(BasePermission):
    """The default: any person or token but a node agent's or a collector's."""

    message = "An agent's or collector's token can only send data. Use a token with the viewer role."

    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.can_read)


class IsNotAuditorOrReadOnly(BasePermission):
    message = AUDITORS_ONLY_READ

    def has_permission(self, request: Request, view: Any) -> bool:
        return request.method in SAFE_METHODS or not request.viewer.is_auditor


class SeesEverything(BasePermission):
    message = "This covers every tenant, so it needs access to all clusters and namespaces."

    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.can_read and request.viewer.sees_everything)


class IsFinance(BasePermission):
    message = "This needs the finance or administrator role, with access to all clusters and namespaces."

    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.is_finance) or _is_auditing(request)


class IsFinanceOrReadOnly(IsFinance):
    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.can_read if request.method in SAFE_METHODS else request.viewer.is_finance)


class IsAdmin(BasePermission):
    message = "This needs the administrator role."

    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.is_admin) or _is_auditing(request)


class IsAdminOrReadOnly(IsAdmin):
    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.can_read if request.method in SAFE_METHODS else request.viewer.is_admin)


class IsAgent(BasePermission):
    """Admits agents and collectors. The view must still keep to `viewer.agent_cluster_id`."""

    message = "Node reports need an agent token: `ullage token create --role agent --cluster NAME`."

    def has_permission(self, request: Request, view: Any) -> bool:
        return request.viewer.role in SENDING_ROLES


class IsCollector(BasePermission):
    message = "Snapshots need a collector's token: `ullage token create --role collector --cluster NAME`."

    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.viewer.role == "collector")
