"""Benchmark each subcommand as a subprocess, at 1x and 10x input size."""

from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH
from tests.benchmark.timing import measure_command_times_s

DURATIONS_MINUTES = (3, 30)


def benchmark_scaling(work_directory):
    """Yield (subcommand, CPU time for the small input, CPU time for the large input, ratio)."""
    times_s = {}
    for duration_minutes in DURATIONS_MINUTES:
        log_directory = work_directory / f"{duration_minutes}-minutes"
        log_directory.mkdir()
        (log_directory / "labels.csv").write_text("log,start,end,road\ndrive.log,,,suburban\n")
        log_path, dataset_path = log_directory / "drive.log", work_directory / f"{duration_minutes}.parquet"
        for name, arguments in {
            "simulate": ("simulate", "--drive", "slippery", "--minutes", duration_minutes, "--out", log_path),
            "replay --out --csv": ("replay", log_path, "--out", "sent.log", "--csv", "sent.csv"),
            "replay --report": ("replay", log_path, "--report", "report.html"),
            "inspect": ("inspect", log_path),
            "dataset": ("dataset", log_directory, "--out", dataset_path, "--hold-out", 100),
            "evaluate --data": ("evaluate", "--data", dataset_path, "--no-simulation", "--only", "cycle"),
        }.items():
            times_s.setdefault(name, []).append(
                measure_command_times_s(*arguments, work_directory=work_directory)[1]
            )
            (log_directory / "drive.truth.csv").unlink(missing_ok=True)
    for name, (small_input_s, large_input_s) in times_s.items():
        yield name, f"{small_input_s:.2f} s", f"{large_input_s:.2f} s", f"{large_input_s / small_input_s:.1f}"


def benchmark_fixed_inputs(work_directory):
    """Yield (subcommand, wall time) for the subcommands with a fixed input size."""
    state_arguments = ("--state-dir", "state")
    for name, arguments, run_count in (
        ("--help", ("--help",), 5),
        ("demo", ("demo",), 1),
        ("train --quick", ("train", "--quick"), 1),
        ("bundle keygen", ("bundle", "keygen", "fleet"), 1),
        (
            "bundle sign",
            ("bundle", "sign", BUILT_IN_BUNDLE_PATH, "--key", "fleet.key", "--out", "signed.hsb"),
            3,
        ),
        ("bundle show", ("bundle", "show", "signed.hsb"), 3),
        ("bundle verify", ("bundle", "verify", "signed.hsb", "--trust", "fleet.pub"), 3),
        ("bundle install", ("bundle", "install", "signed.hsb", "--trust", "fleet.pub", *state_arguments), 1),
    ):
        wall_time_s, _ = measure_command_times_s(
            *arguments, work_directory=work_directory, run_count=run_count
        )
        yield name, f"{wall_time_s:.2f} s"
