"""One version of an input file, wherever it lies. Readers of every format get their bytes from here."""

import io
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple, cast

from blindalign.errors import InputError
from blindalign.storage.location import Location, printable
from blindalign.storage.records import Digest, Record

_CHUNK_BYTES = 4 << 20
#: A reader that skips no more than this, such as a header, still feeds the hash.
_SKIPPED_BYTES = 2 << 20


class InputFile(ABC):
    """Gives the bytes that the file had when this was made, or raises an InputError.

    It holds no descriptor, may be used by several threads, and prints as the user wrote it.
    """

    #: Whether it can be pickled and read by another process. A pipe cannot.
    shared = True
    #: How much a small read of `open()` fetches.
    _buffer_bytes = 1 << 16

    def __init__(self, location: Location, size: int) -> None:
        self.location, self.size = location, size
        #: Its path within the table's folder, and the columns that this path gives, as in year=2024/.
        self.label = printable(location.name)
        self.partitions: dict[str, str | None] = {}
        self._hashing: tuple[Digest, threading.Lock] | None = None

    @property
    def name(self) -> str:
        return self.location.name

    @cached_property
    def start(self) -> bytes:
        """Its first bytes, by which a format or a compression is known."""
        return self.read(0, 16)

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        """That range, which is cut at the file's end. Without a size, all that follows `start`."""
        size = self.size - start if size is None else min(size, self.size - start)
        return self._passing(start, self._read(start, size)) if size > 0 else b""

    def chunks(self, size: int = _CHUNK_BYTES, start: int = 0) -> Generator[bytes, None, None]:
        """All from `start` on, `size` bytes at a time. An object is fetched a few chunks ahead."""
        with closing(self._chunks(size, start)) as chunks:
            for chunk in chunks:
                yield self._passing(start, chunk)
                start += len(chunk)

    def open(self) -> BinaryIO:
        """A seekable stream, for a library that wants a file object. It has no `fileno`."""
        return cast(BinaryIO, io.BufferedReader(_Stream(self), self._buffer_bytes))

    def check_unchanged(self) -> None:  # noqa: B027
        """Call it after other processes have read the file, since they may not be able to tell."""

    def start_hashing(self) -> None:
        """Hash the bytes that are read from now on, so that `record` need not read them again."""
        self._hashing = self._hashing or (Digest(), threading.Lock())

    def record(self) -> Record:
        self.start_hashing()
        assert self._hashing
        for _ in self.chunks(start=self._hashing[0].size):
            pass
        return self._hashing[0].record(str(self))

    def changed(self) -> InputError:
        return InputError(f"{self} changed while it was read.", "Run again once nothing is writing it.")

    def __str__(self) -> str:
        return str(self.location)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_hashing": None}

    @abstractmethod
    def _read(self, start: int, size: int) -> bytes:
        """Exactly that range, which is not empty and lies within the file."""

    def _chunks(self, size: int, start: int) -> Generator[bytes, None, None]:
        for offset in range(start, self.size, size):
            yield self._read(offset, min(size, self.size - offset))

    def _passing(self, start: int, data: bytes) -> bytes:
        if self._hashing:
            digest, lock = self._hashing
            with lock:
                if 0 < start - digest.size <= _SKIPPED_BYTES:
                    digest.update(self._read(digest.size, start - digest.size))
                if start <= digest.size:
                    digest.update(memoryview(data)[digest.size - start :])
        return data


class Entry(NamedTuple):
    """One name in a folder."""

    name: str
    is_folder: bool
    #: Gives the file, unless it is a folder. It is put off, since a listing passes over many.
    file: Callable[[], InputFile] | None = None
    is_link: bool = False


class _Stream(io.RawIOBase):
    def __init__(self, file: InputFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError("a position before the file's start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        data = self._file.read(self._position)
        self._position += len(data)
        return data
