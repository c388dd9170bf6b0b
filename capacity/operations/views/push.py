"""Adds a cluster that pushes its snapshots, and gives out its tokens."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import get_script_prefix
from django.views.decorators.cache import never_cache

from accounts import links
from accounts.guards import ViewerRequest, admin_required
from accounts.models import Token
from accounts.models.credentials import SENDING_ROLES, TokenRole
from capacity.history.models import Cluster
from capacity.history.read import ClusterView
from capacity.operations.reports.health import cluster_health
from capacity.operations.services.clusters import ClusterError
from capacity.operations.services.pushed_clusters import add_pushed_cluster, create_sender_token
from capacity.web.forms import post_data, save_form


class AddForm(forms.Form):
    name = forms.CharField(max_length=63, help_text="Such as “edge-berlin”. Reports and bills show it.")
    agents = forms.BooleanField(
        required=False,
        label="Run node agents",
        help_text="They report which CPUs each container has to itself.",
    )


class RotateForm(forms.Form):
    role = forms.ChoiceField(choices=[(role.value, role.label) for role in SENDING_ROLES])


@admin_required
@never_cache
def cluster_add(request: ViewerRequest) -> HttpResponse:
    form, made = AddForm(post_data(request)), dict[str, Any]()

    @transaction.atomic
    def add(values: dict[str, Any]) -> None:
        if Cluster.objects.filter(name=values["name"], is_pushed=True).exists():
            raise ClusterError(
                f"There is already a cluster named {values['name']!r}. Choose another name, or get a new "
                "token from its Push page."
            )
        cluster = add_pushed_cluster(request.viewer, values["name"])
        if cluster.last_snapshot is not None:
            messages.info(
                request, f"{cluster.name} already has a history, which its snapshots will continue."
            )
        roles = [TokenRole.COLLECTOR, TokenRole.AGENT][: 1 + values["agents"]]
        secrets = {role.value: create_sender_token(request.viewer, cluster, role)[1] for role in roles}
        made.update(_context(request, cluster), secrets=secrets)

    if save_form(form, add):
        # Shown in this reply, not after a redirect, so that a secret never rests in a session or cookie.
        return render(request, "operations/push.html", made)
    return render(request, "operations/cluster_add.html", {"title": "Add a cluster", "form": form})


@admin_required
@never_cache
def push_page(request: ViewerRequest, cluster: str) -> HttpResponse:
    found = get_object_or_404(Cluster, name=cluster)
    form, secrets = RotateForm(post_data(request)), {}
    if found.is_pushed and form.is_valid():
        role = form.cleaned_data["role"]
        secrets[role] = create_sender_token(request.viewer, found, role)[1]
    return render(request, "operations/push.html", _context(request, found) | {"secrets": secrets})


def _context(request: ViewerRequest, cluster: Cluster) -> dict[str, Any]:
    server = links.absolute(get_script_prefix(), request.build_absolute_uri("/").rstrip("/")).rstrip("/")
    tokens = Token.objects.filter(cluster_id=cluster.id, role__in=SENDING_ROLES, revoked_at=None)
    has_pushed = cluster.last_wait is not None and cluster.last_snapshot is not None
    return {
        "title": f"Push from {cluster.name}",
        "cluster": cluster,
        "health": cluster_health(request.viewer, cluster),
        "has_pushed": has_pushed,
        "pods": ClusterView(cluster).tally().pods if has_pushed else None,
        "server": server,
        "is_plain_http": urlsplit(server).scheme == "http",
        "is_local": urlsplit(server).hostname in ("localhost", "127.0.0.1", "::1"),
        "tokens": tokens,
        "has_agents": any(token.role == TokenRole.AGENT for token in tokens),
    }
