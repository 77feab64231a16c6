"""The limits that cgroups and a SLURM job put on this process."""

import math
import os
from pathlib import Path

_CGROUP_ROOT, _CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_UNLIMITED = ("max", "-1")


def core_limits() -> list[int]:
    version_1 = zip(_cgroups("cpu.cfs_quota_us"), _cgroups("cpu.cfs_period_us"), strict=True)
    shares = [*_cgroups("cpu.max"), *(f"{quota} {period}" for quota, period in version_1)]
    limits = [
        math.ceil(int(quota) / int(period))
        for quota, period in map(str.split, shares)
        if quota not in _UNLIMITED
    ]
    if cores := _slurm_cores():  # A site need not enforce what a job was given.
        limits.append(cores)
    return limits


def memory_limits() -> list[int]:
    """Returns bytes."""
    texts = [*_cgroups("memory.max"), *_cgroups("memory.limit_in_bytes")]
    limits = [int(text) for text in texts if text not in _UNLIMITED]
    if megabytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm_cores():
        limits.append(megabytes * 2**20)
    return limits


def _cgroups(name: str) -> list[str]:
    """Returns the text of file `name` in each enclosing cgroup, of version 1 or 2."""
    lines = _CGROUP_MEMBERSHIP.read_text().splitlines() if _CGROUP_MEMBERSHIP.exists() else []
    files = []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        files += [_CGROUP_ROOT / controllers / level / name for level in (group, *group.parents)]
    return [file.read_text().strip() for file in files if file.exists()]


def _slurm_cores() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def _slurm(name: str) -> int:
    return int(os.environ.get(f"SLURM_{name}") or 0)
