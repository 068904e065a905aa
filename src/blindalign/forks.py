"""Refuses to run in a forked process that would hang.

A fork copies a process without its threads. Polars, the object stores' client and Ray would then wait for ever for
theirs, and a run that was under way may have held a lock. Import this module early: it sees only later forks.
"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from blindalign.errors import InputError

#: Every run with other parties has a thread of this name.
NETWORK_THREAD = "blindalign-net"
#: How the names of the first two's threads start.
_POOL_THREADS = ("polars-0", "async-executor", "tokio")

_unsafe_to_fork = _forked_unsafely = False


def refuse_unsafe_fork() -> None:
    """Call this first in every public function. It raises if this process lacks threads that its parent had."""
    if _forked_unsafely:
        raise InputError(
            "This process was forked after blindalign or Polars had started threads, and would hang without them.",
            'Start it with spawn, as in multiprocessing.get_context("spawn").Process(...), or use a thread.',
        )


def _has_pools() -> bool:
    if getattr(sys.modules.get("ray"), "is_initialized", bool)():
        return True
    if sys.platform != "linux":
        return "polars" in sys.modules
    for file in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            if file.read_text(errors="replace").startswith(_POOL_THREADS):
                return True
    return False


def _before_fork() -> None:
    global _unsafe_to_fork
    _unsafe_to_fork = _has_pools() or any(thread.name == NETWORK_THREAD for thread in threading.enumerate())


def _in_child() -> None:
    global _forked_unsafely
    _forked_unsafely |= _unsafe_to_fork


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
