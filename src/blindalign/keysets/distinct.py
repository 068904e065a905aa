"""From every row's digest to the set of distinct keys, and the rows that repeat one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.engines import Engine, Ref
from blindalign.keysets.shards import ROW, KeySet, Part, Surplus, merge, records_of, repeats_previous, scatter

_EXAMPLES = 3


@dataclass
class Distinct:
    keys: KeySet
    #: The rows that have a key but do not stand for it.
    duplicate_rows: int
    #: The first few of them, each as its position and that of the row which stands for its key.
    examples: list[tuple[int, int]]
    #: All of them, as (n, 2) arrays. The second row of a pair has the same key, and is the first or in an earlier pair.
    repeats: list[Ref[np.ndarray]]


def distinct_keys(
    engine: Engine, blocks: Sequence[tuple[Ref[np.ndarray], int, int]], keep_last: bool = False, *, drop: bool = False
) -> Distinct:
    """Each block is its digests, its first row's position and its number of rows. Blank keys are left out.

    A repeated key's first row stands for it, or its last. With `drop` none does, and the key is left out too.
    """
    parts = [Part(count, _records, (digests, start)) for digests, start, count in blocks]
    surplus: Surplus = []
    results = [
        engine.split(3, _without_repeats, pieces, keep_last, drop, spill=True)
        for pieces in scatter(engine, parts, surplus)
    ]
    shards, repeats, summaries = zip(*results, strict=True)
    sizes, repeated, examples = zip(*map(engine.get, summaries), strict=True)
    counted = [*zip(repeats, repeated, strict=True), *((pairs, engine.get(count)) for pairs, count in surplus)]
    return Distinct(
        KeySet(list(shards), sum(sizes)),
        sum(count for _, count in counted),
        sorted(pair for some in examples for pair in some)[:_EXAMPLES],
        [pairs for pairs, count in counted if count],
    )


def _records(digests: np.ndarray, start: int) -> np.ndarray:
    return records_of(digests, np.arange(start, start + len(digests), dtype=np.uint64))


def _without_repeats(
    pieces: list[np.ndarray], keep_last: bool, drop: bool
) -> tuple[np.ndarray, np.ndarray, tuple[int, int, list]]:
    records = merge(pieces)
    same = repeats_previous(records)
    repeats = np.empty((0, 2), np.uint64)
    if same.any():
        first, last = np.append(True, ~same), np.append(~same, True)
        standing = last if keep_last else first
        kept, rows = first & last if drop else standing, records[:, ROW]
        repeats = np.column_stack([rows[~kept], rows[standing][np.cumsum(first)[~kept] - 1]])
        records = records.compress(kept, axis=0)
    examples = [tuple(pair) for pair in repeats[np.argsort(repeats[:, 0])[:_EXAMPLES]].tolist()]
    return records, repeats, (len(records), len(repeats), examples)
