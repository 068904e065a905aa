"""Group elements as the rows of an (n, width) uint8 array, and the arithmetic that RSA and X25519 share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import gmpy2
import numpy as np
from gmpy2 import mpz

from blindalign.crypto.sha256 import digest_rows

ByteOrder = Literal["big", "little"]
CHUNK = 1024  # Rows held as Python objects at a time.


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK))


def digest_bytes(digests: np.ndarray) -> np.ndarray:
    """(n, 2) uint64 digests as (n, 16) bytes."""
    return digests.astype(">u8", order="C").view(np.uint8)


def split(rows: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()


def join(pieces: Iterable[bytes], width: int) -> np.ndarray:
    return np.frombuffer(b"".join(pieces), np.uint8).reshape(-1, width)


def to_numbers(rows: np.ndarray, order: ByteOrder = "big") -> list[mpz]:
    parse = mpz.from_bytes
    return [parse(row, order) for row in split(rows)]


def to_rows(numbers: Iterable[mpz], width: int, order: ByteOrder = "big") -> np.ndarray:
    return join([number.to_bytes(width, order) for number in numbers], width)


def hash_rows(label: bytes, rows: np.ndarray) -> np.ndarray:
    """(n, 2) uint64: each row's labelled SHA-256, cut to 128 bits."""
    offsets = np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1]
    return digest_rows(label, np.require(rows, requirements=["C", "W"]).reshape(-1), offsets)


def invert_all(numbers: Sequence[mpz], modulus: mpz) -> list[mpz]:
    """Every inverse for one inversion and three products each. ZeroDivisionError if any number has none."""
    products, running = [], mpz(1)
    for number in numbers:
        products.append(running)
        running = running * number % modulus
    running = gmpy2.invert(running, modulus)
    inverses = []
    for number, before in zip(reversed(numbers), reversed(products), strict=True):
        inverses.append(running * before % modulus)
        running = running * number % modulus
    return inverses[::-1]
