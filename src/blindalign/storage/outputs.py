"""Outputs that appear whole or not at all, wherever they are written."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, Self

from blindalign.errors import InputError, spell
from blindalign.storage.records import Digest, Record

#: The names under which outputs wait, where they cannot wait without one.
PARTIAL = r"\.blindalign-.*\.partial"


class Pending(ABC):
    """A file or a folder that nobody sees until `publish`. Use it in a `with` block, whose end discards the rest."""

    @abstractmethod
    def check_target(self) -> None:
        """Refuse a name that is taken, or that cannot be had."""

    @abstractmethod
    def publish(self) -> None:
        """Give it its name."""

    @abstractmethod
    def withdraw(self) -> None:
        """Take back what was published."""

    @abstractmethod
    def discard(self) -> None:
        """Drop whatever has not been published."""

    def record(self) -> Record | None:
        """What a report says of it, once it is synced. None unless it was made to be hashed."""
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


class OutputFile(Pending):
    """Written from start to end. It cannot seek, which `zipfile` and Polars both accept."""

    def __init__(self, shown: object, hashed: bool) -> None:
        #: What messages call the file.
        self.shown = str(shown)
        self._digest = Digest() if hashed else None

    def write(self, data: Any) -> int:
        if self._digest:
            self._digest.update(data)
        self._write(data)
        return memoryview(data).nbytes

    def flush(self) -> None:
        """Nothing: libraries expect it of a file object, and `sync` does the work."""

    def start_sync(self) -> None:
        """Have the disk start on what is written so far, so that `sync` finds little left to do."""

    @abstractmethod
    def sync(self) -> None:
        """Call it after the last write and before the commit, so that a full disk or a failing store shows in time."""

    def record(self) -> Record | None:
        return self._digest.record(self.shown) if self._digest else None

    @abstractmethod
    def _write(self, data: Any) -> None: ...


class Parts(Protocol):
    """Where the files of a pending folder go. It can be pickled, for a cluster's workers."""

    def require(self) -> None:
        """Refuse if this process cannot write there."""

    def create(self, name: str, shown: object, hashed: bool) -> OutputFile:
        """A file that replaces any of its name when it is published, so that a task may run twice."""


class OutputFolder(Pending):
    """A folder that other processes may fill."""

    #: Set by whoever collects the records of the parts.
    summary: Record | None = None

    def record(self) -> Record | None:
        return self.summary

    @property
    @abstractmethod
    def parts(self) -> Parts: ...

    @abstractmethod
    def sync(self) -> None:
        """Call it once every part has been published, and before the commit."""


def publish_together(outputs: Sequence[Pending]) -> None:
    """If one cannot take its name, the others give theirs up."""
    for output in outputs:
        output.check_target()
    with ExitStack() as undo:
        for output in outputs:
            output.publish()
            undo.callback(output.withdraw)
        undo.pop_all()


@contextmanager
def writing(shown: object) -> Iterator[None]:
    """Turn the system's refusal to write into plain words."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "Make room on that disk, or write elsewhere." if full else "Choose a folder that exists and is writable."
        raise InputError(f"Cannot write {shown}: {error.strerror}.", cure) from None


def already_exists(shown: object) -> InputError:
    return InputError(f"{shown} already exists.", f"Choose another name, or add {spell('force', True)} to replace it.")


def holds_other_files(shown: object) -> InputError:
    cause = f"{shown} holds other files, which even {spell('force', True)} does not delete."
    return InputError(cause, "Name a new folder.")
