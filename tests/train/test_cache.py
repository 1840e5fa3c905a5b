"""The cache of simulated drives and feature rows."""

import importlib

import numpy as np
import pytest

from haulsense_train import cache
from haulsense_train.adhesion.fleet import DataSplit, Fleet
from haulsense_train.adhesion.samples import extract_simulated_samples
from haulsense_train.simulator.manoeuvres import plan_grip_drive


def compute_rows(seed, cache_directory):
    fleet = Fleet(seed, cache_directory=cache_directory)
    (samples,) = fleet.map_drives(extract_simulated_samples, plan_grip_drive, DataSplit.TRAINING, 1, 20)
    return samples.feature_rows


def test_cached_rows_equal_computed_rows_and_are_keyed_by_seed(tmp_path):
    expected = compute_rows(1, None)
    assert np.array_equal(compute_rows(1, tmp_path), expected)
    modified_ns = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("output.pkl")}
    assert len(modified_ns) == 2  # the drives and the rows
    assert np.array_equal(compute_rows(1, tmp_path), expected)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("output.pkl")} == modified_ns
    assert not np.array_equal(compute_rows(2, tmp_path), expected)


@pytest.mark.parametrize(
    ("changed_module", "invalidates"), [("top", True), ("leaf", True), ("unused", False)]
)
def test_code_hash_covers_exactly_the_transitive_imports(tmp_path, monkeypatch, changed_module, invalidates):
    package = tmp_path / f"package_{changed_module}"
    package.mkdir()
    sources = {"top": f"from {package.name} import middle", "middle": f"import {package.name}.leaf"}
    for name in "__init__", "top", "middle", "leaf", "unused":
        (package / f"{name}.py").write_text(sources.get(name, ""))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cache, "PROJECT_PACKAGES", (package.name,))
    importlib.invalidate_caches()
    hash_before = cache.hash_code((f"{package.name}.top",))
    with (package / f"{changed_module}.py").open("a") as file:
        file.write("\nLIMIT = 1\n")
    assert (cache.hash_code((f"{package.name}.top",)) != hash_before) == invalidates
