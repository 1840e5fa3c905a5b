"""Builds an engine from the bundle and configuration files."""

from pathlib import Path

from haulsense.config import Config, load_config
from haulsense.engine.model_loading import unpack_models
from haulsense.engine.state_machine import Engine
from haulsense.errors import convert_bundle_errors
from haulsense.files import AnyPath
from haulsense.inference.models import Models
from haulsense.j1939.layouts import load_layouts
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, read_bundle_bytes


def open_models(bundle: AnyPath | None = None) -> Models:
    """Load the models of a bundle file without checking its signature. None selects the built-in bundle."""
    path = Path(bundle or BUILT_IN_BUNDLE_PATH)
    with convert_bundle_errors(path):
        return unpack_models(read_bundle_bytes(path))


def build_engine(models: Models, config: Config) -> Engine:
    return Engine(models, config, load_layouts(Path(config.input.dbc) if config.input.dbc else None))


def open_engine(bundle: AnyPath | None = None, config: AnyPath | None = None) -> Engine:
    """Build an engine from a bundle file and a TOML file. None selects the built-in one."""
    settings = load_config(Path(config) if config else None)
    return build_engine(open_models(bundle), settings)
