import numpy as np
import pytest
from support.arrays import bits, gf2_product, gf2_rank, random_words

from blindalign.crypto.vole import linear


def test_the_code_has_64_dimensions():
    assert linear.bch_generator().shape == (64, 128)
    assert gf2_rank(linear.bch_generator()) == 64


def test_the_code_has_the_designed_distance_22():
    """By the BCH bound, 20 consecutive roots of order 127 give distance 21, and even weights make that 22."""
    powers = [1]
    while len(powers) < 127:
        powers.append(min(2 * powers[-1], 2 * powers[-1] ^ 0b10001001))
    assert len(set(powers)) == 127
    for row in linear.bch_generator():
        assert row.sum() % 2 == 0
        for root in range(1, 21):
            assert np.bitwise_xor.reduce(np.array(powers)[root * np.flatnonzero(row[:127]) % 127]) == 0


@pytest.mark.parametrize("count", [0, 1, 500])
def test_the_tables_apply_the_matrix(count):
    matrix, words = bits(random_words(64, 2)), random_words(count, 2, seed=1)
    images = linear.apply(linear.byte_tables(matrix), words[:, 0])
    assert np.array_equal(bits(images), gf2_product(bits(words[:, :1]), matrix))


@pytest.mark.parametrize("count", [0, 1, 500])
def test_each_sum_takes_the_words_whose_selector_has_its_bit(count):
    selectors, words = random_words(count), random_words(count, 2, seed=1)
    assert np.array_equal(
        bits(linear.select_sums(selectors, words)), gf2_product(bits(selectors[:, None]).T, bits(words))
    )


def test_selectors_and_words_must_pair_up():
    with pytest.raises(ValueError, match="one selector"):
        linear.select_sums(random_words(3), random_words(2, 2))
