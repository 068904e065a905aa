"""Keeps compiled kernels on disk, under a hash of every source file of this package that a kernel can depend on.

Numba's own cache looks at the kernel's file alone, and would keep an old constant from another file through an upgrade.
Any trouble with the files here is a miss, and never fails a run. So is a file that another user could have written,
since its code would run in the process that holds the keys.
"""

import hashlib
import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from blindalign.activity import waiting_outside
from blindalign.kernels.machine_code import Code, processor

_COMPILING = "Compiling for this machine. That takes some seconds, and happens only once."
_EVERY_TIME = (
    "Compiled code cannot be saved here, so every run will spend some seconds compiling. "
    "Set NUMBA_CACHE_DIR to a folder that only this user can write to."
)
#: A process that holds a lock for longer has probably been stopped.
_LOCK_SECONDS = 30
#: An install that shares the folder and loses its files by this rule compiles once more, and is then left alone.
_STALE_SECONDS = 24 * 3600
#: Never through a link, nor waiting on a pipe.
_READING = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
#: Only an import at a module's top level can give a kernel a constant or a step.
_IMPORT = re.compile(rb"\n(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))")

#: For each run that listens: where its notes go, and which it has had.
_listeners: dict[object, tuple[Callable[[str], None], set[str]]] = {}


@contextmanager
def announcing_compilation(note: Callable[[str], None]) -> Iterator[None]:
    """Within the block, call `note` once to say why the run is slow if a kernel has to be compiled."""
    token = object()
    _listeners[token] = note, set()
    try:
        yield
    finally:
        del _listeners[token]


class Cache:
    """One kernel's files. Make it as the kernel's module loads, while the sources on disk are still those in memory."""

    def __init__(self, function: Any) -> None:
        self._file, self._label = function.__code__.co_filename, f"{function.__module__}.{function.__name__}"
        self._place = function.__qualname__, function.__code__.co_firstlineno
        # What a closure holds is not in any file.
        self._sources = None if function.__closure__ else _hash_of_sources(self._file, function.__module__)

    def fetch(self, kinds: str, compile_as: Callable[[str], Code]) -> Code:
        """The code for these kinds of arguments. Of processes that start together, only one compiles it."""
        variant = self._place, kinds, processor(), os.environ.get("NUMBA_BOUNDSCHECK")
        release = f"{self._label}-{(self._sources or os.urandom(16)).hex()[:24]}"
        name = f"{release}-{hashlib.sha256(repr(variant).encode()).hexdigest()[:16]}"
        if self._sources is None:
            return compile_as(name)
        folders = _folders(self._file)
        if code := self._read(folders, name):
            return code
        writable = [folder for folder in folders if self._may_write(folder)]
        _announce(_COMPILING if writable else _EVERY_TIME)
        with _alone(writable[:1], self._label):
            if code := self._read(folders, name):
                return code
            code = compile_as(name)
            if not any(_write(folder, code) and self._read([folder], name) for folder in writable):
                _announce(_EVERY_TIME)
                warnings.warn(_EVERY_TIME, RuntimeWarning, stacklevel=1)
            return code

    def _read(self, folders: list[str], name: str) -> Code | None:
        """A file holds the SHA-256 of its name and the rest, a line with the result's format, and the object file."""
        for folder in folders:
            with suppress(OSError), open(os.open(os.path.join(folder, f"{name}.kernel"), _READING), "rb") as file:
                if not self._is_ours(os.fstat(file.fileno()), forbidden=0o022):
                    continue
                checksum, body = file.read(32), file.read()
                if checksum == hashlib.sha256(name.encode() + body).digest():
                    result, _, object_file = body.partition(b"\n")
                    return Code(name, result.decode(), object_file)
        return None

    def _may_write(self, folder: str) -> bool:
        with suppress(OSError):
            os.makedirs(folder, 0o755, exist_ok=True)
            return os.access(folder, os.W_OK) and self._is_ours(os.stat(folder))
        return False

    def _is_ours(self, status: os.stat_result, forbidden: int = 0) -> bool:
        """Whether it belongs to somebody who could change this program anyway, and lacks the forbidden permissions."""
        if sys.platform == "win32":
            return True
        return status.st_uid in (0, os.geteuid(), os.stat(self._file).st_uid) and not status.st_mode & forbidden


def sources_of(file: str, module: str) -> dict[str, bytes]:
    """The hashes of a module's file, and of the files of its own package that it imports, directly or not."""
    package = module.partition(".")[0]
    root = str(Path(file).parents[module.count(".") + file.endswith("__init__.py")])
    hashes, pending = {}, [file, os.path.join(os.path.dirname(__file__), "compiler.py")]
    while pending:
        if (path := pending.pop()) not in hashes:
            hashes[path], imported = _scan(path, root, package)
            pending += imported
    return hashes


@cache
def _scan(file: str, root: str, package: str) -> tuple[bytes, frozenset[str]]:
    """A file's hash, and the package's files that it names in its imports."""
    with open(file, "rb") as source:
        text = source.read()
    files = []
    for parent, members, whole in _IMPORT.findall(b"\n" + text):
        parts = (parent or whole).decode().split(".")
        if parts[0] == package:
            path = os.path.join(root, *parts)
            if os.path.isdir(path):
                names = ["__init__", *re.findall(r"\w+", members.decode())]
                files += [os.path.join(path, name + end) for name in names for end in (".py", f"{os.sep}__init__.py")]
            else:
                files.append(path + ".py")
    return hashlib.sha256(text).digest(), frozenset(filter(os.path.isfile, files))


@cache
def _hash_of_sources(file: str, module: str) -> bytes | None:
    """None where the sources cannot be read, as in a zipped package."""
    try:
        return hashlib.sha256(b"".join(sorted(sources_of(file, module).values()))).digest()
    except (OSError, IndexError):
        return None


def _folders(file: str) -> list[str]:
    """All are read, so that a container's user finds what was compiled when the image was built."""
    first = [os.path.join(chosen, "blindalign")] if (chosen := os.environ.get("NUMBA_CACHE_DIR")) else []
    users = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    # Without a home, the last would be a relative path.
    last = [os.path.join(users, "blindalign", "kernels")] if os.path.isabs(users) else []
    return [*first, os.path.join(os.path.dirname(file), "__pycache__"), *last]


def _write(folder: str, code: Code) -> bool:
    """Also removes what was compiled for this kernel from other sources."""
    label, sources, _ = code.name.rsplit("-", 2)
    body = code.result.encode() + b"\n" + code.object_file
    try:
        with tempfile.TemporaryDirectory(dir=folder) as private:
            file = Path(private, f"{code.name}.kernel")
            file.write_bytes(hashlib.sha256(code.name.encode() + body).digest() + body)
            file.chmod(0o644)
            file.replace(Path(folder, file.name))
    except OSError:
        return False
    for other in Path(folder).glob(f"{label}-*.kernel"):
        with suppress(OSError):
            if sources not in other.name and other.stat().st_mtime < time.time() - _STALE_SECONDS:
                other.unlink()
    return True


@contextmanager
def _alone(folders: list[str], label: str) -> Iterator[None]:
    from filelock import FileLock

    with ExitStack() as locks:
        # A time-out is an OSError too. Some file systems have no locks.
        with suppress(OSError, NotImplementedError), waiting_outside():
            for folder in folders:
                locks.enter_context(FileLock(os.path.join(folder, f"{label}.lock"), _LOCK_SECONDS))
        yield


def _announce(text: str) -> None:
    for note, said in list(_listeners.values()):
        if text not in said:
            said.add(text)
            note(text)
