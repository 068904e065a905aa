"""Reads files of this machine, and notices one that is truncated, rewritten or renamed over meanwhile."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from blindalign.errors import InputError, spell
from blindalign.storage.inputs import Entry, InputFile
from blindalign.storage.location import Location

#: File times come from a clock that ticks at least this often, in nanoseconds.
_TICK = 10_000_000


class LocalFile(InputFile):
    """Opened anew for each read, and compared afterwards with what it was, so that no descriptor is held."""

    def __init__(self, location: Location) -> None:
        self._path = os.path.join(os.getcwd(), location) if not location.path.is_absolute() else os.fspath(location)
        with reading(location):
            status = os.stat(self._path)
            # A second write within the same tick would leave the times as they are.
            if 0 <= (age := time.time_ns() - status.st_ctime_ns) < _TICK:
                time.sleep((_TICK - age) / 1e9)
                status = os.stat(self._path)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{location} is a pipe or a device.", "Move it away, or pick the files with a pattern.")
        super().__init__(location, status.st_size)
        self._version: tuple[int, ...] | None = _version(status)

    def check_unchanged(self) -> None:
        try:
            unchanged = self._version in (None, _version(os.stat(self._path)))
        except OSError:
            unchanged = False
        if not unchanged:
            raise self.changed()

    def __getstate__(self) -> dict[str, Any]:
        # Another machine may have its own copy, with other times. The driver's `check_unchanged` speaks for it.
        return super().__getstate__() | {"_version": None}

    def _read(self, start: int, size: int) -> bytes:
        with reading(self, on_worker=not self._version):
            if self._version and not os.path.isfile(self._path):
                raise self.changed()
            with open(self._path, "rb") as file:
                before = self._version or _version(os.fstat(file.fileno()))
                file.seek(start)
                data = file.read(size)
                after = os.fstat(file.fileno())
        if not self._version and after.st_size != self.size:
            raise InputError(f"{self} changed while it was read, or differs between nodes.", "Run again.")
        if _version(after) != before or len(data) != size:
            raise self.changed()
        return data


def entries(folder: Location) -> list[Entry]:
    with reading(folder), os.scandir(folder) as found:
        return [Entry(it.name, it.is_dir(), partial(LocalFile, folder / it.name), it.is_symlink()) for it in found]


@contextmanager
def reading(shown: object, on_worker: bool = False) -> Iterator[None]:
    """Turn the system's refusal to read into plain words."""
    try:
        yield
    except OSError as error:
        nodes = f" With {spell('engine', 'ray')}, every node needs the file at this path." if on_worker else ""
        cure = f"Check the path and its permissions.{nodes}"
        raise InputError(f"Cannot read {shown}: {error.strerror}.", cure) from None


def _version(status: os.stat_result) -> tuple[int, ...]:
    # A program can set the time of modification back, as `cp -p` does, but not the time of change.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
