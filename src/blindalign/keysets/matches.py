"""Which of a party's keys matched: by bucket, as a whole, and as marks on its rows."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from blindalign.engines import Engine, Ref
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket

#: One task marks about this many shards' worth of rows.
_MARKED_SHARDS = 16
#: Fewer arrays of repeats, since each can be several shards long.
_MARKED_REPEATS = 4


@dataclass(frozen=True)
class Matches:
    """Ascending places in a bucket, and the positions of their rows."""

    places: np.ndarray = field(repr=False)
    rows: np.ndarray = field(repr=False)

    @property
    def nbytes(self) -> int:
        return self.places.nbytes + self.rows.nbytes


@dataclass(frozen=True)
class Receipt:
    """`sound` is false if a dummy matched or an announced value was not held. That shows only at the confirmation."""

    count: int
    hash: bytes = field(repr=False)
    sound: bool = True


Settled = tuple[Ref[Matches], Receipt]


class Overlap:
    """The matches of every bucket in turn."""

    def __init__(self, settled: Iterable[Settled]) -> None:
        self.matches, self.receipts = map(list, zip(*settled, strict=True))
        self.receipt = Receipt(
            sum(receipt.count for receipt in self.receipts),
            hashlib.sha256(b"".join(receipt.hash for receipt in self.receipts)).digest(),
            all(receipt.sound for receipt in self.receipts),
        )


def settle(engine: Engine, task: Callable[..., tuple[Matches, Receipt]], *args: Any) -> Settled:
    """Run a task that finds one bucket's matches. They stay with the engine, and only their receipt comes back."""
    matches, receipt = engine.split(2, task, *args, spill=True)
    return matches, engine.get(receipt)


def matched(bucket: Bucket, mask: np.ndarray, sound: bool = True) -> tuple[Matches, Receipt]:
    """`mask` has one boolean for each of the bucket's digests, dummies included."""
    real = len(bucket.rows)
    places = np.flatnonzero(mask[:real])
    digest = hashlib.sha256(sorting.take(bucket.digests, places).reshape(-1).data).digest()
    receipt = Receipt(len(places), digest, sound and not mask[real:].any())
    return Matches(places.astype(np.uint32), bucket.rows.take(places)), receipt


def locate(
    bucket: Bucket, announced: np.ndarray, values: np.ndarray | None = None, within: Matches | None = None
) -> tuple[Matches, Receipt]:
    """The keys whose digests, or whose `values`, were announced. Each must be held, named once, and `within`."""
    mask = mask_of(sorting.find(bucket.digests if values is None else values, announced), len(bucket.digests))
    if within is not None:
        mask &= mask_of(within.places, len(mask))
    return matched(bucket, mask, np.count_nonzero(mask) == len(announced))


def mask_of(places: np.ndarray, size: int) -> np.ndarray:
    """True at each place. A place of -1 is dropped."""
    mask = np.zeros(size + 1, np.bool_)
    mask[places] = True
    return mask[:size]


def matched_digests(bucket: Bucket, matches: Matches) -> np.ndarray:
    """The (n, 2) digests of a bucket's matches."""
    return sorting.take(bucket.digests, matches.places)


def mark_rows(engine: Engine, overlap: Overlap, rows: int, repeats: Sequence[Ref[np.ndarray]]) -> np.ndarray:
    """Bit p % 8 of byte p // 8 is set if row p matched, or if it is among `repeats` and repeats a row that did."""
    marks = engine.submit(np.zeros, -(-rows // 8), np.uint8)
    # Each task copies the marks, so each takes many matches.
    step = max(1, _MARKED_SHARDS * engine.shard_rows * len(overlap.matches) // max(overlap.receipt.count, 1))
    for start in range(0, len(overlap.matches), step):
        marks = engine.submit(_mark_matches, marks, overlap.matches[start : start + step])
    return _with_repeats(engine, marks, repeats, always=False)


def mark_repeats(engine: Engine, rows: int, repeats: Sequence[Ref[np.ndarray]]) -> np.ndarray:
    """The same sort of bitmap, of the rows that are among `repeats`."""
    return _with_repeats(engine, engine.submit(np.zeros, -(-rows // 8), np.uint8), repeats, always=True)


def bits_of(marks: np.ndarray, start: int, count: int) -> np.ndarray:
    """One block's part of a bitmap, as a bitmap of its own, which is small enough to send to a task."""
    bits = np.unpackbits(marks[start // 8 : (start + count + 7) // 8], bitorder="little")
    return np.packbits(bits[start % 8 :][:count], bitorder="little")


def unpacked(marks: np.ndarray, count: int) -> np.ndarray:
    """A bitmap as `count` booleans."""
    return np.unpackbits(marks, count=count, bitorder="little").view(np.bool_)


def _with_repeats(
    engine: Engine, marks: Ref[np.ndarray], repeats: Sequence[Ref[np.ndarray]], always: bool
) -> np.ndarray:
    for start in range(0, len(repeats), _MARKED_REPEATS):
        marks = engine.submit(_mark_repeats, marks, list(repeats[start : start + _MARKED_REPEATS]), always)
    return engine.get(marks)


def _mark_matches(marks: np.ndarray, buckets: list[Matches]) -> np.ndarray:
    marks = marks.copy()
    for matches in buckets:
        _mark(marks, matches.rows.view(np.int64))
    return marks


def _mark_repeats(marks: np.ndarray, repeats: list[np.ndarray], always: bool) -> np.ndarray:
    marks = marks.copy()
    for pairs in repeats:
        rows, originals = pairs.view(np.int64).T
        _mark(marks, rows if always else rows[marks[originals >> 3] >> (originals & 7) & 1 == 1])
    return marks


def _mark(marks: np.ndarray, positions: np.ndarray) -> None:
    # No bit is set twice, and NumPy adds at places many times faster than it ORs.
    np.add.at(marks, positions >> 3, np.left_shift(np.uint8(1), positions.astype(np.uint8) & np.uint8(7)))
