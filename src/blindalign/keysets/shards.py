"""Records spread over an engine by the top bits of their second word."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from blindalign import sorting
from blindalign.engines import Engine, Ref

#: A key's record is its digest's two words and its row's position.
HI, LO, ROW = 0, 1, 2
MOST_SHARD_BITS = 8


@dataclass
class KeySet:
    """Distinct records, ascending by LO. Shard i of 2**b holds those whose top b bits are i."""

    shards: list[Ref[np.ndarray]]
    size: int


@dataclass(frozen=True)
class Part:
    """`count` records or so, which `make(*args)` gives when a task needs them."""

    count: int
    make: Callable[..., np.ndarray]
    args: tuple[Any, ...]


def scatter(engine: Engine, parts: Sequence[Part]) -> Iterator[list[Ref[np.ndarray]]]:
    """The pieces of each shard in turn, unsorted."""
    total = sum(part.count for part in parts)
    bits = min(MOST_SHARD_BITS, (max(total - 1, 0) // engine.shard_rows).bit_length())

    def scatter_batch(batch: list[Part]) -> list[Ref[np.ndarray]]:
        makers, args = [part.make for part in batch], [list(part.args) for part in batch]
        return engine.split(1 << bits, _scatter, makers, args, bits, spill=True)

    # Several parts a task, or the pieces would number parts times shards.
    batches = [scatter_batch(batch) for batch in _batches(parts, 4 * engine.shard_rows)]
    for _ in range(1 << bits):
        yield [pieces.pop(0) for pieces in batches]


def sorted_set(engine: Engine, parts: Sequence[Part]) -> KeySet:
    """Records that are known to be distinct, as a set."""
    shards = [engine.split(1, _merge_alone, pieces, spill=True)[0] for pieces in scatter(engine, parts)]
    return KeySet(shards, sum(part.count for part in parts))


def merge(pieces: list[np.ndarray]) -> np.ndarray:
    return sorting.sort(np.concatenate(pieces), LO)


def _merge_alone(pieces: list[np.ndarray]) -> list[np.ndarray]:
    return [merge(pieces)]


def _batches(parts: Sequence[Part], rows: int) -> Iterator[list[Part]]:
    batch: list[Part] = []
    for part in parts:
        if batch and sum(other.count for other in batch) + part.count > rows:
            yield batch
            batch = []
        batch.append(part)
    yield batch


def _scatter(makers: list[Callable[..., np.ndarray]], args: list[list[Any]], bits: int) -> list[np.ndarray]:
    made = [make(*values) for make, values in zip(makers, args, strict=True)]
    records = np.concatenate(made) if made else np.empty((0, 3), np.uint64)
    order, bounds = sorting.partition(records, LO, bits)
    return [sorting.take(records, order[start:stop]) for start, stop in pairwise(bounds)]
