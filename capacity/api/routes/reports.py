"""A route for each report."""

from capacity.api.report_view import report_route
from capacity.reports.ask import all_reports

urlpatterns = [report_route(report) for report in all_reports().values()]
