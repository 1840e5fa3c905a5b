import subprocess
import sys
from contextlib import ExitStack, contextmanager

from distributed import Client

START_TIMEOUT_S = 180


@contextmanager
def start_dask_cluster(directory, worker_count):
    """Yield a client of scheduler and worker subprocesses, all bound to the loopback interface."""
    work_directory, scheduler_file = directory / "dask", directory / "scheduler.json"
    work_directory.mkdir()
    common_arguments = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common_arguments += ["--scheduler-file", scheduler_file]
    worker_arguments = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", work_directory]
    with ExitStack() as stack:
        for role_arguments in (["scheduler", "--port", "0"], *[worker_arguments] * worker_count):
            command = [sys.executable, "-m", "dask", *role_arguments, *common_arguments]
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=work_directory)).kill)
        with Client(
            scheduler_file=str(scheduler_file), timeout=START_TIMEOUT_S, set_as_default=False
        ) as client:
            client.wait_for_workers(worker_count, START_TIMEOUT_S)
            yield client
