"""Registers the `chargeback` report. Its package does not, so that importing one part does not load all."""

from capacity.reports.chargeback.report import CHARGEBACK

REPORTS = [CHARGEBACK]
