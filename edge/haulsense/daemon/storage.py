"""Runs disk writes outside the I/O loop. A slow, full or read-only disk loses only the data to write."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future

from haulsense.errors import format_os_error

MAX_PENDING_JOBS = 4  # per job name

log = logging.getLogger(__name__)


class Storage:
    def __init__(self, executor: Executor) -> None:
        self.errors: dict[str, str] = {}  # by job name; cleared when that job next succeeds
        self._executor = executor
        self._pending_jobs: dict[str, list[Future[None]]] = {}

    def has_pending_job(self, job_name: str) -> bool:
        return not all(future.done() for future in self._pending_jobs.get(job_name, ()))

    def submit_write(self, job_name: str, job: Callable[[], None], is_final: bool = False) -> None:
        """Queue `job`, or drop it if the queue is full. A final job is not retried, so it has a reserve."""
        pending_jobs = [future for future in self._pending_jobs.get(job_name, ()) if not future.done()]
        self._pending_jobs[job_name] = pending_jobs
        if len(pending_jobs) < MAX_PENDING_JOBS * (2 if is_final else 1):
            pending_jobs.append(self._executor.submit(self._run_job, job_name, job))
        else:
            self._record_error(job_name, f"the disk is too slow ({len(pending_jobs)} writes are pending)")

    def _run_job(self, job_name: str, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:  # the executor would store it in a future whose result is never read
            self._record_error(job_name, format_os_error(error) if isinstance(error, OSError) else str(error))
        else:
            self.errors.pop(job_name, None)

    def _record_error(self, job_name: str, reason: str) -> None:
        self.errors[job_name] = f"cannot write {job_name}: {reason}"
        log.warning("cannot write %s: %s", job_name, reason)
