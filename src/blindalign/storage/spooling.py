"""Keeps what can be read only once, such as a pipe, so that a reader can look at its start and then read it all."""

import os
import stat
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from blindalign.errors import InputError, spell
from blindalign.storage.inputs import InputFile
from blindalign.storage.local_inputs import reading
from blindalign.storage.location import STANDARD_INPUT, Location
from blindalign.storage.records import Record

_IN_MEMORY_BYTES = 16 << 20


class SpooledFile(InputFile):
    """In memory while it is small, and beyond that in a file without a name, which only this process can read."""

    shared = False

    def __init__(
        self, location: Location, chunks: Iterable[bytes], temp_dir: Path | None, archive: InputFile | None = None
    ) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(temp_dir) if temp_dir else None)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._archive = threading.Lock(), archive
        try:
            for chunk in chunks:
                self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            cure = f"Make room on that disk, or give {spell('temp_dir')} another folder."
            raise InputError(f"Cannot keep {location} in the temporary folder: {error.strerror}.", cure) from None
        super().__init__(location, self._file.tell())

    def record(self) -> Record:
        if self._archive:
            return self._archive.record()
        return {**super().record(), "hashed": "the bytes that came through the pipe"}

    def __str__(self) -> str:
        return "standard input" if str(self.location) == STANDARD_INPUT else super().__str__()

    def __getstate__(self) -> NoReturn:
        raise TypeError("a pipe's content cannot be named to another process")

    def _read(self, start: int, size: int) -> bytes:
        with self._lock, reading(self):
            self._file.seek(start)
            return self._file.read(size)


def read_pipe(name: str, temp_dir: Path | None) -> SpooledFile | None:
    """All that comes through `-` or a named pipe, once its writer has closed it. None if the name is neither."""
    location = Location.of(name)
    if name == STANDARD_INPUT:
        if not hasattr(sys.stdin, "buffer") or sys.stdin.isatty():
            raise InputError(
                "The table - is standard input, but nothing is piped into it.", "Pipe a table, or name one."
            )
        return SpooledFile(location, _drained(sys.stdin.buffer, "standard input"), temp_dir)
    if location.bucket or not os.path.exists(location) or not stat.S_ISFIFO(os.stat(location).st_mode):
        return None
    with reading(location), open(location, "rb") as pipe:
        return SpooledFile(location, _drained(pipe, location), temp_dir)


def _drained(pipe: Any, shown: object) -> Iterator[bytes]:
    with reading(shown):
        yield from iter(partial(pipe.read, 1 << 20), b"")
