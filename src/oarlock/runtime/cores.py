"""How many cores the process may use, and how much each can cache."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
"""Versions 2 and 1 of control groups. Each gives a quota of CPU time and its period."""
CACHE_SIZE = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
USUAL_CACHE_BYTES = 2**20


def visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """A container often sees all of the machine's cores, and may only keep a few of them busy."""
    cores = visible_cores()
    for names in QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # No quota is spelled "max", or -1.
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
            if quota > 0:
                return min(cores, max(quota // period, 1))
    return cores


@functools.cache
def second_level_cache() -> int:
    """In bytes. Only Linux tells it without a library."""
    with contextlib.suppress(OSError, ValueError):
        return int(CACHE_SIZE.read_text().strip().removesuffix("K")) * 1024 or USUAL_CACHE_BYTES
    return USUAL_CACHE_BYTES
