import numba
import numpy as np
import pytest
from support.arrays import random_words

from blindalign.kernels.simd import load2, load8, store, trailing_zeros


@pytest.mark.parametrize(("load", "count"), [(load2, 2), (load8, 8)])
def test_operators_agree_with_numpy_at_any_alignment_and_touch_nothing_else(load, count):
    def combine(a, b, number):
        return a ^ b, a & b, a + b, a - b, a * b, a & number, a << number, a >> number

    compiled = numba.njit(combine)

    @numba.njit
    def run(words, number, out):
        for row, result in enumerate(compiled(load(words, 1), load(words, 11), number)):
            store(out, row * out.shape[1] + 1, result)

    words, number, out = random_words(20), np.uint64(13), np.zeros((8, count + 2), np.uint64)
    run(words, number, out)
    assert np.array_equal(out[:, 1:-1], combine(words[1 : 1 + count], words[11 : 11 + count], number))
    assert not out[:, [0, -1]].any()


def test_trailing_zeros_are_counted():
    count = numba.njit(lambda word: trailing_zeros(word))
    assert [count(np.uint64(2**64 - 2**zeros)) for zeros in range(65)] == list(range(65))
