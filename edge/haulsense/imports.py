"""Imports modules without the optional dependencies that slow the start of a process."""

import sys
from importlib import import_module
from types import ModuleType


def import_without_asammdf(module_name: str) -> ModuleType:
    """python-can imports asammdf if installed (0.5 s, 100 MB). Block that; the MF4 reader imports it."""
    is_blocked = sys.modules.setdefault("asammdf", None) is None  # type: ignore[arg-type]
    try:
        return import_module(module_name)
    finally:
        if is_blocked:
            del sys.modules["asammdf"]
