"""Benchmark timers. They return the minimum over several runs, which has the least scheduling noise."""

import resource
import subprocess
import sys
import time

DEFAULT_RUN_COUNT = 5


def measure_min_cpu_times_s(*jobs, run_count=DEFAULT_RUN_COUNT):
    """Return each job's minimum CPU time. `jobs` are interleaved, so they run under the same system load."""
    times_s = [[] for _ in jobs]
    for _ in range(run_count):
        for job, job_times_s in zip(jobs, times_s, strict=True):
            start_s = time.process_time()
            job()
            job_times_s.append(time.process_time() - start_s)
    return [min(job_times_s) for job_times_s in times_s]


def measure_command_times_s(*arguments, work_directory, run_count=1):
    """Return the wall and CPU time of the fastest run of a haulsense command, including start-up."""
    measurements = []
    for _ in range(run_count):
        usage_before, start_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        command = [sys.executable, "-m", "haulsense", *map(str, arguments)]
        subprocess.run(command, cwd=work_directory, check=True, stdout=subprocess.DEVNULL)
        usage_after = resource.getrusage(resource.RUSAGE_CHILDREN)
        measurements.append((time.monotonic() - start_s, sum(usage_after[:2]) - sum(usage_before[:2])))
    return min(measurements)
