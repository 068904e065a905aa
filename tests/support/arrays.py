"""Seeded arrays, and views of them that slow reference code can work on."""

import numpy as np


def random_words(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2**64, shape, np.uint64)


def read_only(array):
    array.flags.writeable = False
    return array


def bits(words):
    """The last axis of 64-bit words as bits, the lowest first."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, bitorder="little")


def gf2_product(left, right):
    return (left.astype(np.float32) @ right.astype(np.float32) % 2).astype(np.uint8)


def gf2_rank(matrix):
    basis = []
    for row in matrix:
        number = int.from_bytes(np.packbits(row).tobytes())
        for other in basis:
            number = min(number, number ^ other)
        if number:
            basis.append(number)
    return len(basis)
