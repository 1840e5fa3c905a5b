"""Benchmark `compare` against one `replay` of the same logs, as subprocesses. Linux only."""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import suppress

from haulsense.cli.terminal import print_table
from tests.benchmark.daemon import SHARED_DIRECTORY
from tests.benchmark.timing import measure_command_times_s

PR_SET_CHILD_SUBREAPER = 36
RUN_COUNT = 3
LOG_COUNT = 4


def print_usage(command):
    """Print the CPU seconds and the peak RSS in MB of `command`, including workers that it does not reap."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    subprocess.Popen(command, stdout=subprocess.DEVNULL)
    cpu_s = peak_kib = 0
    with suppress(ChildProcessError):
        while True:
            _, wait_status, usage = os.wait4(-1, 0)
            assert wait_status == 0
            cpu_s, peak_kib = cpu_s + usage.ru_utime + usage.ru_stime, max(peak_kib, usage.ru_maxrss)
    print(cpu_s, peak_kib / 1024)


def measure_usage(arguments, run_count):
    # A separate process, so that it reaps only this command's descendants.
    command = [sys.executable, "-m", __spec__.name, sys.executable, "-m", "haulsense", *arguments]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(run_count))


def generate_cases(work_directory, is_quick):
    if SHARED_DIRECTORY.is_dir():
        yield "yard-and-road", [SHARED_DIRECTORY / "real/yard-and-road.log.gz"]
    for duration_minutes in (2,) if is_quick else (3, 30):
        paths = [work_directory / f"compare-{duration_minutes}-{index}.log" for index in range(LOG_COUNT)]
        arguments = ("simulate", "--drive", "slippery", "--minutes", duration_minutes, "--out", paths[0])
        measure_command_times_s(*arguments, work_directory=work_directory)
        for path in paths[1:]:
            shutil.copy(paths[0], path)
        yield f"1 log of {duration_minutes} min", paths[:1]
        yield f"{LOG_COUNT} logs of {duration_minutes} min", paths


def main(work_directory, is_quick):
    rows, run_count = [], 1 if is_quick else RUN_COUNT
    for name, paths in generate_cases(work_directory, is_quick):
        # Simulated logs have relative times, so `replay` processes every copy instead of excluding overlaps.
        replay_s, _ = measure_usage(["replay", *paths], run_count)
        compare_s, peak_mb = measure_usage(["compare", *paths], run_count)
        rows.append(
            (
                name,
                f"{compare_s:.2f} s",
                f"{replay_s:.2f} s",
                f"{compare_s / replay_s:.2f}",
                f"{peak_mb:.0f} MB",
            )
        )
    print_table(
        ["CPU time of all processes", ">compare", ">replay", ">Ratio (at most 2.2)", ">Largest process"], rows
    )
    print()


if __name__ == "__main__":
    print_usage(sys.argv[1:])
