"""Registers the `chargeback` report, with its files."""

from dataclasses import replace

from capacity.reports.chargeback.report import CHARGEBACK
from capacity.reports.costfiles.formats import DIALECT, FORMATS

REPORTS = [replace(CHARGEBACK, options=(*CHARGEBACK.options, DIALECT), formats=FORMATS)]
