"""How many cores the process may use."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
"""Versions 2 and 1 of control groups. Each gives a quota of CPU time and its period."""


def usable_cores() -> int:
    """A container often sees all of the machine's cores, and may only keep a few of them busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # No quota is spelled "max", or -1.
            quota, period = (int(word) for name in names for word in (CGROUP / name).read_text().split())
            if quota > 0:
                return min(cores, max(quota // period, 1))
    return cores
