"""Import or list who pays for which namespaces."""

import argparse

from capacity.billing.files.owners import LAYOUT, owners_import
from capacity.cli.billing import add_actions, run_action
from capacity.reports.costfiles.entries import owners_table

_EMPTY = "No namespace has an owner yet. Set them with `ullage owners import FILE`."


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, LAYOUT.example, with_prices=False)


def run(args: argparse.Namespace) -> None:
    run_action(args, owners_import, owners_table, _EMPTY)
