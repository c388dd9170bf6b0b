"""Clusters, and how their collection is going. Administrators can also change them."""

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from accounts.guards import ViewerRequest, admin_required
from capacity.history.models import Cluster
from capacity.operations.reports.clusters import cluster_status
from capacity.operations.services.cluster_actions import ACTIONS, OUTCOMES, change_cluster, rename_cluster
from capacity.reporting.scope import visible_clusters
from capacity.web.downloads import columns_named, csv_download
from capacity.web.forms import post_data, redirect_with_message, run_and_redirect, save_form


class RenameForm(forms.Form):
    name = forms.CharField(max_length=63, help_text="Grants, tokens and rates follow. Saved links do not.")


def cluster_list(request: ViewerRequest) -> HttpResponse:
    rows = [cluster_status(request.viewer, cluster) for cluster in visible_clusters(request.viewer)]
    return render(request, "operations/clusters.html", {"rows": rows})


@require_safe
def cluster_export(request: ViewerRequest) -> StreamingHttpResponse:
    names = (
        "name state stale failures version last_snapshot first_snapshot last_error kube_context kubeconfig "
        "pushed lag_seconds"
    )
    statuses = [cluster_status(request.viewer, cluster) for cluster in visible_clusters(request.viewer)]
    rows = [[status[name] for name in names.split()] for status in statuses]
    return csv_download("clusters", columns_named(names), rows)


@admin_required
def cluster_edit(request: ViewerRequest, cluster: str) -> HttpResponse:
    found = get_object_or_404(Cluster, name=cluster)
    if action := request.POST.get("action"):
        if action not in ACTIONS:
            raise BadRequest
        message = f"Cluster {cluster} {OUTCOMES[action]}."
        return run_and_redirect(
            request, lambda: change_cluster(request.viewer, found, action), message, "clusters"
        )
    form = RenameForm(post_data(request), initial={"name": cluster})
    if save_form(form, lambda values: rename_cluster(request.viewer, found, values["name"])):
        return redirect_with_message(request, f"Saved {found}.", "clusters")
    return render(request, "operations/cluster.html", {"title": cluster, "form": form, "cluster": found})
