from django.urls import include, path

from capacity.api.report_view import ReportView
from capacity.site import health
from capacity.site.reports import REPORTS
from capacity.web.report_page import report_page

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("readyz", health.readyz, name="readyz"),
    path("accounts/", include("accounts.urls")),
    path("", include("capacity.api.urls")),
    path("", include("capacity.web.urls")),
    path("", include("capacity.dashboard.urls")),
    path("", include("capacity.inventory.urls")),
    path("", include("capacity.billing.urls")),
    path("", include("capacity.billing.list_prices.urls")),
    path("", include("capacity.savings.urls")),
    path("", include("capacity.planners.urls")),
    path("", include("capacity.alerts.urls")),
    path("", include("capacity.operations.urls")),
    path("", include("capacity.access.urls")),
    path("", include("capacity.collection.urls")),
    *(
        path(f"api/v1/{report.name}/", ReportView.as_view(report=report), name=f"api-{report.name}")
        for report in REPORTS
    ),
    *(
        path(f"{report.name}/", report_page, {"report": report}, name=report.name)
        for report in REPORTS
        if not report.layout.has_own_view
    ),
]
