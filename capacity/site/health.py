"""Probes. They need no sign-in and say nothing about any cluster."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from capacity.history.models import Cluster


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


@login_not_required
@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    try:
        Cluster.objects.exists()
    except Error:
        return HttpResponse("the database is not ready\n", content_type="text/plain", status=503)
    return HttpResponse("ok\n", content_type="text/plain")
