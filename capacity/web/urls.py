"""Every module of `pages`, and then the generic page for each report that none of them has taken."""

from django.urls import path

from capacity.discovery import gather
from capacity.reports.ask import all_reports
from capacity.web.report_page import report_page

urlpatterns = gather("capacity.web.pages", "urlpatterns")

_taken = {getattr(pattern, "name", None) for pattern in urlpatterns}
urlpatterns += [
    path(f"{name}/", report_page, {"name": name}, name=name) for name in all_reports() if name not in _taken
]
