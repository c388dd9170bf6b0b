"""Finds the modules of a package, so that adding a report, page, route or command is adding a file."""

import importlib
import pkgutil
from typing import Any


def module_names(package: str) -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__))


def gather(package: str, attribute: str) -> list[Any]:
    """The lists called `attribute` in the package's modules, joined."""
    modules = [importlib.import_module(f"{package}.{name}") for name in module_names(package)]
    return [item for module in modules for item in getattr(module, attribute, ())]
