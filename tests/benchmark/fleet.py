"""Benchmark `fleet`, and the daemon with MQTT: python -m tests.benchmark.fleet [--quick]"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from haulsense.cli.terminal import print_table
from haulsense.daemon.status_socket import query_health
from haulsense_hil.pty_bus import PtyBus
from tests.benchmark.daemon import read_peak_rss_mb
from tests.daemon.broker import Broker
from tests.daemon.harness import generate_drive
from tests.daemon.processes import play_frames, start_daemon_process
from tests.fleet.builders import build_record

TRUCK_COUNT = 200
RECORD_COUNT = 1_000_000
ICY_PLACE_COUNT = 300
TYPICAL_KINDS = {"warning": 20, "warning_start": 20, "mode": 35, "low_grip": 5, "trip": 5, "health": 15}
# Prints the peak memory of the command. `ru_maxrss` would include that of the parent before `exec`.
MEASURING_SCRIPT = """
import atexit, sys
from haulsense.cli.main import main
read_peak_kb = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(read_peak_kb(), file=sys.stderr))
main()
"""


def write_records(path, record_count, kind_weights, icy_share, duration_s):
    """Write records in random order. `icy_share` of the warnings are at common places and times."""
    rng = random.Random(1)

    def generate_place():
        return rng.uniform(0, duration_s), rng.uniform(45, 65), rng.uniform(0, 30)

    icy_places = [generate_place() for _ in range(ICY_PLACE_COUNT)]
    with path.open("w") as file:
        for kind in rng.choices(list(kind_weights), list(kind_weights.values()), k=record_count):
            time_s, latitude, longitude = (
                rng.choice(icy_places) if rng.random() < icy_share else generate_place()
            )
            position = {"latitude": round(latitude + rng.gauss(0, 5e-4), 5), "longitude": round(longitude, 5)}
            truck, time_s = f"truck-{rng.randrange(TRUCK_COUNT):03}", time_s + rng.uniform(0, 7200)
            record = build_record(kind, truck, time_s, **(position if kind == "warning" else {}))
            print(json.dumps(record), file=file)


def benchmark_fleet(work_directory, record_count):
    rows = []
    for description, arguments in {
        "typical records": (TYPICAL_KINDS, 0.8, 90 * 86_400),
        "isolated warnings in one night (worst case)": ({"warning": 1}, 0, 3600),
    }.items():
        write_records(work_directory / "records.jsonl", record_count, *arguments)
        command = [sys.executable, "-c", MEASURING_SCRIPT, "fleet", "records.jsonl"]
        start_s = time.monotonic()
        result = subprocess.run(
            [*command, "--report", "fleet.html", "--geojson", os.devnull],
            cwd=work_directory,
            capture_output=True,
            check=True,
        )
        measured = f"{time.monotonic() - start_s:.1f} s, {int(result.stderr) * 1024 / 1e6:.0f} MB"
        rows.append((f"fleet, {record_count:,} {description}", measured, "under 60 s and 500 MB"))
    return rows


def benchmark_daemon(work_directory, python, duration_s):
    rows, frames = [], generate_drive(duration_s, tuple(range(10, duration_s, 3)))
    with Broker(
        work_directory / "broker", shutil.which("mosquitto", path=f"{os.defpath}:/usr/sbin")
    ) as broker:
        for description, options in {
            "without": [],
            "with": ["--config", broker.write_config("bench")],
        }.items():
            state_dir = work_directory / description
            state_dir.mkdir()
            with (
                PtyBus() as bus,
                start_daemon_process(
                    state_dir, "slcan", bus.channel, "--transmit", *options, python=python
                ) as daemon,
            ):
                play_frames(bus, frames)
                health, peak_rss_mb = query_health(state_dir), read_peak_rss_mb(daemon.pid)
            assert health["records"]["delivery"].startswith("connected") == bool(options)
            latency = "{median_ms:.2f} ms median, {p99_ms:.2f} ms at 99 %".format(**health["latency"])
            target = "under 80 MB, same latency" if options else ""
            rows.append((f"Daemon {description} MQTT over TLS", f"{peak_rss_mb:.0f} MB; {latency}", target))
    return rows


def main(quick=False, python=sys.executable):
    with tempfile.TemporaryDirectory() as directory_name:
        rows = benchmark_fleet(Path(directory_name), RECORD_COUNT // 10 if quick else RECORD_COUNT)
        rows += benchmark_daemon(Path(directory_name), python, 30 if quick else 180)
    print_table(["Fleet telemetry", "Measured", "Target"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the records, and shorter drives")
    main(parser.parse_args().quick)
