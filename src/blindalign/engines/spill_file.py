"""An unlinked file that only its owner can read, in which the store keeps the arrays that do not fit in memory."""

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from blindalign.errors import InputError, spell

#: A start in the file and a length, both in whole pages, so that reusing it never has to read the disk first.
Extent = tuple[int, int]
_PAGE = 4096
_STAGE_BYTES = 2 << 20


def default_folder() -> Path:
    """The usual temporary folder or, where that is itself memory, one that is on a disk."""
    usual = Path(tempfile.gettempdir())
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}

    def is_memory(folder: Path) -> bool:
        mounts = (kinds[place] for place in (folder, *folder.parents) if place in kinds)
        return next(mounts, "") in ("tmpfs", "ramfs")

    if not is_memory(usual.resolve()):
        return usual
    others = (Path(os.path.expanduser(folder)) for folder in ("/var/tmp", "~/.cache", "~"))
    return next((folder for folder in others if os.access(folder, os.W_OK) and not is_memory(folder.resolve())), usual)


class SpillFile:
    """Created on first use. With `direct`, it bypasses the system's page cache where the file system allows that.

    Filling the page cache is memory beyond the budget, and in a virtual machine takes many times the CPU of a direct
    write. But each direct transfer waits for the disk, so it suits only large ones.
    """

    def __init__(self, folder: Path | None, direct: bool) -> None:
        #: Room that can be used again. Anyone may add to it, without the lock.
        self.freed: deque[Extent] = deque()
        self._folder, self._direct = folder, direct
        self._file: Any = None
        self._end = 0
        self._lock = threading.Lock()
        # A direct write must start on a page in memory too.
        self._stage = _aligned(_STAGE_BYTES)

    def open(self) -> None:
        """Create the file now, to learn early whether the folder can be written."""
        if self._file is None:
            self._folder = self._folder or default_folder()
            try:
                self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            except OSError as error:
                raise self._unusable(error) from None
            if self._direct and sys.platform == "linux":
                import fcntl

                with suppress(OSError):
                    fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_DIRECT)

    def write(self, arrays: Sequence[memoryview]) -> list[Extent]:
        """Write flat byte arrays as one record, and return where it lies."""
        places, extents = _places([array.nbytes for array in arrays]), []
        with self._lock:
            self.open()
            try:
                for start in range(0, places[-1], _STAGE_BYTES):
                    end = min(start + _STAGE_BYTES, places[-1])
                    for array, place in zip(arrays, places, strict=False):
                        if (low := max(start, place)) < (high := min(end, place + array.nbytes)):
                            self._stage[low - start : high - start] = array[low - place : high - place]
                    extents += self._write_pages(self._stage.data[: _whole(end - start, _PAGE)])
            except OSError as error:
                raise self._unusable(error) from None
        return extents

    def read(self, sizes: Sequence[int], extents: list[Extent]) -> list[np.ndarray]:
        """The arrays of one record, given their sizes."""
        record = _aligned(sum(length for _, length in extents))
        rest = record.data
        with self._lock:
            try:
                for start, length in extents:
                    part, rest = rest[:length], rest[length:]
                    self._file.seek(start)
                    while part:
                        part = part[self._file.readinto(part) :]
            except OSError as error:
                raise self._unusable(error) from None
        return [record[place : place + size] for place, size in zip(_places(sizes), sizes, strict=False)]

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()

    def _write_pages(self, pages: memoryview) -> list[Extent]:
        extents = []
        while pages:
            start, length = self._take_room(pages.nbytes)
            extents.append((start, length))
            part, pages = pages[:length], pages[length:]
            self._file.seek(start)
            while part:
                part = part[self._file.write(part) :]
        return extents

    def _take_room(self, wanted: int) -> Extent:
        """Room for all of these bytes or the first of them: freed room if there is any, or else at the file's end."""
        # Reusing every crumb would cut large transfers into ever smaller ones.
        while self.freed and self._direct and self.freed[0][1] < min(wanted, _STAGE_BYTES // 32):
            self.freed.popleft()
        if not self.freed:
            self._end += wanted
            return self._end - wanted, wanted
        start, length = self.freed.popleft()
        if length > wanted:
            self.freed.appendleft((start + wanted, length - wanted))
        return start, min(length, wanted)

    def _unusable(self, error: OSError) -> InputError:
        needed = f" This job needs at least {-(-self._end // 10**6):,} MB there." if self._end else ""
        return InputError(
            f"Cannot keep temporary data in {self._folder}: {error.strerror}.{needed}",
            f"Give {spell('temp_dir')} a writable folder with room for the table as CSV plus 60 bytes a row, "
            f"or raise {spell('memory')}.",
        )


def _places(sizes: Sequence[int]) -> list[int]:
    """Where each array starts in a record, on a cache line, and last where the record ends."""
    return list(accumulate((_whole(size, 64) for size in sizes), initial=0))


def _whole(size: int, unit: int) -> int:
    return size + -size % unit


def _aligned(size: int) -> np.ndarray:
    room = np.empty(size + _PAGE, np.uint8)
    return room[-room.ctypes.data % _PAGE :][:size]
