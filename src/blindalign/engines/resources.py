"""How many threads and how much memory this process may really use."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from blindalign.errors import InputError, spell

#: The interpreter, its libraries and the compiled kernels, and then what each worker has in flight.
FIXED_BYTES = 350 * 10**6
WORKER_BYTES = 100 * 10**6


def plan(threads: int | None, memory: int | None) -> tuple[int, int]:
    """The number of workers, and the bytes left for holding rows and digests in memory."""
    least = FIXED_BYTES + WORKER_BYTES * (threads or 1)
    if memory is not None and memory < least:
        raise InputError(f"{spell('memory')} is too small: this job needs at least {least // 10**6} MB.", "Raise it.")
    # Half, since other parties or programs on this machine see the same free memory.
    memory = memory or max(available_memory() // 2, least)
    workers = threads or max(1, min(usable_cores(), (memory - FIXED_BYTES) // (2 * WORKER_BYTES)))
    # The allocator keeps some of what is freed.
    return workers, (memory - FIXED_BYTES - WORKER_BYTES * workers) * 3 // 4


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or fewer where a control group has a smaller quota."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _control_groups(root, "cpu"):
        files = (folder / name for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
        words = [word for file in files if file.exists() for word in file.read_text().split()]
        if words and words[0].isdigit():
            counts.append(-(-int(words[0]) // int(words[1])))
    return min(counts)


def available_memory(root: Path = Path("/")) -> int:
    """The machine's free memory, or less where a control group, such as a container's, has less room."""
    rooms = [psutil.virtual_memory().available]
    for folder in _control_groups(root, "memory"):
        for limit, used in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):
            if (folder / limit).exists() and (text := (folder / limit).read_text().strip()).isdigit():
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                rooms.append(int(text) - int(statistics.get(used, 0)))
    return min(rooms)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's groups and of all above them, in either version of the hierarchy."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for group in (Path(path), *Path(path).parents):
                yield root / "sys/fs/cgroup" / controllers / group.relative_to("/")
