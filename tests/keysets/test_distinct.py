import numpy as np
import pytest
from support.arrays import random_words, read_only
from support.engines import spilling_engine

from blindalign.keysets.distinct import distinct_keys


def drawn(rows, keys):
    """Some digests share one word with another, some have one word zero, and one is blank."""
    pool = random_words(keys, 2)
    pool[1::7, 0], pool[2::7, 1], pool[3::50, 0], pool[4::50, 1], pool[5:6] = 1, 2, 0, 0, 0
    return pool[np.random.default_rng(1).integers(0, keys, rows)]


@pytest.mark.parametrize("keep_last", [False, True])
@pytest.mark.parametrize(
    "digests",
    [drawn(0, 1), drawn(1, 1), drawn(300, 1), drawn(1000, 400), random_words(500, 2), np.zeros((99, 2), np.uint64)],
    ids=["no rows", "one row", "one key", "mixed", "no repeats", "all blank"],
)
def test_the_keys_and_their_repeats_agree_with_a_dictionary(digests, keep_last):
    keyed = [(row, tuple(digest)) for row, digest in enumerate(read_only(digests).tolist()) if any(digest)]
    kept = {digest: row for row, digest in (keyed if keep_last else reversed(keyed))}
    repeats = [(row, kept[digest]) for row, digest in keyed if row != kept[digest]]

    with spilling_engine() as engine:
        blocks = [(start, digests[start : start + 90]) for start in range(0, len(digests), 90)]
        found = distinct_keys(engine, [(engine.put(block), start, len(block)) for start, block in blocks], keep_last)
        records = [record for shard in found.keys.shards for record in engine.get(shard).tolist()]
        pairs = [tuple(pair) for ref in found.repeats for pair in engine.get(ref).tolist()]

    assert records == sorted(([*digest, row] for digest, row in kept.items()), key=lambda r: (r[1], r[0]))
    assert sorted(pairs) == repeats
    assert (found.keys.size, found.duplicate_rows, found.examples) == (len(kept), len(repeats), repeats[:3])
