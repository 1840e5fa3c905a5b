"""Benchmark `hil --offline` on a whole real log, as a subprocess and including start-up."""

import json

from haulsense import open_drive
from haulsense.cli.terminal import print_table
from haulsense.logs.writer import write_log
from tests.benchmark.timing import measure_command_times_s

REPETITION_COUNT = 10
PAUSE_S = 0.1


def print_benchmark(work_directory, shared_directory, repetition_count=REPETITION_COUNT):
    real_path, repeated_path = shared_directory / "real/yard-and-road.log.gz", work_directory / "repeated.log"
    frames = list(open_drive(real_path))
    period_s = frames[-1][0] - frames[0][0] + PAUSE_S
    write_log(
        repeated_path,
        (
            (time_s + index * period_s, can_id, data)
            for index in range(repetition_count)
            for time_s, can_id, data in frames
        ),
    )
    rows = []
    for name, log_path, duration_s, run_count in (
        ("yard-and-road", real_path, period_s, 3),
        (f"the same, {repetition_count} times", repeated_path, repetition_count * period_s, 1),
    ):
        (work_directory / "offline.toml").write_text(
            f"version = 1\n[drive]\nlog = {json.dumps(str(log_path))}\n"
            '[[expect]]\nsometime = { status = "fault" }\n'
        )
        wall_s, cpu_s = measure_command_times_s(
            "hil", "--offline", "offline.toml", work_directory=work_directory, run_count=run_count
        )
        rows.append(
            (name, f"{duration_s:.0f} s", f"{cpu_s:.2f} s", f"{wall_s:.2f} s", f"{duration_s / wall_s:.0f}")
        )
    print_table(["hil --offline", ">Drive", ">CPU", ">Wall", ">Times real time (at least 100)"], rows)
    print()
