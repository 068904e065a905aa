"""A partitioned Bloom filter: each hash function sets one bit in a slice of its own.

A value that is not in a filter matches with the product of its slices' fills, which is at most their mean fill to the
power of their number. So one limit on the bits set bounds the false-match rate of every filter that passes `check`,
whoever built it and however small it is. `shape_for` sizes a filter for that limit, not for the average fill.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context
from functools import lru_cache

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.misconduct import Misconduct
from blindalign.kernels import kernel

DRAW_RANGE = 1 << 32  # A position is scaled from 32 bits of AES output,
DRAWS_PER_BLOCK = 4  # so one block serves four slices.


@dataclass(frozen=True)
class Shape:
    """A filter's length, and its number of hash functions, each of which has one slice."""

    bits: int
    hashes: int

    @property
    def nbytes(self) -> int:
        return self.bits // 8

    @property
    def slice_bits(self) -> int:
        return self.bits // self.hashes


@lru_cache(256)
def shape_for(capacity: int, lookups: int, security: int = 40) -> Shape:
    """Size filters of `capacity` values so that `lookups` look-ups in all go wrong at most once in 2^security runs."""
    capacity, odds = max(capacity, 1), max(lookups, 1) << security
    # Two thirds of the number that gives the smallest filter: a third less work for about 7% more bits.
    hashes = DRAWS_PER_BLOCK * math.ceil(2 * odds.bit_length() / (3 * DRAWS_PER_BLOCK))

    def is_enough(slice_bytes: int) -> bool:
        shape = Shape(8 * slice_bytes * hashes, hashes)
        draws_per_bit = -(-DRAW_RANGE // shape.slice_bits)
        return (most_bits_set(shape, capacity) * draws_per_bit) ** hashes * odds <= (hashes * DRAW_RANGE) ** hashes

    sizes = range(1, DRAW_RANGE // 8)
    return Shape(8 * sizes[bisect_left(sizes, True, key=is_enough)] * hashes, hashes)


def most_bits_set(shape: Shape, capacity: int) -> int:
    """The fill that an honest filter passes with probability below e^-56, or 2^-80 (McDiarmid's inequality)."""
    # Decimal arithmetic, since every party must get the same number on any machine.
    exact = Context(prec=40)
    stays_clear = exact.power(exact.divide(shape.slice_bits - 1, shape.slice_bits), capacity)
    mean = shape.bits - int(exact.multiply(shape.bits, stays_clear))
    draws = capacity * shape.hashes
    return min(draws, mean + math.isqrt(28 * draws) + 1)


def build(shape: Shape, key: bytes, values: np.ndarray) -> np.ndarray:
    """The filter of (n, 2) uint64 values, as `shape.nbytes` bytes."""
    bits = np.zeros(shape.nbytes, np.uint8)
    for slices, draws in zip(_grouped(shape, bits), _draws(shape, key, values), strict=True):
        _set_bits(slices, draws)
    return bits


def check(shape: Shape, capacity: int, filter: np.ndarray) -> None:
    """Refuse a peer's filter that would match more often than `shape_for` allowed."""
    if filter.nbytes != shape.nbytes:
        raise Misconduct("sent a Bloom filter of the wrong size")
    words, rest = np.split(np.ascontiguousarray(filter, np.uint8), [shape.nbytes // 8 * 8])
    if int(np.bitwise_count(words.view(np.uint64)).sum() + np.bitwise_count(rest).sum()) > most_bits_set(
        shape, capacity
    ):
        raise Misconduct("sent a Bloom filter with too many bits set, which could match keys that it does not hold")


def contains(shape: Shape, key: bytes, filter: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which values have all their bits set. Every bit is read, so the time says nothing of how many match."""
    found = np.ones(len(values), np.uint8)
    groups = _grouped(shape, np.ascontiguousarray(filter, np.uint8))
    groups.flags.writeable = False  # One compiled signature, whatever the caller holds.
    for slices, draws in zip(groups, _draws(shape, key, values), strict=True):
        _test_bits(slices, draws, found)
    return found.view(np.bool_)


def _grouped(shape: Shape, bits: np.ndarray) -> np.ndarray:
    """A view of a filter as groups of four slices: few enough to stay in cache while all values pass over them."""
    return bits.reshape(shape.hashes // DRAWS_PER_BLOCK, DRAWS_PER_BLOCK, shape.slice_bits // 8)


def _draws(shape: Shape, key: bytes, values: np.ndarray) -> Iterator[np.ndarray]:
    """For each group of slices, (n, 4) uint32: the values encrypted under that group's own key."""
    values = np.ascontiguousarray(values, np.uint64)
    for group_key in aes.stream(key, 2 * shape.hashes // DRAWS_PER_BLOCK).reshape(-1, 2):
        yield aes.encrypt(group_key.tobytes(), values).view(np.uint32)


@kernel
def _set_bits(slices: np.ndarray, draws: np.ndarray) -> None:
    """In slice j, set bit floor(draws[i, j] * slice bits / 2^32) for every i."""
    slice_bits = np.uint64(8 * slices.shape[1])
    for i in range(draws.shape[0]):
        for j in range(DRAWS_PER_BLOCK):
            bit = (np.uint64(draws[i, j]) * slice_bits) >> np.uint64(32)
            slices[j, bit >> np.uint64(3)] |= np.uint64(1) << (bit & np.uint64(7))


@kernel
def _test_bits(slices: np.ndarray, draws: np.ndarray, found: np.ndarray) -> None:
    """Clear found[i] unless every bit that `_set_bits` would set for i is set."""
    slice_bits = np.uint64(8 * slices.shape[1])
    for i in range(draws.shape[0]):
        all_set = np.uint64(found[i])
        for j in range(DRAWS_PER_BLOCK):
            bit = (np.uint64(draws[i, j]) * slice_bits) >> np.uint64(32)
            all_set &= np.uint64(slices[j, bit >> np.uint64(3)]) >> (bit & np.uint64(7))
        found[i] = all_set
