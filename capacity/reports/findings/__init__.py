"""What needs attention, and what could be freed or saved."""

from capacity.reports.findings.ranking import FINDINGS

REPORTS = [FINDINGS]
