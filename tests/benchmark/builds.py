"""Benchmark the compiled engine against the interpreted one."""

import os
import subprocess
import sys
import zipfile

import haulsense
from tests.benchmark.timing import measure_min_cpu_times_s
from tests.environments import build_wheel


def build_compiled_package(work_directory):
    """Return a directory that, on `PYTHONPATH`, replaces the editable install with the compiled build."""
    directory = work_directory / "compiled"
    with zipfile.ZipFile(build_wheel(work_directory / "wheel", {"HAULSENSE_COMPILE": "1"})) as wheel:
        wheel.extractall(directory)
    return directory


def benchmark_builds(work_directory, shared_directory):
    from tests.benchmark.pipeline import generate_replay_cases

    compiled_variables = os.environ | {"PYTHONPATH": str(build_compiled_package(work_directory))}
    for name, log_path, _ in generate_replay_cases(work_directory, shared_directory):
        if ".log" in log_path.suffixes:  # the file format does not affect the engine
            command = [sys.executable, "-m", __name__, log_path]
            compiled_s, uncompiled_s = (
                float(subprocess.check_output(command, env=variables))
                for variables in (compiled_variables, None)
            )
            yield name, f"{compiled_s:.3f} s", f"{uncompiled_s:.3f} s", f"{uncompiled_s / compiled_s:.2f}"


def measure_engine_s(log_path):
    engines = [haulsense.open_engine() for _ in range(5)]
    frames = list(haulsense.open_drive(log_path, engines[0].decoder.wanted_pgns))
    return measure_min_cpu_times_s(lambda: engines.pop().feed(frames), run_count=len(engines))[0]


if __name__ == "__main__":
    print(measure_engine_s(sys.argv[1]))
