"""What a run tells whoever is watching. The base class keeps the state and shows nothing."""

import threading
import time
from collections.abc import Sequence

_TELLING_SECONDS = 2


class Progress:
    """The current phase, the amount done, and the time that each phase took. Safe to call from any thread."""

    def __init__(self) -> None:
        self.name = "starting"
        self.unit = ""
        self.done = 0
        self.total: int | None = None
        self.awaited: tuple[str, ...] = ()
        self._seconds: dict[str, float] = {}
        self._since = time.perf_counter()
        self._lock = threading.Lock()

    def phase(self, name: str, total: int | None = None, unit: str = "") -> None:
        with self._lock:
            self._seconds, self._since = self.seconds_by_phase(), time.perf_counter()
            self.name, self.total, self.unit, self.done, self.awaited = name, total, unit, 0, ()

    def advance(self, amount: int = 1) -> None:
        with self._lock:
            self.done += amount

    def expect(self, amount: int) -> None:
        """Add to the phase's total."""
        with self._lock:
            self.total = (self.total or 0) + amount

    def waiting_for(self, names: Sequence[str]) -> None:
        self.awaited = tuple(names)

    def seconds_left(self) -> int | None:
        """An estimate for this phase, from its pace so far. None while that says too little."""
        spent = time.perf_counter() - self._since
        if not (self.total and self.done) or spent < _TELLING_SECONDS:
            return None
        return max(0, round(spent * (self.total - self.done) / self.done))

    def seconds_by_phase(self) -> dict[str, float]:
        return {**self._seconds, self.name: self._seconds.get(self.name, 0) + time.perf_counter() - self._since}

    def note(self, text: str) -> None:
        """A line worth showing at once, such as a guest's arrival."""

    def table_opened(self) -> None:
        """The quick checks of this party's table and outputs have passed."""

    def roster(self, parties: Sequence[tuple[str, int | None]], fingerprint: str) -> None:
        """Everyone is here: each party's name and number of keys, before anything derived from a key is sent."""
