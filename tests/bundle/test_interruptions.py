"""Install atomicity: after any interruption, the daemon starts with either the old or the new bundle."""

import errno
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from haulsense.engine.model_loading import load_models
from haulsense_bundle.store import BundleStore
from tests.bundle.builders import PUBLIC_KEY, build_signed_bundle, get_startup_status

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")

NEW_RELEASE = 13
KILL_COUNT = 200


class InstallHarness:
    """Runs each install in a child process, on a new copy of a template store."""

    def __init__(self, directory, installed_releases):
        self._template_dir, self.state_dir = directory / "template", directory / "state"
        self._template_dir.mkdir()
        for release in installed_releases:
            BundleStore(self._template_dir).install_bundle(
                build_signed_bundle(release), load_models, [PUBLIC_KEY]
            )
        self._old_status, self._new_bundle = (
            get_startup_status(self._template_dir),
            build_signed_bundle(NEW_RELEASE),
        )

    def start_install(self, before_first_write):
        shutil.rmtree(self.state_dir, ignore_errors=True)
        shutil.copytree(self._template_dir, self.state_dir)
        if pid := os.fork():
            return pid
        try:
            BundleStore(self.state_dir).install_bundle(
                self._new_bundle, lambda bundle: before_first_write(), [PUBLIC_KEY]
            )
            os._exit(0)
        finally:
            os._exit(1)

    def verify_recovery(self):
        status, store = get_startup_status(self.state_dir), BundleStore(self.state_dir)
        assert status.fault is None
        assert status == self._old_status or (status.source, status.release) == ("installed", NEW_RELEASE)
        assert [
            store.get_slot_error(slot) for slot in store.read_index().entries if store.get_slot_error(slot)
        ] == []
        # The next install must succeed and delete the files left by the interrupted one.
        slots = store.install_bundle(self._new_bundle, lambda bundle: None, [PUBLIC_KEY]).entries
        assert {path.stem for path in store.directory.iterdir()} == {"slots", *(slot.name for slot in slots)}
        return "new" if status.release == NEW_RELEASE else "old"


def wait_for_exit(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def kill_current_process():
    os.kill(os.getpid(), signal.SIGKILL)


def raise_disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def inject_fault_at_system_call(call_index, trigger_fault, notify_fd):
    """Call `trigger_fault` before OS call number `call_index`. A profile hook intercepts every such call."""
    call_counter = itertools.count()

    def intercept_call(frame, event, function):
        if event == "c_call" and function.__name__ != "fspath":
            module = function.__module__ or type(function.__self__).__module__
            is_file_system_call = (
                module in ("posix", "fcntl", "io", "_io") and "BytesIO" not in function.__qualname__
            )
            if is_file_system_call and next(call_counter) == call_index:
                os.write(notify_fd, b"!")
                trigger_fault()

    sys.setprofile(intercept_call)


@pytest.mark.parametrize("trigger_fault", [kill_current_process, raise_disk_full])
@pytest.mark.parametrize("installed_releases", [(), (11, 12)])
def test_install_is_atomic_at_every_file_system_call(tmp_path, installed_releases, trigger_fault):
    harness, outcome_counts = InstallHarness(tmp_path, installed_releases), Counter()
    for call_index in itertools.count():
        read_fd, write_fd = os.pipe()
        wait_for_exit(
            harness.start_install(lambda: inject_fault_at_system_call(call_index, trigger_fault, write_fd))  # noqa: B023
        )
        os.close(write_fd)
        with os.fdopen(read_fd, "rb") as pipe:
            if not pipe.read():
                break
        outcome_counts[harness.verify_recovery()] += 1
    print(dict(outcome_counts))
    assert outcome_counts["old"] > 20
    assert outcome_counts["new"] > 3


def test_install_is_atomic_under_randomly_timed_sigkill(tmp_path):
    harness, outcome_counts, rng = InstallHarness(tmp_path, (11, 12)), Counter(), random.Random(0)
    window_s = 0.005
    while outcome_counts.total() < KILL_COUNT:
        read_fd, write_fd = os.pipe()
        pid = harness.start_install(lambda: os.write(write_fd, b"!"))  # noqa: B023
        os.close(write_fd)
        with os.fdopen(read_fd, "rb", buffering=0) as pipe:
            pipe.read(1)
        time.sleep(rng.uniform(0, window_s))
        os.kill(pid, signal.SIGKILL)
        exit_code = wait_for_exit(pid)
        assert exit_code in (0, -signal.SIGKILL)
        # Adapt `window_s` to the install duration. A kill after the install has exited is not counted.
        window_s *= 1.05 if exit_code else 0.8
        if exit_code:
            outcome_counts[harness.verify_recovery()] += 1
    print(dict(outcome_counts))
    assert outcome_counts.keys() == {"old", "new"}


def test_install_is_atomic_on_full_file_system(tmp_path, require_program):
    mount_script = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    unshare_command = [require_program("unshare"), "-Urm", "sh", "-c", mount_script, tmp_path]
    if subprocess.run([*unshare_command, "true"], capture_output=True).returncode:
        pytest.skip("unprivileged tmpfs mounts are not permitted on this host")
    command = [*unshare_command, sys.executable, "-m", "tests.bundle.full_disk", tmp_path]
    results = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert set(map(tuple, results)) == {("ENOSPC", "installed", 1, None), (None, "installed", 2, None)}
