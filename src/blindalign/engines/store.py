"""Holds values in memory up to a budget, and the rest in one unlinked file that only its owner can read."""

import pickle
import tempfile
import threading
import weakref
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from blindalign.allocator import return_freed_memory
from blindalign.errors import InputError

#: A start in the file and a length, both in whole pages, so that reusing it never has to read the disk first.
Extent = tuple[int, int]
_PAGE = 4096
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
        self._arrays: list[tuple[int, list[Extent]]] = []

    def spill(self) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._frame = pickle.dumps(self._value, 5, buffer_callback=buffers.append)
        self._arrays = [(data.nbytes, self._store.write(data)) for data in map(pickle.PickleBuffer.raw, buffers)]
        self._value = _ON_DISK

    def load(self) -> Any:
        if (value := self._value) is not _ON_DISK:
            return value
        return pickle.loads(self._frame, buffers=[self._store.read(*array) for array in self._arrays])

    def __del__(self) -> None:
        # Without a lock, since the garbage collector may run this anywhere.
        self._store.freed_sizes.append(self.size)
        for _, extents in self._arrays:
            self._store.freed_extents.extend(extents)


class Store:
    """A value that may spill has `nbytes`, and pickles its bulk as contiguous NumPy arrays.

    The oldest values spill first. Those are a table's rows, which are needed last.
    """

    def __init__(self, budget: int, folder: Path | None) -> None:
        self.freed_sizes: deque[int] = deque()
        self.freed_extents: deque[Extent] = deque()
        self._budget = self._room = budget
        # The process's true size is looked at after every step of bytes, since freed memory may still count in it.
        self._step = self._until_look = max(budget // 16, _LEAST_STEP)
        self._ceiling = psutil.Process().memory_info().rss + budget + 4 * self._step
        self._in_memory: deque[weakref.ref[Spillable]] = deque()
        self._folder = folder or Path(tempfile.gettempdir())
        self._end = 0
        self._room_lock, self._file_lock = threading.Lock(), threading.Lock()
        self._file = self._open() if folder else None

    def hold(self, value: Any, spill: bool) -> Held:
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

    def write(self, data: memoryview) -> list[Extent]:
        extents = []
        with self._file_lock:
            file = self._file = self._file or self._open()
            try:
                while data:
                    extents.append(self._extent_for(data.nbytes))
                    start, length = extents[-1]
                    part, data = data[:length], data[length:]
                    file.seek(start)
                    while part:
                        part = part[file.write(part) :]
            except OSError as error:
                raise self._unusable(error) from None
        return extents

    def read(self, size: int, extents: list[Extent]) -> np.ndarray:
        array = np.empty(size, np.uint8)
        data = array.data
        with self._file_lock:
            assert self._file
            for start, length in extents:
                part, data = data[:length], data[length:]
                self._file.seek(start)
                while part:
                    part = part[self._file.readinto(part) :]
        return array

    def close(self) -> None:
        with self._file_lock:
            if self._file:
                self._file.close()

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

    def _extent_for(self, size: int) -> Extent:
        """Room for the first of `size` bytes or all of them: freed room if there is any, or else at the file's end."""
        wanted = size + -size % _PAGE
        if not self.freed_extents:
            self._end += wanted
            return self._end - wanted, wanted
        start, length = self.freed_extents.popleft()
        if length > wanted:
            self.freed_extents.appendleft((start + wanted, length - wanted))
        return start, min(length, wanted)

    def _open(self) -> Any:
        try:
            return tempfile.TemporaryFile(dir=self._folder, buffering=0)
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> InputError:
        needed = f" This job needs at least {-(-self._end // 10**6):,} MB there." if self._end else ""
        return InputError(
            f"Cannot write temporary data in {self._folder}: {error.strerror}.{needed}\n"
            "Give --temp-dir a writable folder with room for the table as CSV plus 60 bytes a row, or raise --memory."
        )
