"""The base install as a user gets it: outside the checkout, from a wheel or a git URL, unconstrained."""

from itertools import product

import pytest

from haulsense_train.simulator.sensors import BUS_PROFILES
from tests.cli.runner import invoke_cli
from tests.environments import REPOSITORY_ROOT, VirtualEnvironment, build_wheel

pytestmark = pytest.mark.ci_only

MAX_INSTALL_BYTES = 200_000_000


@pytest.fixture(scope="module", params=product(["wheel", "git"], ["compiled", "uncompiled"]), ids="-".join)
def installed_environment(request, tmp_path_factory, require_program):
    source_type, build = request.param
    directory = tmp_path_factory.mktemp(source_type)
    compiler = require_program("gcc") if build == "compiled" else str(directory / "missing-compiler")
    variables = {"CC": compiler}
    if source_type == "wheel":
        source = build_wheel(directory, variables)
    else:
        require_program("git")
        source = f"git+{REPOSITORY_ROOT.as_uri()}"
    environment = VirtualEnvironment(directory / "venv")
    environment.install_packages(source, variables=variables)
    environment.expected_build = build
    return environment


def test_version_names_the_build(installed_environment):
    output = installed_environment.check_output("haulsense", "--version")
    assert output.endswith(f" ({installed_environment.expected_build})\n")


def test_output_is_identical_to_interpreted_source(installed_environment, capsys, tmp_path):
    for profile in BUS_PROFILES:
        log_path = tmp_path / f"{profile}.log"
        invoke_cli(
            capsys, "simulate", "--drive=slippery", "--minutes=2", "--profile", profile, "--out", log_path
        )
        expected_path, actual_path = tmp_path / f"{profile}-expected.log", tmp_path / f"{profile}-actual.log"
        invoke_cli(capsys, "replay", log_path, "--out", expected_path)
        installed_environment.check_output("haulsense", "replay", log_path, "--out", actual_path)
        assert actual_path.read_bytes() == expected_path.read_bytes()


def test_install_size_is_below_limit(installed_environment):
    files = [path for path in (installed_environment.directory / "lib").rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in files) < MAX_INSTALL_BYTES


def test_install_imports_from_venv_and_excludes_training_libraries(installed_environment):
    module_path = installed_environment.check_output(
        "python", "-c", "import haulsense; print(haulsense.__file__)"
    )
    assert module_path.startswith(str(installed_environment.directory))
    assert not installed_environment.has_module("tensorflow")
    assert not installed_environment.has_module("sklearn")


def test_replay_reports_fault_on_ice_patch(installed_environment):
    installed_environment.check_output("haulsense", "simulate", "--drive", "ice-patch", "--out", "ice.log")
    installed_environment.check_output("haulsense", "replay", "ice.log", "--csv", "decisions.csv")
    assert "fault" in (installed_environment.directory / "decisions.csv").read_text()


def test_demo_succeeds(installed_environment):
    assert "expressway" in installed_environment.check_output("haulsense", "demo")


def test_train_subcommand_error_names_required_extra(installed_environment):
    result = installed_environment.run_program("haulsense", "train", "--out", "new.hsb")
    assert result.returncode == 2
    assert "[train]" in result.stderr
    assert len(result.stderr.splitlines()) == 1
