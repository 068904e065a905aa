"""Whether this process is getting on with its work, so that other parties can tell a busy party from a stuck one.

Computing and reporting progress are noticed without any help. Code that waits for something outside this process,
such as a database, says so with `waiting_outside`.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from blindalign.progress import Progress

#: The share of one core that heartbeats, polling and a progress bar stay below.
_IDLE_SHARE = 0.05
#: The same for child processes, among which an idle Ray cluster is the busiest.
_CHILDREN_IDLE_SHARE = 0.25
#: CPU time beyond the idle share that counts as work. One garbage collection takes less.
_WORK_SECONDS = 0.1

_outside_waits: set[object] = set()


@contextmanager
def waiting_outside() -> Iterator[None]:
    """Count the block as work, however long it takes and although it uses no CPU here.

    Wrap a blocking call in it where somebody else works for this party: a database, a cluster, an upload, an operator.
    """
    token = object()
    _outside_waits.add(token)
    try:
        yield
    finally:
        _outside_waits.discard(token)


class _Meter:
    """A leaky bucket of CPU time, which overflows when more than `idle_share` of a core is used for a while."""

    def __init__(self, idle_share: float) -> None:
        self._idle_share, self._level = idle_share, 0.0
        self._last: tuple[float, float] | None = None

    def overflows(self, cpu_seconds: float) -> bool:
        now = time.monotonic()
        (cpu_before, then), self._last = self._last or (cpu_seconds, now), (cpu_seconds, now)
        level = max(0, self._level + cpu_seconds - cpu_before - self._idle_share * (now - then))
        self._level = level if level < _WORK_SECONDS else 0
        return level >= _WORK_SECONDS


class Activity:
    """Ask `has_worked` several times a second, always from one thread, whose own CPU time does not count."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._position = progress, (progress.name, progress.done)
        self._own, self._children = _Meter(_IDLE_SHARE), _Meter(_CHILDREN_IDLE_SHARE)

    def has_worked(self) -> bool:
        """Whether anything happened in this process since the last call."""
        before, self._position = self._position, (self._progress.name, self._progress.done)
        computed = self._own.overflows(time.process_time() - time.thread_time())
        return computed or before != self._position or bool(_outside_waits)

    def children_have_worked(self) -> bool:
        """The same for processes that this one started, as a user's learner may. This takes milliseconds."""
        import psutil

        seconds = 0.0
        with suppress(psutil.Error):
            me = psutil.Process()
            seconds = sum(me.cpu_times()[2:4])  # Of the children that have ended.
            for child in me.children(recursive=True):
                with suppress(psutil.Error):
                    seconds += sum(child.cpu_times()[:4])
        return self._children.overflows(seconds)
