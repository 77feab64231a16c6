"""Defaults follow the job's share of the machine."""

import os

import pytest

from agent57_acme.system import machine, quotas


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(quotas, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(quotas, "_CGROUP_MEMBERSHIP", tmp_path / "membership")

    def limits(files, **variables):
        os.environ.update(variables)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return machine.available_cores(), machine.available_memory()

    return limits


def test_cgroup_version_2_counts_every_enclosing_group(job):
    files = {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}
    files |= {"job/memory.max": "max", "job/step/memory.max": "5000", "membership": "0::/job/step"}
    assert job(files) == (3, 5000)


def test_cgroup_version_1(job):
    files = {"membership": "4:memory:/job\n3:cpu,cpuacct:/job\n0::/"}
    for group, quota in (("", "-1"), ("job/", "400000")):
        files[f"cpu,cpuacct/{group}cpu.cfs_quota_us"] = quota
        files[f"cpu,cpuacct/{group}cpu.cfs_period_us"] = "100000"
    assert job(files | {"memory/job/memory.limit_in_bytes": "7000"}) == (4, 7000)


def test_a_slurm_job_that_nothing_confines(job):
    assert job({}, SLURM_CPUS_PER_TASK="6", SLURM_MEM_PER_CPU="2") == (6, 12 * 2**20)
    assert job({}, SLURM_MEM_PER_NODE="5") == (6, 5 * 2**20)


def test_memory_in_use_and_the_throttling_limit_count_but_cached_files_do_not(job):
    files = {"membership": "0::/job", "job/memory.max": "9000", "job/memory.high": "8000"}
    files |= {"job/memory.current": "5000"}
    files |= {"job/memory.stat": "anon 2000\nactive_file 1000\ninactive_file 1500\nshmem 500"}
    assert job(files)[1] == 8000 - (5000 - 2500)


def test_memory_in_use_under_cgroup_version_1(job):
    files = {"membership": "4:memory:/job", "memory/job/memory.limit_in_bytes": "7000"}
    files |= {"memory/job/memory.usage_in_bytes": "3000"}
    files |= {"memory/job/memory.stat": "inactive_file 100\ntotal_inactive_file 1000"}
    assert job(files)[1] == 7000 - (3000 - 1000)


def test_slurm_memory_for_each_gpu(job):
    assert job({}, SLURM_MEM_PER_GPU="3", SLURM_GPUS_ON_NODE="2")[1] == 6 * 2**20
