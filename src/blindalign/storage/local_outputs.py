"""Files and folders of this machine that appear whole or not at all, readable by their owner alone."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from blindalign.activity import waiting_outside
from blindalign.errors import InputError, spell
from blindalign.storage.outputs import OutputFile, OutputFolder, already_exists, holds_other_files, writing

_SWEEP = """
import os, shutil, sys
sys.stdin.read()
os.unlink(sys.argv[1]) if os.path.isfile(sys.argv[1]) else shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class PendingFile(OutputFile):
    """A file that has no name until it is published, so that not even a killed process leaves it behind."""

    def __init__(self, path: Path, force: bool = False, shown: object = None, hashed: bool = False) -> None:
        super().__init__(shown or path, hashed)
        self.path, self._force = Path(path), force
        self._hidden: Path | None = None
        self._cleanup = ExitStack()
        with writing(self.shown):
            self.check_target()
            self.file: BinaryIO = os.fdopen(self._create(), "wb")

    def _write(self, data: Any) -> None:
        with writing(self.shown):
            self.file.write(data)

    def start_sync(self) -> None:
        if hasattr(os, "posix_fadvise"):
            with writing(self.shown):
                os.posix_fadvise(self.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        with writing(self.shown), waiting_outside():
            self.file.flush()
            os.fsync(self.file.fileno())

    def publish(self) -> None:
        self.sync()
        with writing(self.shown):
            self.check_target()
            if not self._hidden:
                # A link never replaces a file, so only replacing one needs the detour through a hidden name.
                self._hidden = _hidden_name(self.path) if os.path.lexists(self.path) else None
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
        self._cleanup.close()

    def withdraw(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def check_target(self) -> None:
        with writing(self.shown):
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"{self.shown} exists and is not an ordinary file.", "Name a file to write.")
        if os.path.lexists(self.path) and not self._force:
            raise already_exists(self.shown)

    def _create(self) -> int:
        if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
            # Some file systems, such as NFS, have no unnamed files.
            with suppress(OSError):
                return os.open(self.path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
        self._hidden = _hidden_name(self.path)
        descriptor = os.open(self._hidden, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
        self._cleanup.enter_context(_swept_if_killed(self._hidden))
        return descriptor


def write_private(path: Path, data: bytes | str, force: bool = False) -> None:
    """Write a small local file in one go, such as an invite."""
    with PendingFile(path, force) as pending:
        pending.write(data.encode() if isinstance(data, str) else data)
        pending.publish()


@dataclass(frozen=True)
class _Parts:
    folder: Path

    def require(self) -> None:
        if not self.folder.is_dir():
            raise InputError(
                f"Cannot write parts in {self.folder.parent}: a worker does not see the folder that was made there.",
                f"With {spell('engine', 'ray')}, give a path that every node shares, or name one file, which the "
                "driver writes.",
            )

    def create(self, name: str, shown: object, hashed: bool) -> PendingFile:
        self.require()
        return PendingFile(self.folder / name, True, shown, hashed)


class PendingFolder(OutputFolder):
    """A hidden folder that takes its name when published. Its writer syncs the files in it.

    With `only`, a folder is replaced only if it holds nothing but files whose names match that pattern.
    """

    def __init__(self, path: Path, force: bool = False, only: str | None = None) -> None:
        self.path, self._force, self._only = Path(os.path.realpath(path)), force, only
        with writing(self.path):
            self.check_target()
            self.folder = Path(tempfile.mkdtemp(".partial", ".blindalign-", self.path.parent))
            self._cleanup = ExitStack()
            self._cleanup.enter_context(_swept_if_killed(self.folder))

    @property
    def parts(self) -> _Parts:
        return _Parts(self.folder)

    def sync(self) -> None:
        # A worker that was lost while it wrote leaves its part under a hidden name.
        for stray in self.folder.glob(".*"):
            stray.unlink(missing_ok=True)

    def publish(self) -> None:
        _sync_folder(self.folder)
        old = _hidden_name(self.path)
        with writing(self.path):
            self.check_target()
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
        self._cleanup.close()

    def withdraw(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def check_target(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} exists and is not a folder.", "Choose another name.")
        if self.path == Path.cwd() or self.path in Path.cwd().parents:
            raise InputError(f"{self.path} holds the current folder, so it cannot be replaced.", "Name a new folder.")
        with writing(self.path):
            entries = list(self.path.iterdir())
        if self._only and not all(entry.is_file() and re.fullmatch(self._only, entry.name) for entry in entries):
            raise holds_other_files(self.path)
        if entries and not self._force:
            raise already_exists(self.path)


@contextmanager
def _swept_if_killed(path: Path) -> Iterator[None]:
    """For what cannot go without a name: a small process waits for this one to die, and then deletes it."""
    command = [sys.executable, "-I", "-S", "-c", _SWEEP, os.path.abspath(path)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as sweeper:
        try:
            yield
        finally:
            sweeper.kill()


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
