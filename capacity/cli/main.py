"""Finds the command, runs it, and turns refusals into a message and an exit code."""

import argparse
import ast
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from capacity.cli import startup
from capacity.cli.output import UsageError, say
from capacity.discovery import module_names

_PACKAGE = "capacity.cli.commands"
# Imported without Django. They start it themselves if, and how, they need it.
_SELF_STARTING = {"agent", "plan", "restore", "serve", "migrate", "doctor"}
# Used to get into a running server, so they follow the demo when that is the one running.
_ENTRY_COMMANDS = {"login-link", "token"}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    commands = {name.rstrip("_").replace("_", "-"): f"{_PACKAGE}.{name}" for name in module_names(_PACKAGE)}
    if not arguments or arguments[0] not in commands:
        _overview(commands).parse_args(arguments[:1])
        return 2
    try:
        code = _run(arguments[0], commands[arguments[0]], arguments[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if (message := startup.explain(error)) is None:
            raise
        say(f"ullage: {message}")
        return 1
    return code


def _run(name: str, module_name: str, arguments: list[str]) -> int:
    if name in _ENTRY_COMMANDS:
        startup.follow_running_demo()
    if name not in _SELF_STARTING:
        startup.setup()
    module = importlib.import_module(module_name)
    parser = argparse.ArgumentParser(prog=f"ullage {name}", description=module.__doc__, allow_abbrev=False)
    module.configure(parser)
    args = parser.parse_args(_with_ordering_joined(arguments))
    if name not in _SELF_STARTING:
        startup.ready()
    try:
        return module.run(args) or 0
    except UsageError as error:
        parser.error(str(error))


def _with_ordering_joined(arguments: list[str]) -> list[str]:
    """argparse would take the `-name` of `--ordering -name` for a flag."""
    if "--ordering" not in arguments[:-1]:
        return arguments
    index = arguments.index("--ordering")
    return [*arguments[:index], f"--ordering={arguments[index + 1]}", *arguments[index + 2 :]]


def _overview(commands: dict[str, str]) -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(prog="ullage", description="Kubernetes capacity and chargeback.")
    parser.add_argument("--version", action="version", version=f"ullage {version('ullage')}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True, title="commands")
    for name, module_name in commands.items():
        choices.add_parser(name, help=_summary(module_name).replace("%", "%%"))
    return parser


def _summary(module_name: str) -> str:
    """Read, not imported: help must work where Django cannot start."""
    spec = find_spec(module_name)
    source = Path(spec.origin).read_text() if spec and spec.origin else ""
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
