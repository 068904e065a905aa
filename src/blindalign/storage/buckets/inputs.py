"""Finds, lists and reads objects. Every read names the version that was found, and the store refuses any other."""

import threading
from collections import OrderedDict
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from blindalign.storage.buckets.client import StoreError, finish, in_parallel, request, start
from blindalign.storage.inputs import Entry, InputFile
from blindalign.storage.location import Location, is_pattern

#: A larger range is fetched in several requests at once.
_REQUEST_BYTES = 4 << 20
#: How much is under way for one reader, at most.
_AHEAD_BYTES = 16 << 20
_SMALL_BYTES = 512 << 10
_SMALL_AHEAD = 8


class ObjectFile(InputFile):
    _buffer_bytes = 2 << 20

    def __init__(self, location: Location, facts: dict[str, Any], small: "_SmallObjects") -> None:
        super().__init__(location, facts["size"])
        self._tag, self._modified = facts["e_tag"], facts["last_modified"]
        self._small = small if 0 < self.size <= _SMALL_BYTES else None
        self._index = small.add(self) if self._small else 0

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_small": None}

    def fetch(self, offset: int, size: int) -> Future[bytes]:
        """Begin one request for that range."""
        version = {"if_match": self._tag} if self._tag else {"if_unmodified_since": self._modified}

        def get(client: Any) -> bytes:
            answer = client.get(self.location.key, options={"range": (offset, offset + size), **version})
            # Some stores pay no heed to the condition.
            if answer.meta["size"] != self.size or _bare(answer.meta["e_tag"]) != _bare(self._tag):
                raise self.changed()
            return answer.bytes().to_bytes()

        return start("read", self.location, get)

    def _read(self, start: int, size: int) -> bytes:
        return b"".join(self._ranges(start, start + size, _REQUEST_BYTES))

    def _chunks(self, size: int, start: int) -> Generator[bytes, None, None]:
        # Small chunks are cut from larger requests.
        for fetched in self._ranges(start, self.size, max(1, _REQUEST_BYTES // size) * size):
            yield from (fetched[offset : offset + size] for offset in range(0, len(fetched), size))

    def _ranges(self, start: int, end: int, step: int) -> Generator[bytes, None, None]:
        try:
            if self._small:
                yield finish(self._small.whole(self._index))[start:end]
            else:
                offsets, ahead = range(start, end, step), max(1, _AHEAD_BYTES // step)
                yield from in_parallel(lambda offset: self.fetch(offset, min(step, end - offset)), offsets, ahead)
        except StoreError as error:
            raise self.changed() if error.status in (404, 412, 416) else error from None


class _SmallObjects:
    """Small objects of one listing. Each is fetched whole, with the next few, to hide the requests' delay."""

    def __init__(self) -> None:
        self._files: list[ObjectFile] = []
        self._held: OrderedDict[int, Future[bytes]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, file: ObjectFile) -> int:
        self._files.append(file)
        return len(self._files) - 1

    def whole(self, index: int) -> Future[bytes]:
        with self._lock:
            for near, file in enumerate(self._files[index : index + _SMALL_AHEAD], index):
                if near not in self._held:
                    self._held[near] = file.fetch(0, file.size)
                    self._bytes += self._cost(near)
                self._held.move_to_end(near)
            while self._bytes > _AHEAD_BYTES:
                self._bytes -= self._cost(self._held.popitem(last=False)[0])
            return self._held[index]

    def _cost(self, index: int) -> int:
        """With what a finished request takes itself."""
        return self._files[index].size + 2048


def find_file(location: Location, verb: str = "read") -> ObjectFile | None:
    if not location.key:
        return None
    try:
        facts = request(verb, location, lambda client: client.head(location.key))
    except StoreError as error:
        # Credentials that are limited to a prefix are refused an object that does not exist.
        if error.status == 404 or (error.denied and _is_no_object(location)):
            return None
        raise
    # Some programs mark a folder with an empty object.
    return None if not facts["size"] and have_folders([location])[0] else ObjectFile(location, facts, _SmallObjects())


def have_folders(folders: Sequence[Location]) -> list[bool]:
    """Whether any object lies under each. False where these credentials may not look."""

    def look(folder: Location) -> Future[bool]:
        return start("reach", folder, lambda client: any(client.list(folder.key or None, chunk_size=1)))

    found = []
    for future in list(map(look, folders)):
        try:
            found.append(finish(future))
        except StoreError as error:
            if not error.denied:
                raise
            found.append(False)
    return found


def entries(folders: Sequence[Location]) -> list[list[Entry]]:
    small = _SmallObjects()

    def listed(folder: Location, client: Any) -> list[Entry]:
        found, prefix = client.list_with_delimiter(folder.key or None), folder.key + "/" * bool(folder.key)
        files = {item["path"][len(prefix) :]: item for item in found["objects"] if item["path"].startswith(prefix)}
        return [
            *(Entry(name, False, partial(ObjectFile, folder / name, facts, small)) for name, facts in files.items()),
            *(Entry(name[len(prefix) :], True) for name in found["common_prefixes"] if name.startswith(prefix)),
        ]

    return list(in_parallel(lambda folder: start("list", folder, partial(listed, folder)), folders))


def _is_no_object(location: Location) -> bool:
    if is_pattern(location.key) or have_folders([location])[0]:
        return True
    try:
        return all(entry.name != location.name for entry in entries([location.parent])[0])
    except StoreError:
        return False


def _bare(tag: str | None) -> str:
    """Azure quotes a tag in a download, but not in a listing."""
    return (tag or "").strip('"')
