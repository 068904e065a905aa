"""Records spread over an engine by the top bits of their second word."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from blindalign.engines import Engine, Ref
from blindalign.kernels import sorting

#: A key's record is its digest's two words and its row's position.
HI, LO, ROW = 0, 1, 2
MOST_SHARD_BITS = 8
#: Of a much-repeated key, a scatter passes on the last record and this many first ones, which messages may name.
_FIRST_KEPT = 4


@dataclass
class KeySet:
    """Distinct records, ascending by LO. Shard i of 2**b holds those whose top b bits are i."""

    shards: list[Ref[np.ndarray]]
    size: int

    def hash(self, engine: Engine) -> bytes:
        """Of the digests alone, in fixed parts, so that neither the rows' order nor the engine matters."""
        each = (1 << MOST_SHARD_BITS) // len(self.shards)
        hashes = engine.each(lambda i: engine.run(_hash_parts, self.shards[i], i * each, each), range(len(self.shards)))
        return hashlib.sha256(b"".join(hashes)).digest()


@dataclass(frozen=True)
class Part:
    """`count` records or so, which `make(*args)` gives when a task needs them."""

    count: int
    make: Callable[..., np.ndarray]
    args: tuple[Any, ...] = field(repr=False)


#: Records that a scatter left out, as (n, 2) pairs of their row and an earlier one with the same digest, and n.
Surplus = list[tuple[Ref[np.ndarray], Ref[int]]]


def scatter(engine: Engine, parts: Sequence[Part], surplus: Surplus | None = None) -> Iterator[list[Ref[np.ndarray]]]:
    """The pieces of each shard in turn, unsorted.

    A key repeated millions of times would make one shard too large for memory. If a list is given as `surplus`, most
    of such a key's records go there instead.
    """
    total = sum(part.count for part in parts)
    bits = min(MOST_SHARD_BITS, (max(total - 1, 0) // engine.shard_rows).bit_length())

    def scatter_batch(batch: list[Part]) -> list[Ref[np.ndarray]]:
        makers, args = [part.make for part in batch], [list(part.args) for part in batch]
        thin = surplus is not None
        *pieces, pairs, count = engine.split((1 << bits) + 2, _scatter, makers, args, bits, thin, spill=True)
        if surplus is not None:
            surplus.append((pairs, count))
        return pieces

    rows = engine.batch_for(total // engine.shard_rows) * engine.shard_rows
    batches = [scatter_batch(batch) for batch in _batches(parts, rows)]
    for _ in range(1 << bits):
        yield [pieces.pop(0) for pieces in batches]


def sorted_set(engine: Engine, parts: Sequence[Part]) -> KeySet:
    """Records that are known to be distinct, as a set."""
    shards = [engine.split(1, _merge_alone, pieces, spill=True)[0] for pieces in scatter(engine, parts)]
    return KeySet(shards, sum(part.count for part in parts))


def merge(pieces: list[np.ndarray]) -> np.ndarray:
    """A shard's records by digest, and those of one digest by ROW."""
    return sorting.sort(np.concatenate(pieces), LO)


def records_of(digests: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The (n, 3) records of the keys that are not blank."""
    records = np.empty((len(digests), 3), np.uint64)
    records[:, HI], records[:, LO], records[:, ROW] = digests[:, HI], digests[:, LO], rows
    return records if digests.all() else records.compress((digests[:, HI] | digests[:, LO]) != 0, axis=0)


def repeats_previous(records: np.ndarray) -> np.ndarray:
    """For each of some sorted records but the first, whether it has the digest of the one before."""
    return (records[1:, LO] == records[:-1, LO]) & (records[1:, HI] == records[:-1, HI])


def cut(records: np.ndarray, first: int, count: int, among: int) -> list[np.ndarray]:
    """Sorted records as `count` pieces: those from `first` on, of `among` equal ranges of LO."""
    edges = np.array([(first + i) * 2**64 // among for i in range(1, count)], np.uint64)
    cuts = [0, *np.searchsorted(records[:, LO], edges).tolist(), len(records)] if count > 1 else [0, len(records)]
    return [records[start:stop] for start, stop in pairwise(cuts)]


def _hash_parts(records: np.ndarray, first: int, count: int) -> bytes:
    parts = cut(records, first, count, 1 << MOST_SHARD_BITS)
    return b"".join(hashlib.sha256(part[:, HI].tobytes() + part[:, LO].tobytes()).digest() for part in parts)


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


def _scatter(makers: list[Callable[..., np.ndarray]], args: list[list[Any]], bits: int, thin: bool) -> list[Any]:
    # Each part is split while it is still in the processor's cache.
    split = [_split(make(*values), bits) for make, values in zip(makers, args, strict=True)]
    pieces = list(map(np.concatenate, zip(*split or [_split(np.empty((0, 3), np.uint64), bits)], strict=True)))
    total, surplus = sum(map(len, pieces)), [np.empty((0, 2), np.uint64)]
    for index, piece in enumerate(pieces):
        # Distinct keys fall evenly, so they cost nothing here.
        if thin and len(piece) > (2 * total >> bits) + 64:
            pieces[index], pairs = _thinned(piece)
            surplus.append(pairs)
    return [*pieces, np.concatenate(surplus), sum(map(len, surplus))]


def _split(records: np.ndarray, bits: int) -> list[np.ndarray]:
    order, bounds = sorting.partition(records, LO, bits)
    records = sorting.take(records, order)
    return [records[start:stop] for start, stop in pairwise(bounds.tolist())]


def _thinned(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    records = merge([records])
    same, places = repeats_previous(records), np.arange(len(records))
    firsts = np.maximum.accumulate(places * np.append(True, ~same))
    spare = (places - firsts >= _FIRST_KEPT) & np.append(same, False)
    return records.compress(~spare, axis=0), np.column_stack([records[spare, ROW], records[firsts[spare], ROW]])
