"""How a party's threads wait for the network, so that all of them wake as soon as the run fails."""

import copy
import threading
import time
from collections.abc import Callable, Sequence

from blindalign.errors import Error
from blindalign.progress import Progress

# A wait that wakes this often sees Ctrl-C on every system, and a notebook's interrupt too.
_POLL_SECONDS = 0.2


class Monitor:
    """Guards all of a party's network state. Hold `changed` to touch it, and notify it after a change."""

    def __init__(self, progress: Progress, changed: threading.Condition | None = None) -> None:
        self.changed = changed or threading.Condition()
        self.failure: Exception | None = None
        self._progress = progress
        self._awaited: dict[int, Sequence[str]] = {}
        self._by_topic: dict[int, tuple[object, threading.Condition]] = {}

    def fail(self, error: Exception) -> bool:
        """Wake every blocked call with `error`. A failed run stays failed: False if this was not the first."""
        with self.changed:
            if self.failure is not None:
                return False
            self.failure = error
            self.notify_all()
            return True

    def notify(self, topic: object) -> None:
        """With `changed` held, wake only the threads that wait on this topic. Each that wakes must take the GIL."""
        for theirs, condition in self._by_topic.values():
            if theirs == topic:
                condition.notify()

    def notify_all(self) -> None:
        """With `changed` held, wake every thread, with a topic or without."""
        self.changed.notify_all()
        for _, condition in self._by_topic.values():
            condition.notify()

    def check(self) -> None:
        """Raise the run's failure, if there is one."""
        if isinstance(self.failure, Error):
            # A copy, since several threads raise it and each would add to one traceback.
            raise copy.copy(self.failure)
        if self.failure is not None:
            raise self.failure

    def wait(
        self,
        ready: Callable[[], object],
        awaited: Callable[[], Sequence[str]],
        patience: float | None = None,
        topic: object = None,
    ) -> bool:
        """With `changed` held, block until `ready()` or a failure. False if `patience` seconds passed first."""
        if ready():
            return True
        started, thread, condition = time.monotonic(), threading.get_ident(), self.changed
        if topic is not None:
            condition = threading.Condition(self.changed)  # type: ignore[arg-type]  # It shares the lock.
            self._by_topic[thread] = topic, condition
        try:
            while not ready():
                self.check()
                waited = time.monotonic() - started
                if patience is not None and waited >= patience:
                    return False
                if waited >= _POLL_SECONDS:
                    self._awaited[thread] = awaited()
                    self._show_awaited()
                condition.wait(_POLL_SECONDS)
            return True
        finally:
            self._by_topic.pop(thread, None)
            if self._awaited.pop(thread, None) is not None:
                self._show_awaited()

    def awaited(self) -> list[str]:
        """With `changed` held: the parties for which some thread has been blocked for more than a moment."""
        return list(dict.fromkeys(name for names in self._awaited.values() for name in names))

    def _show_awaited(self) -> None:
        self._progress.waiting_for(self.awaited())
