"""The limits that cgroups and a SLURM job put on this process."""

import math
import os
from pathlib import Path

_CGROUP_ROOT, _CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_UNLIMITED = ("max", "-1")
# memory.high counts as a limit, since Linux throttles a group heavily beyond it.
_MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")
_RECLAIMABLE = ("active_file", "inactive_file", "slab_reclaimable")


def core_limits() -> list[int]:
    version_1 = zip(_cgroups("cpu.cfs_quota_us"), _cgroups("cpu.cfs_period_us"), strict=True)
    shares = [*_cgroups("cpu.max"), *(f"{quota} {period}" for quota, period in version_1)]
    limits = [
        math.ceil(int(quota) / int(period))
        for quota, period in map(str.split, shares)
        if quota not in _UNLIMITED
    ]
    if cores := _slurm_cores():  # Not every cluster enforces a job's cores through cgroups.
        limits.append(cores)
    return limits


def memory_limits() -> list[int]:
    """Returns the bytes that each limit still leaves."""
    limits = [room for group in _enclosing_groups() for room in _memory_rooms(group)]
    per_gpu = _slurm("MEM_PER_GPU") * _slurm("GPUS_ON_NODE")
    if megabytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm_cores() or per_gpu:
        limits.append(megabytes * 2**20)
    return limits


def _memory_rooms(group: Path) -> list[int]:
    """Cached files count as free, since Linux drops them before it enforces a limit."""
    limits = [int(text) for text in _read(group, *_MEMORY_LIMITS) if text not in _UNLIMITED]
    if not limits:
        return []
    used = sum(map(int, _read(group, "memory.current", "memory.usage_in_bytes")))
    counts = dict(map(str.split, "".join(_read(group, "memory.stat")).splitlines()))
    # In version 1, the counts that include inner groups begin with "total_".
    cached = sum(int(counts.get(f"total_{name}", counts.get(name, 0))) for name in _RECLAIMABLE)
    return [max(limit - max(used - cached, 0), 0) for limit in limits]


def _cgroups(name: str) -> list[str]:
    """Returns the text of file `name` in each enclosing cgroup."""
    return [text for group in _enclosing_groups() for text in _read(group, name)]


def _enclosing_groups() -> list[Path]:
    """Returns the folders of this process's cgroups and their parents, of version 1 or 2."""
    lines = _CGROUP_MEMBERSHIP.read_text().splitlines() if _CGROUP_MEMBERSHIP.exists() else []
    groups = []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        groups += [_CGROUP_ROOT / controllers / level for level in (group, *group.parents)]
    return groups


def _read(group: Path, *names: str) -> list[str]:
    return [(group / name).read_text().strip() for name in names if (group / name).exists()]


def _slurm_cores() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def _slurm(name: str) -> int:
    return int(os.environ.get(f"SLURM_{name}") or 0)
