"""Holds values in memory up to a budget, and the rest in one unlinked file that only its owner can read."""

import pickle
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from blindalign.errors import InputError


class Held:
    """A value in memory."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def load(self) -> Any:
        return self._value


class Spilled(Held):
    """A value whose arrays lie in the store's file. The pickle that puts them together never leaves memory."""

    def __init__(self, store: "Store", value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._store = store
        self._frame = pickle.dumps(value, 5, buffer_callback=buffers.append)
        self._extents = [store.write(buffer.raw()) for buffer in buffers]

    def load(self) -> Any:
        return pickle.loads(self._frame, buffers=[self._store.read(*extent) for extent in self._extents])


class Store:
    """A value that may spill has `nbytes`, and pickles its bulk as contiguous NumPy arrays."""

    def __init__(self, budget: int, folder: Path | None) -> None:
        self._room = budget
        self._folder = folder or Path(tempfile.gettempdir())
        self._end = 0
        # Re-entrant, since the garbage collector may release a value while the lock is held.
        self._room_lock = threading.RLock()
        self._file_lock = threading.Lock()
        self._file = self._open() if folder else None

    def hold(self, value: Any, spill: bool) -> Held:
        size = getattr(value, "nbytes", 0) if spill else 0
        if not size:
            return Held(value)
        if not self._take(size):
            return Spilled(self, value)
        held = Held(value)
        weakref.finalize(held, self._take, -size).atexit = False
        return held

    def write(self, data: memoryview) -> tuple[int, int]:
        with self._file_lock:
            file = self._file = self._file or self._open()
            start, size = self._end, data.nbytes
            self._end += size
            try:
                file.seek(start)
                while data:
                    data = data[file.write(data) :]
            except OSError as error:
                raise self._unusable(error) from None
        return start, size

    def read(self, start: int, size: int) -> np.ndarray:
        data = np.empty(size, np.uint8)
        with self._file_lock:
            assert self._file
            self._file.seek(start)
            rest = data.data
            while rest:
                rest = rest[self._file.readinto(rest) :]
        return data

    def close(self) -> None:
        with self._file_lock:
            if self._file:
                self._file.close()

    def _take(self, size: int) -> bool:
        with self._room_lock:
            fits = size <= self._room or size < 0
            self._room -= size * fits
        return fits

    def _open(self) -> Any:
        try:
            return tempfile.TemporaryFile(dir=self._folder, buffering=0)
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> InputError:
        needed = f" This job needs at least {-(-self._end // 10**6):,} MB there." if self._end else ""
        return InputError(
            f"Cannot write temporary data in {self._folder}: {error.strerror}.{needed}\n"
            "Give --temp-dir a writable folder with room for about twice the table, or raise --memory."
        )
