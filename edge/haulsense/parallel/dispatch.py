"""Selects where jobs run, and in which order."""

from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from haulsense.parallel.cluster import run_on_cluster
from haulsense.parallel.jobs import JobResult, LogJob, run_job
from haulsense.parallel.pool import count_usable_cpus, run_in_pool
from haulsense.progress import ProgressCallback, ProgressFactory

MIN_BYTES_PER_PROCESS = 4_000_000  # below this, the start-up of a worker exceeds its read time
COMPRESSED_SUFFIXES, COMPRESSION_RATIO = (".gz", ".blf", ".mf4"), 5  # against a text log


def process_logs[Result](
    log_paths: Iterable[Path],
    build_function: Callable[[Path], Callable[[ProgressCallback], Result]],
    job_module: str,
    scheduler_address: str | None,
    progress: ProgressFactory,
    description: str,
) -> Generator[JobResult[Result]]:
    """Run `build_function(path)` for each path, and yield the results in completion order.

    `build_function` runs in this process, shortly before its job starts. `job_module` names the module of
    the function that it returns. Closing the generator stops the workers.
    """
    sizes_bytes = {path: path.stat().st_size for path in log_paths}
    text_bytes = {
        path: size * (COMPRESSION_RATIO if path.suffix.lower() in COMPRESSED_SUFFIXES else 1)
        for path, size in sizes_bytes.items()
    }
    # Largest first, for load balancing: a large log scheduled last would leave the other cores idle.
    jobs = (
        LogJob(path, sizes_bytes[path], build_function(path))
        for path in sorted(sizes_bytes, key=text_bytes.__getitem__, reverse=True)
    )
    process_count = min(
        count_usable_cpus(), len(sizes_bytes), sum(text_bytes.values()) // MIN_BYTES_PER_PROCESS
    )
    with progress(description, sum(sizes_bytes.values()), "B") as advance:
        if scheduler_address:
            yield from run_on_cluster(jobs, scheduler_address, advance)
        elif process_count > 1:
            yield from run_in_pool(jobs, process_count, job_module, advance)
        else:
            yield from (run_job(job, advance) for job in jobs)
