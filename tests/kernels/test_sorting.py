import numpy as np
import pytest
from support.arrays import random_words, read_only

from blindalign.kernels import sorting

SPREADS = {
    "random": lambda words: words,
    "one shard": lambda words: words >> np.uint64(8) | np.uint64(0xA5 << 56),
    "small": lambda words: words % np.uint64(4),
    "short runs": lambda words: words[np.arange(len(words)) // 5],
    "one much-repeated key": lambda words: np.where(words % np.uint64(3) == 0, np.uint64(2**63), words),
    "all equal": lambda words: np.full_like(words, 2**64 - 1),
}


@pytest.mark.parametrize("bits", [0, 1, 8, 12])
@pytest.mark.parametrize("count", [0, 1000])
def test_a_partition_is_a_stable_order_by_the_top_bits(bits, count):
    records = read_only(random_words(count, 3))
    groups = [word >> 64 - bits for word in records[:, 1].tolist()]
    order, bounds = sorting.partition(records, 1, bits)
    assert order.tolist() == sorted(range(count), key=groups.__getitem__)
    assert bounds.tolist() == np.searchsorted(sorted(groups), np.arange(2**bits + 1)).tolist()


@pytest.mark.parametrize("column", [-1, 3])
def test_a_missing_column_never_reaches_the_kernel(column):
    with pytest.raises(IndexError):
        sorting.partition(random_words(4, 3), column, 1)


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("count", [0, 1, 2, 33, 3000])
def test_sorting_agrees_with_pythons(spread, count):
    records = random_words(count, 3)
    records[:, 0] %= np.uint64(2)
    records[:, 1] = SPREADS[spread](records[:, 1])
    assert sorting.sort(read_only(records), 1).tolist() == sorted(records.tolist(), key=lambda row: (row[1], row))


@pytest.mark.parametrize("count", [0, 1, 1023, 1024])
def test_look_ups_agree_with_a_dictionary(count):
    own = random_words(count, 3)
    own[: count // 20, 0] = 2**64 - 1  # These collide in the last slot, and wrap around.
    half_right = [own[:, :2] ^ np.array(flip, np.uint64) for flip in ([0, 1], [2**63, 0])]
    sought = np.vstack([own[::-1, :2], *half_right, np.zeros((5, 2), np.uint64)])
    index = {tuple(row[:2]): at for at, row in enumerate(own.tolist())}
    assert sorting.find(own, sought).tolist() == [index.get(tuple(row), -1) for row in sought.tolist()]
