import os
from functools import partial
from pathlib import Path

import pytest

from haulsense.errors import InputError
from haulsense.parallel import pool
from haulsense.parallel.jobs import LogJob, run_job


@pytest.mark.parametrize(("quota", "expected_count"), [("max 100000", 8), ("150000 100000", 2), ("9 1", 8)])
def test_cpu_count_respects_the_cgroup_quota(tmp_path, monkeypatch, quota, expected_count):
    (tmp_path / "cpu.max").write_text(f"{quota}\n")
    monkeypatch.setattr(pool, "CPU_QUOTA_PATH", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    assert pool.count_usable_cpus() == expected_count


def test_failed_job_gives_a_message_and_completes_its_progress():
    def read_log(advance):
        advance(30)
        raise InputError("a.log: invalid")

    amounts = []
    assert run_job(LogJob(Path("a.log"), 100, read_log), amounts.append) == (Path("a.log"), "invalid")
    assert amounts == [30, 70]


def test_pool_creates_jobs_lazily_and_reports_all_progress():
    jobs, amounts = (LogJob(Path(str(index)), 10, callable) for index in range(50)), []
    results = pool.run_in_pool(jobs, 2, "os", amounts.append)
    next(results)
    assert next(jobs).log_path == Path("4")
    assert len(list(results)) == 48
    assert sum(amounts) == 490


def test_terminated_worker_is_an_error():
    job = LogJob(Path("a.log"), 1, partial(max, 0, key=os._exit))  # exits at the first argument
    with pytest.raises(InputError, match="terminated unexpectedly"):
        list(pool.run_in_pool(iter([job]), 1, "os", lambda amount: None))
