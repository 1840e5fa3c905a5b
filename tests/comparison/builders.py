import json
from pathlib import Path

from msgspec.structs import replace

from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, pack_bundle, read_bundle
from tests.cli.runner import invoke_cli


def write_bundle(path, cycle_settings=None, **adhesion_settings):
    """Write the built-in bundle with another release number and the given settings."""
    bundle = read_bundle(BUILT_IN_BUNDLE_PATH)
    encoder = replace(bundle.encoder, settings=bundle.encoder.settings | adhesion_settings)
    cycle = replace(bundle.cycle, settings=bundle.cycle.settings | (cycle_settings or {}))
    Path(path).write_bytes(pack_bundle(replace(bundle, release=99, encoder=encoder, cycle=cycle)))
    return path


def run_compare(capsys, *arguments):
    """Return the exit status and the parsed output of `compare --json`."""
    exit_status, stdout, stderr = invoke_cli(capsys, "compare", *arguments, "--json")
    assert stdout, stderr
    return exit_status, json.loads(stdout)


def list_differences(result):
    return [(log["name"], difference["kind"]) for log in result["logs"] for difference in log["differences"]]


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}
