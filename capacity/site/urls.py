from django.urls import include, path

from capacity.discovery import gather
from capacity.site import health

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("readyz", health.readyz, name="readyz"),
    path("accounts/", include("accounts.urls")),
    *gather("capacity.api.routes", "urlpatterns"),
    path("", include("capacity.web.urls")),
]
