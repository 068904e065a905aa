"""Outputs that appear whole or not at all, readable by their owner alone."""

import errno
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

from blindalign.errors import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into plain words."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "Make room on that disk, or write elsewhere." if full else "Choose a folder that exists and is writable."
        raise InputError(f"Cannot write {path}: {error.strerror}.\n{cure}") from None


class PendingFile:
    """A file that has no name until it is published, so that not even a killed process leaves it behind."""

    def __init__(self, path: Path, force: bool = False) -> None:
        self.path, self._force = Path(path), force
        self._hidden: Path | None = None
        with writing(self.path):
            self._check_target()
            self.file: BinaryIO = os.fdopen(self._create(), "wb")

    def write(self, data: Any) -> None:
        with writing(self.path):
            self.file.write(data)

    def start_sync(self) -> None:
        """Have the disk start on what is written so far, so that `sync` finds little left to do."""
        if hasattr(os, "posix_fadvise"):
            with writing(self.path):
                os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        with writing(self.path):
            self.file.flush()
            os.fsync(self.file.fileno())

    def publish(self) -> None:
        self.sync()
        with writing(self.path):
            self._check_target()
            if not self._hidden:
                # A link never replaces a file, so only --force needs the detour through a hidden name.
                self._hidden = _hidden_name(self.path) if self._force else None
                with _opened(self.path.parent) as folder:
                    name = (self._hidden or self.path).name
                    os.link(f"/proc/self/fd/{self.file.fileno()}", name, dst_dir_fd=folder)
            self.file.close()
            if self._hidden:
                os.replace(self._hidden, self.path)
        _sync_folder(self.path.parent)

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        if self._hidden:
            self._hidden.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def _check_target(self) -> None:
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.path} exists and is not an ordinary file. Give the name of a file to write.")
        if os.path.lexists(self.path) and not self._force:
            raise _exists(self.path)

    def _create(self) -> int:
        if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
            # Some file systems, such as NFS, have no unnamed files.
            with suppress(OSError):
                return os.open(self.path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
        self._hidden = _hidden_name(self.path)
        return os.open(self._hidden, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)


def write_private(path: Path, data: bytes | str, force: bool = False) -> None:
    with PendingFile(path, force) as pending:
        pending.write(data.encode() if isinstance(data, str) else data)
        pending.publish()


class PendingFolder:
    """A hidden folder that takes its name when published. Its writer syncs the files in it.

    With `only`, a folder is replaced only if it holds nothing but files whose names match that pattern.
    """

    def __init__(self, path: Path, force: bool = False, only: str | None = None) -> None:
        self.path, self._force, self._only = Path(os.path.realpath(path)), force, only
        with writing(self.path):
            self._check_target()
            self.folder = Path(tempfile.mkdtemp(".partial", ".blindalign-", self.path.parent))

    def publish(self) -> None:
        _sync_folder(self.folder)
        old = _hidden_name(self.path)
        with writing(self.path):
            self._check_target()
            if self.path.exists():
                self.path.rename(old)
            try:
                self.folder.rename(self.path)
            except BaseException:
                with suppress(OSError):
                    old.rename(self.path)
                raise
        _sync_folder(self.path.parent)
        shutil.rmtree(old, ignore_errors=True)

    def discard(self) -> None:
        # Renamed first, so that a task which is still running cannot add a file behind the sweep.
        with suppress(OSError):
            self.folder = self.folder.rename(_hidden_name(self.path))
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def _check_target(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} exists and is not a folder. Choose another name.")
        if self.path == Path.cwd() or self.path in Path.cwd().parents:
            raise InputError(f"{self.path} holds the current folder, so it cannot be replaced. Name a new folder.")
        entries = list(self.path.iterdir())
        if self._only and not all(entry.is_file() and re.fullmatch(self._only, entry.name) for entry in entries):
            raise InputError(f"{self.path} holds other files, which even --force does not delete. Name a new folder.")
        if entries and not self._force:
            raise _exists(self.path)


def _exists(path: Path) -> InputError:
    return InputError(f"{path} already exists. Choose another name, or add --force to replace it.")


def _hidden_name(path: Path) -> Path:
    return path.with_name(f".blindalign-{secrets.token_hex(8)}.partial")


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, getattr(os, "O_PATH", os.O_RDONLY))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    """Make a new name durable, where the system lets a folder be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
