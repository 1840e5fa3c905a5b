"""Runs jobs on a Dask cluster. Workers need read access to the logs at the same paths."""

import hashlib
from collections.abc import Generator, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from haulsense.errors import InputError
from haulsense.parallel.jobs import PENDING_JOBS_PER_WORKER, JobResult, LogJob, run_job
from haulsense.progress import ProgressCallback

CONNECT_TIMEOUT_S = 10


def run_on_cluster[Result](
    jobs: Iterator[LogJob[Result]], scheduler_address: str, advance: ProgressCallback
) -> Generator[JobResult[Result]]:
    from distributed import Client, Future, KilledWorker, wait

    try:
        client = Client(scheduler_address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {scheduler_address}") from error
    with client, client.as_current():
        try:
            client.wait_for_workers(1, CONNECT_TIMEOUT_S)
        except TimeoutError as error:
            raise InputError(
                f"the scheduler at {scheduler_address} has no workers; start 'dask worker'"
            ) from error
        jobs_by_future: dict[Future[JobResult[Result]], LogJob[Result]] = {}
        while True:
            thread_count = max(sum(client.nthreads().values()), 1)  # type: ignore[no-untyped-call]
            free_count = max(PENDING_JOBS_PER_WORKER * thread_count - len(jobs_by_future), 0)
            for job in islice(jobs, free_count):
                remote_job = _RemoteJob(job, compute_source_digest())
                jobs_by_future[client.submit(remote_job.run_log_job, pure=False)] = job
            if not jobs_by_future:
                return
            for future in wait(list(jobs_by_future), return_when="FIRST_COMPLETED").done:  # type: ignore[no-untyped-call]
                job = jobs_by_future.pop(future)
                try:
                    result = future.result()
                except KilledWorker:
                    result = job.log_path, "every worker that read this log terminated unexpectedly"
                except InputError:
                    raise
                except Exception as error:
                    raise InputError(
                        f"the cluster failed ({error!r}); check its haulsense version, and rerun"
                    ) from error
                advance(job.size_bytes)
                yield result


@cache
def compute_source_digest() -> bytes:
    """Identify the code of `haulsense`, because two commits can have the same version number."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


class _RemoteJob[Result]:
    """Hides the job's tuples from Dask, which would search them for tasks."""

    def __init__(self, job: LogJob[Result], source_digest: bytes) -> None:
        self._job, self._source_digest = job, source_digest

    def run_log_job(self) -> JobResult[Result]:
        if self._source_digest != compute_source_digest():
            raise InputError(
                "a Dask worker has other haulsense code than this machine; "
                "install the same commit on the workers, and restart them"
            )
        return run_job(self._job, lambda byte_count: None)
