"""Benchmark the cycle paper's complete protocol on a simulated dataset of the paper's size.

python tests/benchmark/paper_protocol.py DIRECTORY
"""

import resource
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from haulsense_train.cycle.drives import simulate_random_drive
from haulsense_train.cycle.paper.segments import extract_segments
from haulsense_train.dataset.storage import DriveRecord, open_dataset_writer

PAPER_SEGMENT_COUNT = 36_480


def write_paper_sized_dataset(path):
    segment_count = 0
    with open_dataset_writer(path) as write_drive:
        for index in count():
            drive = simulate_random_drive("paper-sized", 0, index)
            write_drive(DriveRecord(drive, held_out=index % 10 >= 7), np.arange(len(drive.road)))
            segment_count += len(extract_segments(drive).labels)
            if segment_count >= PAPER_SEGMENT_COUNT:
                return


if __name__ == "__main__":
    dataset_path = Path(sys.argv[1]) / "paper-sized.parquet"
    write_paper_sized_dataset(dataset_path)
    start_s = time.monotonic()
    options = [
        "--paper",
        "--data",
        dataset_path,
        "--no-simulation",
        "--report",
        dataset_path.with_suffix(".html"),
    ]
    subprocess.run([sys.executable, "-m", "haulsense", "evaluate", *options], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {time.monotonic() - start_s:.0f} s wall time, "
        f"{usage.ru_maxrss / 1024:.0f} MB"
    )
