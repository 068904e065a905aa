"""Helpers for RSA numbers and curve points, which travel as the rows of an (n, width) uint8 array."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from gmpy2 import mpz

from blindalign.crypto.sha256 import digest_rows

ByteOrder = Literal["big", "little"]
CHUNK = 4096  # Rows worked on at a time, which bounds the memory for what lies between input and output.


def chunks(count: int) -> Iterator[slice]:
    """Slices that cut this many rows into runs of CHUNK."""
    return (slice(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK))


def digest_bytes(digests: np.ndarray) -> np.ndarray:
    """(n, 2) uint64 digests as (n, 16) bytes."""
    return digests.astype(">u8", order="C").view(np.uint8)


def split(rows: np.ndarray) -> list[bytes]:
    """Each row as bytes. `join` is the reverse."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()


def join(pieces: Iterable[bytes], width: int) -> np.ndarray:
    return np.frombuffer(b"".join(pieces), np.uint8).reshape(-1, width)


def to_numbers(rows: np.ndarray, order: ByteOrder = "big") -> list[mpz]:
    """Each row as one of gmpy2's integers. `to_rows` is the reverse."""
    parse = mpz.from_bytes
    return [parse(row, order) for row in split(rows)]


def to_rows(numbers: Iterable[mpz], width: int, order: ByteOrder = "big") -> np.ndarray:
    return join([number.to_bytes(width, order) for number in numbers], width)


def hash_rows(label: bytes, rows: np.ndarray) -> np.ndarray:
    """(n, 2) uint64: each row's labelled SHA-256, cut to 128 bits."""
    offsets = np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1]
    return digest_rows(label, rows.reshape(-1), offsets)


def append(rows: np.ndarray, ending: bytes) -> np.ndarray:
    """Each row with the same bytes added at its end."""
    return np.hstack([rows, np.broadcast_to(np.frombuffer(ending, np.uint8), (len(rows), len(ending)))])


def are_below(rows: np.ndarray, limit: int) -> bool:
    """Whether every big-endian row is less than the limit. Such rows sort as byte strings do."""
    width = rows.shape[1]
    return bool((np.ascontiguousarray(rows).view(f"S{width}") < np.bytes_(limit.to_bytes(width, "big"))).all())
