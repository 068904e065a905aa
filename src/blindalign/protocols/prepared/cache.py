"""A guest's cache of prepared filters, which spares it the download in later runs with the same host."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blindalign.errors import InputError, PeerError
from blindalign.protocols.prepared.records import HASH_BYTES, Records, combined_hash, write_record
from blindalign.storage import PendingFile, writing

#: A cache keeps this many filters: those used last.
CACHED_FILTERS = 8


@dataclass(frozen=True)
class CachedFilter:
    """One host's filter, as found in the cache."""

    _records: Records

    def filter(self, bucket: int) -> np.ndarray:
        data = self._records.read(bucket)
        if data is None:
            raise InputError(f"The cached filter {self._records.path} changed during the run.", "Run again.")
        return data


class FilterCache:
    """A guest's copies of hosts' filters: one file each, named for its hash, with its buckets and then their hashes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        with writing(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)

    def open(self, filter_hash: bytes, buckets: int, nbytes: int, each: Callable = map) -> CachedFilter | None:
        """The filter, if all of it is here and undamaged. `each` is a `map` that may use several threads."""
        path = self._path(filter_hash)
        try:
            with path.open("rb") as file:
                if os.fstat(file.fileno()).st_size != buckets * (nbytes + HASH_BYTES):
                    return None
                file.seek(buckets * nbytes)
                stored = Records(path, nbytes, [file.read(HASH_BYTES) for _ in range(buckets)])
        except OSError:
            return None
        if combined_hash(stored.hashes) != filter_hash or any(
            part is None for part in each(stored.read, range(buckets))
        ):
            return None
        with contextlib.suppress(OSError):  # A cache that cannot be written still serves.
            path.touch()
        return CachedFilter(stored)

    @contextlib.contextmanager
    def writer(self, filter_hash: bytes, buckets: int, nbytes: int) -> Iterator[Callable[[int, np.ndarray], None]]:
        """Yields add(bucket, filter), for any order and any thread. Leaving normally verifies and keeps the filter."""
        hashes, lock = [b""] * buckets, threading.Lock()

        def add(bucket: int, bucket_filter: np.ndarray) -> None:
            with lock, writing(self.folder):
                pending.file.seek(bucket * nbytes)
                hashes[bucket] = write_record(pending, bucket_filter, nbytes)

        with PendingFile(self._path(filter_hash), True) as pending:
            yield add
            if not all(hashes) or combined_hash(hashes) != filter_hash:
                raise PeerError(
                    "The host's filter does not match the hash that it announced.", "Ask it to prepare again."
                )
            with writing(self.folder):
                pending.file.seek(buckets * nbytes)
            pending.write(b"".join(hashes))
            pending.publish()
        self._drop_oldest()

    def _path(self, filter_hash: bytes) -> Path:
        if len(filter_hash) != HASH_BYTES:
            raise PeerError("The host announced a malformed filter hash.", "Check that both run the same version.")
        return self.folder / f"{filter_hash.hex()}.filter"

    def _drop_oldest(self) -> None:
        with contextlib.suppress(OSError):  # Another run may be doing the same.
            entries = self.folder.glob("[0-9a-f]" * 2 * HASH_BYTES + ".filter")
            for path in sorted(entries, key=os.path.getmtime)[:-CACHED_FILTERS]:
                path.unlink()
