from django.urls import include, path
from rest_framework.routers import SimpleRouter

from capacity.operations.api import clusters as clusters_api
from capacity.operations.api import metrics as metrics_api
from capacity.operations.views import backfill, clusters, drop_history, prometheus, push, status

router = SimpleRouter(use_regex_path=False)
router.register("clusters", clusters_api.ClusterViewSet, "api-cluster")

urlpatterns = [
    path("clusters/", clusters.cluster_list, name="clusters"),
    path("clusters/export/", clusters.cluster_export, name="clusters-export"),
    path("clusters/add/", push.cluster_add, name="cluster-add"),
    path("clusters/<str:cluster>/push/", push.push_page, name="cluster-push"),
    path("clusters/<str:cluster>/settings/", clusters.cluster_edit, name="cluster-settings"),
    path("clusters/<str:cluster>/drop-history/", drop_history.drop_history_page, name="cluster-drop-history"),
    path("clusters/<str:cluster>/prometheus/", prometheus.prometheus_page, name="cluster-prometheus"),
    path("clusters/<str:cluster>/backfill/", backfill.backfill_page, name="cluster-backfill"),
    path("status/", status.status, name="status"),
    path("api/v1/", include(router.urls)),
    path("metrics", metrics_api.Metrics.as_view(), name="metrics"),
]
