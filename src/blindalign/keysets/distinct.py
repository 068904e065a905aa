"""From every row's digest to the set of distinct keys, and the rows that repeat one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.engines import Engine, Ref
from blindalign.keysets.shards import HI, LO, ROW, KeySet, Part, merge, scatter

_EXAMPLES = 3


@dataclass
class Distinct:
    keys: KeySet
    duplicate_rows: int
    #: The first few repeats, each as its position and that of the row which stands for its key.
    examples: list[tuple[int, int]]
    #: All such pairs, as (n, 2) arrays.
    repeats: list[Ref[np.ndarray]]


def distinct_keys(engine: Engine, blocks: Sequence[tuple[Ref[np.ndarray], int, int]], keep_last: bool) -> Distinct:
    """Each block is its digests, its first row's position and its number of rows. Blank keys are left out."""
    parts = [Part(count, _records, (digests, start)) for digests, start, count in blocks]
    results = [engine.split(3, _drop_repeats, pieces, keep_last, spill=True) for pieces in scatter(engine, parts)]
    shards, repeats, summaries = zip(*results, strict=True)
    sizes, repeated, examples = zip(*map(engine.get, summaries), strict=True)
    return Distinct(
        KeySet(list(shards), sum(sizes)),
        sum(repeated),
        sorted(pair for some in examples for pair in some)[:_EXAMPLES],
        [ref for ref, count in zip(repeats, repeated, strict=True) if count],
    )


def _records(digests: np.ndarray, start: int) -> np.ndarray:
    records = np.empty((len(digests), 3), np.uint64)
    records[:, HI], records[:, LO] = digests[:, HI], digests[:, LO]
    records[:, ROW] = np.arange(start, start + len(digests), dtype=np.uint64)
    keyed = (digests[:, HI] | digests[:, LO]) != 0
    return records if keyed.all() else records.compress(keyed, axis=0)


def _drop_repeats(pieces: list[np.ndarray], keep_last: bool) -> tuple[np.ndarray, np.ndarray, tuple[int, int, list]]:
    records = merge(pieces)
    same = (records[1:, LO] == records[:-1, LO]) & (records[1:, HI] == records[:-1, HI])
    repeats = np.empty((0, 2), np.uint64)
    if same.any():
        first = np.append(True, ~same)
        kept = np.append(~same, True) if keep_last else first
        rows, records = records[:, ROW], records.compress(kept, axis=0)
        repeats = np.column_stack([rows[~kept], records[np.cumsum(first)[~kept] - 1, ROW]])
    examples = [tuple(pair) for pair in repeats[np.argsort(repeats[:, 0])[:_EXAMPLES]].tolist()]
    return records, repeats, (len(records), len(repeats), examples)
