"""Files of one record for each bucket, with a hash of each that detects damage."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blindalign.storage import PendingFile

HASH_BYTES = 32


@dataclass(frozen=True)
class Records:
    """A file that starts with equally long records, one for each bucket."""

    path: Path
    nbytes: int
    hashes: Sequence[bytes]

    def has_its_size(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.nbytes * len(self.hashes)

    def read(self, bucket: int) -> np.ndarray | None:
        """None if the record is missing or damaged."""
        try:
            data = np.fromfile(self.path, np.uint8, self.nbytes, offset=bucket * self.nbytes)
        except (OSError, ValueError):
            return None
        return data if hashlib.sha256(data.data).digest() == self.hashes[bucket] else None


def write_record(file: PendingFile, record: np.ndarray, nbytes: int) -> bytes:
    """Write one record where the file stands, and give its hash."""
    if record.nbytes != nbytes:
        raise ValueError(f"A bucket has {record.nbytes} bytes, not {nbytes}.")
    data = np.ascontiguousarray(record).reshape(-1).view(np.uint8).data
    file.write(data)
    return hashlib.sha256(data).digest()


def combined_hash(bucket_hashes: Iterable[bytes]) -> bytes:
    """A whole filter's hash: SHA-256 over its buckets' SHA-256s."""
    return hashlib.sha256(b"".join(bucket_hashes)).digest()
