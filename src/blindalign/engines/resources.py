"""How many threads and how much memory this process may really use."""

import os
from pathlib import Path

import psutil

from blindalign.errors import InputError

#: The interpreter, its libraries and the compiled kernels, and then what each worker has in flight.
FIXED_BYTES = 350 * 10**6
WORKER_BYTES = 100 * 10**6


def plan(threads: int | None, memory: int | None) -> tuple[int, int]:
    """The number of workers, and the bytes left for holding rows and digests in memory."""
    least = FIXED_BYTES + WORKER_BYTES * (threads or 1)
    if memory is not None and memory < least:
        raise InputError(f"--memory is too small: this job needs at least {least // 10**6} MB. Raise it.")
    # Half, since other parties or programs on this machine see the same free memory.
    memory = memory or max(available_memory() // 2, least)
    workers = threads or max(1, min(usable_cores(), (memory - FIXED_BYTES) // (2 * WORKER_BYTES)))
    # The allocator keeps some of what is freed.
    return workers, (memory - FIXED_BYTES - WORKER_BYTES * workers) * 3 // 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory(root: Path = Path("/")) -> int:
    """The machine's free memory, or less where a control group, such as a container's, has less room."""
    rooms = [psutil.virtual_memory().available]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit, used = ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
        for group in (Path(path), *Path(path).parents):
            folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
            if (folder / limit).exists() and (text := (folder / limit).read_text().strip()).isdigit():
                statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                rooms.append(int(text) - int(statistics.get(used, 0)))
    return min(rooms)
