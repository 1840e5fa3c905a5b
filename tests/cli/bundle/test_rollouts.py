"""Tests the subcommands that reach many gateways. A fake ssh runs each command in the host's directory."""

import json
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from haulsense_bundle.store import BundleStore
from tests.bundle.builders import PUBLIC_KEY, build_signed_bundle

FAKE_SSH_SCRIPT = """
cd "gateways/$2" 2>/dev/null || { echo "ssh: connect to host $2: No route to host" >&2; exit 255; }
echo '[login] {'
HAULSENSE_STATE_DIR=$PWD/state exec sh -c "$3"
"""
# Logs each call, and prints the JSON files in its directory. Like release 0.1.0, it rejects newer options.
STUB_GATEWAY_SCRIPT = """
echo "$*" >> calls
case "$*" in
    "status --json") cat status.json ;;
    "bundle show --json") cat show.json; echo ;;
    "bundle install -") cat > installed.hsb ;;
    "bundle rollback") ;;
    *) echo "haulsense: No such option" >&2; exit 2 ;;
esac
"""
RELEASE_0_1_0_SHOW_OUTPUT = {
    "state_dir": "/var/lib/haulsense",
    "bundles": [
        {"slot": "active", "release": 5, "on_trial": True, "problem": None},
        {"slot": "built-in", "release": 1, "on_trial": False, "problem": None},
    ],
    "failed_trial": None,
    "built_in_file": "/opt/haulsense/default.hsb",
}


@pytest.fixture
def remote_cli(cli):
    Path("ssh.sh").write_text(FAKE_SSH_SCRIPT)
    Path("5.hsb").write_bytes(build_signed_bundle(5))
    return lambda arguments: cli(f"bundle {arguments} --ssh 'sh ssh.sh' --remote-command 'sh gateway.sh'")


def create_gateway(host, script):
    directory = Path("gateways", host).resolve()
    directory.mkdir(parents=True)
    (directory / "gateway.sh").write_text(script)
    return directory


def create_real_gateway(host, *releases):
    store = BundleStore(
        create_gateway(host, f'exec {shlex.quote(sys.executable)} -m haulsense "$@"') / "state"
    )
    store.keyring.add_key(PUBLIC_KEY, "test")
    for release in releases:
        store.install_bundle(build_signed_bundle(release), lambda bundle: None)
    return store


def write_status(directory, speed_kmh=0.0, **bundle_fields):
    """Write the `status --json` output of release 0.1.0, for a gateway on which release 5 has passed."""
    bundle = {"release": 5, "source": "installed", "on_trial": False, "fault": None, "failed_trial": None}
    inputs = {"vehicle_speed_kmh": {"quality": "valid", "sender": 0, "value": speed_kmh}}
    status = {"version": 1, "healthy": True, "bundle": bundle | bundle_fields, "inputs": inputs}
    (directory / "status.json").write_text(json.dumps(status, indent=2))


def read_releases(store):
    return [slot.release for slot in store.read_index().entries]


def test_rollback_changes_only_gateways_with_release_and_is_idempotent(remote_cli):
    stores = [create_real_gateway("a", 3, 5), create_real_gateway("b", 3)]
    Path("hosts").write_text("a\nb\na\n")
    assert remote_cli("rollback --hosts hosts").has_error(2, "--release N")
    result = remote_cli("rollback offline a --hosts hosts --release 5 --json --jobs 2")
    assert result.has_error(1, "1 of 3 gateways failed: offline")
    assert [gateway["rolled_back"] for gateway in result.json["gateways"]] == [None, 5, None]
    assert "unchanged: release 5 is not active" in remote_cli("rollback a --release 5").stdout
    assert list(map(read_releases, stores)) == [[3], [3]]
    assert "release 5 rolled back, 20" in remote_cli("show a").stdout


def test_withdrawn_release_stops_rollout_unless_allowed(remote_cli):
    store, other_directory = create_real_gateway("a", 5), create_gateway("old", STUB_GATEWAY_SCRIPT)
    store.update_index(lambda slots: slots.remove_active_slot())
    result = remote_cli("flash 5.hsb old --canary a --wait 600")
    assert result.has_error(1, "the roll-out failed on a, so 1 other gateway was not flashed")
    assert "withdrawn: release 5 was rolled back" in result.stdout
    assert not (other_directory / "calls").exists()
    assert remote_cli("flash 5.hsb a old --allow-withdrawn").exit_code == 0
    assert read_releases(store) == [5]


def test_trust_adds_lists_and_removes_key_on_gateways(remote_cli):
    store = create_real_gateway("a", 5)
    assert remote_cli("trust add fleet.key a").has_error(2, "is a private key")
    assert remote_cli("""trust add fleet.pub a --name "-it's $HOME" """).exit_code == 0
    (gateway,) = remote_cli("trust list a --json").json["gateways"]
    assert [key["name"] for key in gateway["keys"]] == ["test", "-it's $HOME"]
    assert remote_cli("trust remove fleet.pub a offline").has_error(1, "failed: offline")
    assert "release 5, which will no longer run" in remote_cli("trust remove test a").stdout
    assert store.keyring.read_keys() == {}
    assert not Path("state").exists()


def test_later_run_continues_after_canary_has_passed(remote_cli, daemon_factory, monkeypatch):
    store, other_directory = create_real_gateway("a"), create_gateway("b", STUB_GATEWAY_SCRIPT)
    daemon_factory(store.directory.parent)
    result = remote_cli("flash 5.hsb a b --canary a --json")
    assert result.has_error(1, "the trial is pending on a")
    assert (result.json["gateways"][0]["running"]["on_trial"], result.json["skipped"]) == (True, ["b"])
    assert not (other_directory / "calls").exists()
    store.update_index(lambda slots: slots.mark_trial_passed(slots.entries[0]))
    monkeypatch.setattr("haulsense.cli.bundle.flash.CANARY_POLL_INTERVAL_S", 0.1)
    result = remote_cli("flash 5.hsb a b --canary a --wait 60")
    assert (result.exit_code, "canary passed" in result.stdout) == (0, True)
    assert (other_directory / "installed.hsb").read_bytes() == Path("5.hsb").read_bytes()


@pytest.mark.parametrize(
    ("status_fields", "expected_result"),
    [
        (None, "pending: no daemon"),
        ({"on_trial": True, "speed_kmh": 50}, "pending: the truck has not driven"),
        ({"speed_kmh": 0.1}, "pending: haulsense 0.1.0 cannot prove a trial while moving"),
        ({"speed_kmh": 50}, "passed"),
        ({"speed_kmh": 50, "source": "built-in"}, "failed"),
        ({"speed_kmh": 50, "sha256": "0" * 64}, "failed: it was rolled back or replaced"),
        ({"release": 4, "fault": "release 5 cannot run"}, "failed: release 5 cannot run"),
    ],
)
def test_rollout_continues_only_with_proof_from_every_canary(remote_cli, status_fields, expected_result):
    first, second, other = (create_gateway(host, STUB_GATEWAY_SCRIPT) for host in "abc")
    write_status(first, speed_kmh=50)
    if status_fields:
        write_status(second, **status_fields)
    result = remote_cli("flash 5.hsb c --canary a --canary b")
    assert f"canary {expected_result}" in result.stdout.splitlines()[2]
    assert (result.exit_code == 0) == (other / "calls").exists() == (expected_result == "passed")


def test_failed_trial_on_release_0_1_0_is_not_reinstalled(remote_cli):
    directory = create_gateway("a", STUB_GATEWAY_SCRIPT)
    write_status(directory, release=4, failed_trial="release 5 failed its trial (crashed)")
    assert "canary failed: release 5 failed its trial" in remote_cli("flash 5.hsb --canary a").stdout
    assert not (directory / "installed.hsb").exists()


def test_wait_retries_unreachable_canary_and_installs_once(remote_cli, monkeypatch):
    canary, other = Path("gateways/a"), create_gateway("b", STUB_GATEWAY_SCRIPT)
    steps = [
        lambda: write_status(create_gateway("a", STUB_GATEWAY_SCRIPT), on_trial=True),
        lambda: write_status(canary, speed_kmh=50),
    ]

    def run_next_step(duration_s):
        assert not (other / "calls").exists()
        steps.pop(0)()

    monkeypatch.setattr(
        "haulsense.cli.bundle.flash.time", SimpleNamespace(monotonic=lambda: 0, sleep=run_next_step)
    )
    assert remote_cli("flash 5.hsb b --canary a --wait 600").exit_code == 0
    assert (steps, (canary / "calls").read_text().count("install")) == ([], 1)
    assert (other / "installed.hsb").exists()


def test_show_and_rollback_support_release_0_1_0(remote_cli):
    directory = create_gateway("old", STUB_GATEWAY_SCRIPT)
    (directory / "show.json").write_text(json.dumps(RELEASE_0_1_0_SHOW_OUTPUT, indent=2))
    write_status(directory, on_trial=True)
    result = remote_cli("show old offline")
    assert result.has_error(1, "failed: offline")
    assert all(text in result.stdout for text in ("release 5, on trial", "keeps no history", "No route"))
    assert "rolled back release 5" in remote_cli("rollback old --release 5").stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("rollback", "require a HOST"),
        ("rollback --hosts empty", "lists no gateway"),
        ("rollback --hosts missing", "missing"),
        ("rollback ''", "not an ssh destination"),
        ("flash 5.hsb a --canary=-a", "not an ssh destination"),
        ("flash 5.hsb a --wait 5", "requires --canary"),
        ("show missing.hsb a", "missing.hsb is a file name"),
    ],
)
def test_invalid_target_changes_nothing(remote_cli, arguments, expected_message):
    local_store, directory = BundleStore(Path("state")), create_gateway("a", STUB_GATEWAY_SCRIPT)
    local_store.install_bundle(build_signed_bundle(5), lambda bundle: None, [PUBLIC_KEY])
    Path("empty").touch()
    assert remote_cli(arguments).has_error(2, expected_message)
    assert (read_releases(local_store), (directory / "calls").exists()) == ([5], False)
