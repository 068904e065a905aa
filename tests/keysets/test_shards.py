import numpy as np
import pytest
from support.arrays import random_words
from support.engines import spilling_engine

from blindalign.keysets import shards
from blindalign.keysets.shards import LO, ROW, Part


def as_set(engine, records, parts=7):
    pieces = np.array_split(records, parts) if parts else []
    return shards.sorted_set(engine, [Part(len(piece), np.copy, (engine.put(piece),)) for piece in pieces])


@pytest.mark.parametrize(
    ("count", "parts", "shard_rows", "expected"),
    [(0, 0, 64, 1), (0, 2, 64, 1), (64, 7, 64, 1), (65, 1, 64, 2), (1000, 30, 64, 16), (600, 2, 1, 256)],
)
def test_each_record_lands_in_the_shard_of_its_top_bits_in_order(count, parts, shard_rows, expected):
    records = random_words(count, 3)
    with spilling_engine(shard_rows=shard_rows) as engine:
        keys = as_set(engine, records, parts)
        held = list(map(engine.get, keys.shards))
    assert (keys.size, len(held)) == (count, expected)
    assert np.concatenate(held).tolist() == sorted(records.tolist(), key=lambda record: record[LO])
    assert all(word * expected >> 64 == index for index, shard in enumerate(held) for word in shard[:, LO].tolist())


def test_a_cut_puts_a_record_on_an_edge_in_the_later_piece():
    eighth = 2**61
    words = [4 * eighth, 5 * eighth - 1, 5 * eighth, 7 * eighth, 2**64 - 1]
    pieces = shards.cut(np.array([[0, word, 0] for word in words], np.uint64), 4, 4, 8)
    assert [piece[:, LO].tolist() for piece in pieces] == [words[:2], words[2:3], [], words[3:]]


def test_a_sets_hash_depends_on_its_digests_alone():
    def hashed(records, shard_rows=64):
        with spilling_engine(shard_rows=shard_rows) as engine:
            return as_set(engine, records).hash(engine)

    records = random_words(300, 3)
    for column in range(3):
        changed = records.copy()
        changed[100, column] ^= np.uint64(1)
        assert (hashed(changed) == hashed(records)) == (column == ROW)
    assert hashed(records) == hashed(records[::-1], 1000) == hashed(records, 1) != hashed(records[1:])
