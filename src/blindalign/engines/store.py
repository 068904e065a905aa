"""Holds values in memory up to a budget, and the rest on disk."""

import pickle
import threading
import weakref
from collections import deque
from pathlib import Path
from typing import Any

import psutil

from blindalign.allocator import return_freed_memory
from blindalign.engines.spill_file import Extent, SpillFile

#: Smaller values go through the page cache, which gathers them into larger writes.
_LEAST_DIRECT = 128 << 10
_LEAST_STEP = 32 << 20
_ON_DISK = object()


class Held:
    """A value that stays in memory."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def load(self) -> Any:
        return self._value


class Spillable(Held):
    """A value whose arrays may move to the store's file. The pickle that puts them together never leaves memory."""

    def __init__(self, store: "Store", value: Any, size: int) -> None:
        super().__init__(value)
        #: The bytes that count against the budget.
        self.size = size
        self._store, self._frame = store, b""
        self._file = store.large if size >= _LEAST_DIRECT else store.small
        self._sizes: list[int] = []
        self._extents: list[Extent] = []

    def spill(self) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._frame = pickle.dumps(self._value, 5, buffer_callback=buffers.append)
        arrays = [buffer.raw() for buffer in buffers]
        self._sizes, self._extents = [array.nbytes for array in arrays], self._file.write(arrays)
        self._value = _ON_DISK

    def load(self) -> Any:
        if (value := self._value) is not _ON_DISK:
            return value
        return pickle.loads(self._frame, buffers=self._file.read(self._sizes, self._extents))

    def __del__(self) -> None:
        # Without a lock, since the garbage collector may run this anywhere.
        self._store.freed_sizes.append(self.size)
        self._file.freed.extend(self._extents)


class Store:
    """The local engine's results. A value that may spill has `nbytes`, and pickles its bulk as contiguous NumPy arrays.

    The oldest values spill first. Those are a table's rows, which are needed last.
    """

    def __init__(self, budget: int, folder: Path | None) -> None:
        self.freed_sizes: deque[int] = deque()
        self.small, self.large = SpillFile(folder, direct=False), SpillFile(folder, direct=True)
        self._budget = self._room = budget
        # The process's true size is looked at after every step of bytes, since freed memory may still count in it.
        self._step = self._until_look = max(budget // 16, _LEAST_STEP)
        self._ceiling = psutil.Process().memory_info().rss + budget + 4 * self._step
        self._in_memory: deque[weakref.ref[Spillable]] = deque()
        self._room_lock = threading.Lock()
        if folder:
            self.small.open()

    def hold(self, value: Any, spill: bool) -> Held:
        """Keep a value until the result is dropped. This may write older ones to disk."""
        size = getattr(value, "nbytes", 0) if spill else 0
        if not size:
            return Held(value)
        held = Spillable(self, value, size)
        for old in self._take_room(size, held):
            old.spill()
        self._until_look -= size
        if self._until_look < 0:
            self._until_look = self._step
            if psutil.Process().memory_info().rss > self._ceiling:
                return_freed_memory()
        return held

    def shrink(self, nbytes: int) -> None:
        """Lower the budget, and spill what no longer fits."""
        with self._room_lock:
            nbytes = min(nbytes, self._budget)
            self._budget -= nbytes
        for old in self._take_room(nbytes):
            old.spill()

    def close(self) -> None:
        self.small.close()
        self.large.close()

    def _take_room(self, size: int, held: Spillable | None = None) -> list[Spillable]:
        """The values that must spill to make room, perhaps this one too."""
        evicted = []
        with self._room_lock:
            while self.freed_sizes:
                self._room += self.freed_sizes.popleft()
            self._room -= size
            if held:
                self._in_memory.append(weakref.ref(held))
            while self._room < 0 and self._in_memory:
                if old := self._in_memory.popleft()():
                    self._room, old.size = self._room + old.size, 0
                    evicted.append(old)
        return evicted
