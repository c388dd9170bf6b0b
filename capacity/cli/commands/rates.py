"""Import or list the prices of resources and nodes."""

import argparse

from capacity.billing.files.rates import LAYOUT, rates_import
from capacity.cli.billing import add_actions, run_action
from capacity.reports.costfiles.entries import rates_table

_EMPTY = "No rates are set, so costs are estimates. Set yours with `ullage rates import FILE`."


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, LAYOUT.example, with_prices=True)


def run(args: argparse.Namespace) -> None:
    run_action(args, rates_import, rates_table, _EMPTY)
