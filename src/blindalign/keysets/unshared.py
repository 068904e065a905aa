"""The keys of one pass: the values that exactly one row of the table has, where that row is still unmatched."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.engines import Engine
from blindalign.keysets.shards import ROW, KeySet, Part, Surplus, merge, repeats_previous, scatter

#: Flags in a record's ROW. A TAKEN row has matched. A COPY repeats another row's whole key, and sorts after it.
TAKEN, COPY = np.uint64(1 << 62), np.uint64(1 << 63)


@dataclass(frozen=True)
class Unshared:
    keys: KeySet
    #: The rows whose value another row has too, with copies counted as the one row that they repeat.
    sharing: int


def unshared_keys(engine: Engine, parts: Sequence[Part]) -> Unshared:
    """`parts` make the records of all rows that have a value, matched or not."""
    surplus: Surplus = []
    results = [engine.split(2, _unshared, pieces, spill=True) for pieces in scatter(engine, parts, surplus)]
    sizes, sharing = zip(*(engine.get(counts) for _, counts in results), strict=True)
    spare = sum(engine.run(_count_originals, pairs) for pairs, count in surplus if engine.get(count))
    return Unshared(KeySet([shard for shard, _ in results], sum(sizes)), sum(sharing) + spare)


def _unshared(pieces: list[np.ndarray]) -> tuple[np.ndarray, tuple[int, int]]:
    records = merge(pieces)
    same = np.zeros(len(records) + 1, np.bool_)
    same[1:-1] = repeats_previous(records)
    rows = records[:, ROW]
    kept = records.compress(~same[:-1] & ~same[1:] & (rows & TAKEN == 0), axis=0)
    kept[:, ROW] &= ~COPY
    same[:-1] &= rows < COPY
    return kept, (len(kept), int(np.count_nonzero(same[:-1] | same[1:])))


def _count_originals(pairs: np.ndarray) -> int:
    return int(np.count_nonzero(pairs[:, 0] < COPY))
