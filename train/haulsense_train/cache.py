"""A disk cache for simulation results, keyed by their parameters and by the code that computes them."""

import ast
import hashlib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory

MAX_CACHE_SIZE = "20G"
PROJECT_PACKAGES = ("haulsense", "haulsense_bundle", "haulsense_train")


def call_cached[Result](
    directory: Path, module_names: tuple[str, ...], function: Callable[..., Result], *arguments: Any
) -> Result:
    """Return `function(*arguments)`. A change to `module_names` or their imports invalidates the result."""
    cached_call = Memory(directory, verbose=0).cache(_call_function)
    result: Result = cached_call(hash_code(module_names), function, arguments)
    return result


def trim_cache(directory: Path) -> None:
    """Delete the least recently used results above `MAX_CACHE_SIZE`."""
    Memory(directory, verbose=0).reduce_size(bytes_limit=MAX_CACHE_SIZE)


def hash_code(module_names: tuple[str, ...]) -> str:
    """Hash the modules' source with their transitive project imports, the DBC and numpy's version."""
    sources: dict[str, bytes] = {}
    for module_name in module_names:
        _collect_sources(module_name, sources)
    inputs = (
        sorted(sources.items()),
        (files("haulsense_dbc") / "j1939_inputs.dbc").read_bytes(),
        np.__version__,
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _call_function[Result](
    code_hash: str, function: Callable[..., Result], arguments: tuple[Any, ...]
) -> Result:
    return function(*arguments)


def _collect_sources(module_name: str, sources: dict[str, bytes]) -> None:
    package, *parts = module_name.split(".")
    if module_name in sources or package not in PROJECT_PACKAGES:
        return
    # By path, since a compiled module does not know where its source is.
    base_path = Path(str(files(package)), *parts)
    path = base_path / "__init__.py" if base_path.is_dir() else base_path.with_suffix(".py")
    if not path.is_file():  # `module_name` is an attribute of a module
        return
    sources[module_name] = path.read_bytes()
    for node in ast.walk(ast.parse(sources[module_name])):
        if isinstance(node, ast.ImportFrom) and node.module:
            for name in node.module, *(f"{node.module}.{alias.name}" for alias in node.names):
                _collect_sources(name, sources)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                _collect_sources(alias.name, sources)
