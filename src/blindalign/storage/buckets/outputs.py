"""Objects and folders of objects that appear only when they are published. An `uploader` process does the writing."""

import pickle
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from blindalign.activity import waiting_outside
from blindalign.errors import InputError
from blindalign.storage.buckets import uploader
from blindalign.storage.buckets.client import RETRIES, StoreError, request
from blindalign.storage.buckets.inputs import entries, find_file, have_folders
from blindalign.storage.buckets.uploader import OPEN, PUBLISH, SUCCESS, SYNC
from blindalign.storage.location import Location
from blindalign.storage.outputs import PARTIAL, OutputFile, OutputFolder, already_exists, holds_other_files

_START = f"import sys; sys.path[:] = sys.argv[1:]; import {uploader.__name__} as uploader; uploader.main()"
#: How long a failed run waits for its uploader to clean up. After that the uploader goes on alone.
_CLEANUP_SECONDS = 10


class PendingObject(OutputFile):
    def __init__(self, location: Location, force: bool, shown: object, hashed: bool) -> None:
        super().__init__(shown, hashed)
        self._location, self._force = location, force
        self._size, self._synced = 0, False
        if have_folders([location])[0] or not location.key:
            raise InputError(f"{location} exists and is not an ordinary file.", "Name a file to write.")
        self.check_target()
        request("write", location, self._try_writing)
        # Now, so that it has started by the time that there are rows.
        self._uploader = _Uploader("file", location)

    def check_target(self) -> None:
        if not self._force and find_file(self._location, "write"):
            raise already_exists(self.shown)

    def sync(self) -> None:
        if not self._synced:
            self._uploader.ask(SYNC)
            self._synced = True

    def publish(self) -> None:
        self.sync()
        self.check_target()
        self._uploader.ask(PUBLISH)

    def withdraw(self) -> None:
        with suppress(StoreError):
            request("delete", self._location, lambda client: client.delete(self._location.key))

    def discard(self) -> None:
        self._uploader.close(idle=not self._size and not self._synced)

    def _write(self, data: Any) -> None:
        assert not self._synced
        self._size += memoryview(data).nbytes
        if self._size > uploader.MOST_BYTES:
            cause = f"{self.shown} would be larger than {uploader.MOST_BYTES // 10**9} GB, the limit for one object."
            raise InputError(cause, "Write a folder of parts, such as 's3://bucket/aligned/*.parquet'.")
        self._uploader.send(pickle.PickleBuffer(memoryview(data).toreadonly()))

    def _try_writing(self, client: Any) -> None:
        """Begin an upload and abort it, since the end of a long run is too late to learn that it is not allowed."""

        def nothing() -> Iterator[bytes]:
            yield b""
            raise uploader.Abandoned

        with suppress(uploader.Abandoned):
            client.put(self._location.key, nothing())


class PendingPrefix(OutputFolder):
    """A folder in a bucket. Its parts are written under a hidden name within it, and copied out when published."""

    def __init__(self, location: Location, force: bool, only: str) -> None:
        self._location, self._force, self._only = location, force, only
        self._hidden = location / f".blindalign-{secrets.token_hex(8)}.partial"
        self.check_target()
        self._uploader = _Uploader("folder", self._hidden)
        try:
            request("write", location, lambda client: client.put((self._hidden / OPEN).key, b""))
        except BaseException:
            self.discard()
            raise

    @property
    def parts(self) -> "_Parts":
        return _Parts(self._hidden)

    def check_target(self) -> None:
        found = [entry for entry in entries([self._location])[0] if not re.fullmatch(PARTIAL, entry.name)]
        if any(entry.is_folder or not re.fullmatch(f"{SUCCESS}|{self._only}", entry.name) for entry in found):
            raise holds_other_files(self._location)
        if found and not self._force:
            raise already_exists(self._location)

    def sync(self) -> None:
        """Nothing: each part was in the store before its task ended."""

    def publish(self) -> None:
        self.check_target()
        self._uploader.ask(PUBLISH)

    def withdraw(self) -> None:
        with suppress(StoreError):
            request("delete", self._location, lambda client: uploader.delete_files(self._location, client))

    def discard(self) -> None:
        self._uploader.close()


@dataclass(frozen=True)
class _Parts:
    hidden: Location

    def require(self) -> None:
        try:
            request("write", self.hidden.parent, lambda client: client.head((self.hidden / OPEN).key))
        except StoreError as error:
            if error.status != 404:
                raise
            cause = f"Cannot write parts in {self.hidden.parent}: a worker does not see the folder that was made there."
            raise InputError(cause, "Give every node the same endpoint.") from None

    def create(self, name: str, shown: object, hashed: bool) -> "_Part":
        return _Part(self, name, shown, hashed)


class _Part(OutputFile):
    """A few megabytes, sent in one request."""

    def __init__(self, parts: _Parts, name: str, shown: object, hashed: bool) -> None:
        super().__init__(shown, hashed)
        self._parts, self._key, self._content = parts, (parts.hidden / name).key, bytearray()

    def check_target(self) -> None:
        self._parts.require()

    def sync(self) -> None:
        """Nothing: the hidden folder hides the part, so `publish` comes before the commit."""

    def publish(self) -> None:
        folder = self._parts.hidden.parent
        request("write", folder, lambda client: client.put(self._key, self._content, use_multipart=False))
        # The run may have failed meanwhile, and the sweep of its folder may be over.
        try:
            self.check_target()
        except InputError:
            self.withdraw()
            raise

    def withdraw(self) -> None:
        with suppress(StoreError):
            request("delete", self._parts.hidden, lambda client: client.delete(self._key))

    def discard(self) -> None:
        self._content = bytearray()

    def _write(self, data: Any) -> None:
        self._content += memoryview(data)


class _Uploader:
    def __init__(self, kind: str, location: Location) -> None:
        self._location = location
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pipesize=1 << 18,
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        self.send((kind, location, RETRIES))

    def send(self, order: object) -> None:
        with suppress(BrokenPipeError), waiting_outside():
            pickle.dump(order, self._orders, protocol=5)
            self._orders.flush()
            return
        self._await_answer()

    def ask(self, order: str) -> None:
        self.send(order)
        self._await_answer()

    def close(self, idle: bool = False) -> None:
        """One that is `idle` has nothing to clean up."""
        if idle:
            self._process.kill()
        # A bare end of the pipe, since an order may have been cut off midway, and the rest of it could block.
        with suppress(OSError):
            self._orders.raw.close()  # type: ignore[attr-defined]
        self._answers.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLEANUP_SECONDS)

    def _await_answer(self) -> None:
        try:
            with waiting_outside():
                failure = pickle.load(self._answers)
        except EOFError:
            failure = InputError(f"Cannot write {self._location}: the process that uploads it was ended.", "Run again.")
        if failure:
            raise failure
