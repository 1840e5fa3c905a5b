"""Fixtures, hooks and Hypothesis settings for all tests."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED_DIRECTORY = Path(__file__).resolve().parent.parent / "shared"
IS_CI = os.environ.get("CI") == "true"

# Generate deterministic examples, and disable the checks that depend on CPU load.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--update-reference", action="store_true", help="rewrite the files in tests/reference")


def pytest_runtest_setup(item):
    if item.get_closest_marker("ci_only") and not IS_CI:
        pytest.skip("slow; set CI=true to run it")


@pytest.fixture(scope="session")
def shared_directory():
    """Return the ../shared directory, which contains real logs and third-party tools."""
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip("the ../shared directory of real logs and tools does not exist")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def require_program():
    """Return a function that resolves a program's path. If it is missing, the test skips, or fails in CI."""

    def find_program(name):
        path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
        if path is None:
            (pytest.fail if IS_CI else pytest.skip)(f"{name} is not installed; .ci/run lists the packages")
        return path

    return find_program


@pytest.fixture(scope="module")
def browser(require_program):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = require_program("chromium")
    offline_arguments = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")
    for argument in ("--headless", "--disable-dev-shm-usage", "--window-size=1300,1400", *offline_arguments):
        options.add_argument(argument)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(require_program("chromedriver"))) as driver:
        yield driver
