import math
from fractions import Fraction

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.arrays import random_words

from blindalign.crypto import aes, bloom
from blindalign.errors import PeerError

KEY = bytes(range(16))


def random_values(count, seed=0):
    return random_words(count, 2, seed=seed)


def positions_slowly(shape, value):
    keys = aes.stream(KEY, shape.hashes // 2).tobytes()
    ciphers = [Cipher(algorithms.AES(keys[at : at + 16]), modes.ECB()) for at in range(0, len(keys), 16)]
    output = b"".join(cipher.encryptor().update(value.tobytes()) for cipher in ciphers)
    draws = [int.from_bytes(output[4 * index : 4 * index + 4], "little") for index in range(shape.hashes)]
    return {index * shape.slice_bits + draw * shape.slice_bits // 2**32 for index, draw in enumerate(draws)}


def with_bits_set(shape, count):
    """The bits spread evenly over the slices, which is the way to match most often."""
    bits = np.arange(shape.bits) < count
    return np.packbits(bits.reshape(-1, shape.hashes).T.ravel(), bitorder="little")


def test_the_kernels_agree_with_the_definition():
    shape, held, asked = bloom.shape_for(40, 1, security=3), random_values(40), random_values(300, 1)
    expected = set().union(*(positions_slowly(shape, value) for value in held))
    built = bloom.build(shape, KEY, held)
    assert set(np.flatnonzero(np.unpackbits(built, bitorder="little"))) == expected
    found = bloom.contains(shape, KEY, built, asked)
    assert found.tolist() == [positions_slowly(shape, value) <= expected for value in asked]
    assert 0 < found.sum() < len(asked)


def test_every_slice_has_its_own_hash_function():
    shape, value = bloom.shape_for(70_000, 10**6), random_values(1)
    positions = np.flatnonzero(np.unpackbits(bloom.build(shape, KEY, value), bitorder="little"))
    assert set(positions) == positions_slowly(shape, value[0])
    assert len(set(positions % shape.slice_bits)) == shape.hashes


@pytest.mark.parametrize("capacity", [0, 1, 2, 64, 1000, 70_000])
def test_an_honest_filter_passes_and_matches_exactly_its_values(capacity):
    shape, values = bloom.shape_for(capacity, 2 * capacity), random_values(2 * capacity)
    values.flags.writeable = False
    built = bloom.build(shape, KEY, values[::2])
    built.flags.writeable = False
    bloom.check(shape, capacity, built)
    assert bloom.contains(shape, KEY, built, values).tolist() == [True, False] * capacity
    assert not bloom.contains(shape, bytes(16), built, values).any()


@pytest.mark.parametrize(("capacity", "security"), [(5000, 4), (5000, 8), (20_000, 10)])
def test_the_measured_false_match_rate_agrees_with_the_formula(capacity, security):
    shape, trials = bloom.shape_for(capacity, 1, security), 1_000_000
    built = bloom.build(shape, KEY, random_values(capacity))
    matches = bloom.contains(shape, KEY, built, random_values(trials, 1)).sum()
    expected = trials * (1 - (1 - 1 / shape.slice_bits) ** capacity) ** shape.hashes
    assert abs(matches - expected) < 4 * math.sqrt(expected) + 0.03 * expected
    assert matches < trials / 2**security


@pytest.mark.parametrize("capacity", [1, 3, 64, 1000, 67_000, 10**7])
@pytest.mark.parametrize("lookups", [1, 64, 10**6, 10**10])
def test_even_the_fullest_filter_allowed_keeps_the_promised_odds(capacity, lookups):
    shape = bloom.shape_for(capacity, lookups)
    assert Fraction(bloom.most_bits_set(shape, capacity), shape.bits) ** shape.hashes * lookups <= Fraction(1, 2**40)


def test_the_worst_filter_allowed_matches_no_more_often_than_promised():
    shape = bloom.shape_for(500, 1, security=6)
    worst = with_bits_set(shape, bloom.most_bits_set(shape, 500))
    bloom.check(shape, 500, worst)
    assert 0.9 < bloom.contains(shape, KEY, worst, random_values(640_000)).mean() * 2**6 < 1.03


def test_the_fill_limit_is_far_above_what_honest_filters_reach():
    shape = bloom.shape_for(1000, 1000)
    fills = [np.bitwise_count(bloom.build(shape, KEY, random_values(1000, seed))).sum() for seed in range(100)]
    assert bloom.most_bits_set(shape, 1000) > np.mean(fills) + 11 * np.std(fills)


def test_a_large_filter_is_close_to_the_smallest_possible():
    assert bloom.shape_for(67_000, 2**20).bits < 1.1 * 67_000 * 60 / math.log(2)


@pytest.mark.parametrize("capacity", [1, 64, 5000])
def test_one_bit_too_many_is_refused(capacity):
    shape = bloom.shape_for(capacity, 1000)
    with pytest.raises(PeerError, match="too many bits"):
        bloom.check(shape, capacity, with_bits_set(shape, bloom.most_bits_set(shape, capacity) + 1))


@pytest.mark.parametrize("extra", [-1, 1])
def test_a_filter_of_the_wrong_size_is_refused(extra):
    shape = bloom.shape_for(64, 64)
    with pytest.raises(PeerError, match="wrong size"):
        bloom.check(shape, 64, np.zeros(shape.nbytes + extra, np.uint8))
