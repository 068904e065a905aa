import numpy as np
import pytest
from support.arrays import random_words, read_only
from support.engines import spilling_engine

from blindalign.keysets import distinct
from blindalign.keysets.distinct import distinct_keys
from blindalign.keysets.matches import Matches, Overlap, Receipt, mark_repeats, mark_rows, unpacked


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
    assert sorted(row for row, _ in pairs) == [row for row, _ in repeats]
    assert all((digests[row] == digests[other]).all() for row, other in pairs)
    assert (found.keys.size, found.duplicate_rows, found.examples) == (len(kept), len(repeats), repeats[:3])


@pytest.mark.parametrize("seed", range(4))
def test_a_crowded_key_fills_no_shard_and_is_still_counted_dropped_and_marked(seed, monkeypatch):
    rng, pool, merged, merge = np.random.default_rng(seed), random_words(900, 2), [], distinct.merge
    chosen = np.where(rng.random(4000) < 0.7, 0, rng.integers(0, len(pool), 4000))
    counts = np.bincount(chosen)
    monkeypatch.setattr(distinct, "merge", lambda pieces: merged.append(sum(map(len, pieces))) or merge(pieces))
    with spilling_engine(shard_rows=256) as engine:
        blocks = [(engine.put(pool[chosen[start : start + 500]]), start, 500) for start in range(0, 4000, 500)]
        dropped, kept = distinct_keys(engine, blocks, drop=True), distinct_keys(engine, blocks)
        assert (dropped.keys.size, dropped.duplicate_rows) == ((counts == 1).sum(), counts[counts > 1].sum())
        assert (unpacked(mark_repeats(engine, 4000, dropped.repeats), 4000) == (counts[chosen] > 1)).all()

        wanted = chosen % 3 == 0
        firsts = np.unique(chosen, return_index=True)[1]
        matches = Matches(np.empty(0, np.uint32), firsts[wanted[firsts]].astype(np.uint64))
        found = Overlap([(engine.put(matches), Receipt(len(matches.rows), b""))])
        assert (unpacked(mark_rows(engine, found, 4000, kept.repeats), 4000) == wanted).all()
    assert max(merged) < 300
