"""The unit of work, and how a worker runs it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from haulsense.errors import InputError
from haulsense.progress import ProgressCallback

PENDING_JOBS_PER_WORKER = 2  # keeps workers busy, and bounds the jobs and results in memory

type JobResult[Result] = tuple[Path, Result | str]  # a str is an error message


class LogJob[Result](NamedTuple):
    log_path: Path
    size_bytes: int
    function: Callable[[ProgressCallback], Result]  # picklable; may report the bytes that it has read


def run_job[Result](job: LogJob[Result], advance: ProgressCallback) -> JobResult[Result]:
    """Run `job`, and report `job.size_bytes` in total to `advance`. Invalid input gives an error message."""
    remaining_bytes: float = job.size_bytes

    def report_bytes(byte_count: float) -> None:
        nonlocal remaining_bytes
        advance(min(byte_count, remaining_bytes))
        remaining_bytes = max(remaining_bytes - byte_count, 0)

    try:
        return job.log_path, job.function(report_bytes)
    except InputError as error:
        return job.log_path, str(error).removeprefix(f"{job.log_path}: ")
    except OSError as error:
        is_log_error = error.filename in (None, str(job.log_path))
        return job.log_path, (error.strerror if is_log_error else None) or str(error)
    finally:
        advance(remaining_bytes)
