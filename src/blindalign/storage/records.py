"""What a report says of an input or an output: its name, its size and its SHA-256."""

import hashlib
from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict


class Record(TypedDict):
    name: str
    bytes: int
    sha256: str
    #: What was hashed, in words, unless it is simply the file of that name.
    hashed: NotRequired[str]


class Digest:
    """Counts and hashes bytes as they pass."""

    def __init__(self) -> None:
        self.size, self._hash = 0, hashlib.sha256()

    def update(self, data: Any) -> None:
        self._hash.update(data)
        self.size += memoryview(data).nbytes

    def record(self, name: str) -> Record:
        return {"name": name, "bytes": self.size, "sha256": self._hash.hexdigest()}


def folder_record(name: str, files: Iterable[Record]) -> Record:
    """One record for several files, each named by its path within their folder. `sha256sum` can check it."""
    listing, ordered = Digest(), sorted(files, key=lambda file: file["name"])
    for file in ordered:
        listing.update(f"{file['sha256']}  {file['name']}\n".encode())
    hashed = f"the lines that sha256sum prints for its {len(ordered):,} file(s), sorted by their paths in the folder"
    return {**listing.record(name), "bytes": sum(file["bytes"] for file in ordered), "hashed": hashed}
