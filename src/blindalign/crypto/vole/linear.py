"""Linear maps over GF(2) between 64-bit and 128-bit words: the BCH code, and the hashes of the consistency check."""

import functools

import numpy as np

from blindalign.kernels import kernel
from blindalign.kernels.simd import load2, store

_BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint64)


@functools.cache
def bch_generator() -> np.ndarray:
    """The (64, 128) generator matrix of the extended BCH code with distance 22, in bits."""
    powers = [1]
    for _ in range(126):
        doubled = powers[-1] << 1
        powers.append(doubled ^ 0b10001001 if doubled & 128 else doubled)
    # The roots are the powers 1 to 20 of a generator of GF(128), with their conjugates.
    polynomial = [1]
    for root in {(exponent << turn) % 127 for exponent in range(1, 21) for turn in range(7)}:
        scaled = [term and powers[(powers.index(term) + root) % 127] for term in polynomial]
        polynomial = [a ^ b for a, b in zip([*scaled, 0], [0, *polynomial], strict=True)]
    rows = [[0] * shift + polynomial + [0] * (63 - shift) + [sum(polynomial) % 2] for shift in range(64)]
    return np.array(rows, np.uint8)


@functools.cache
def bch_tables() -> np.ndarray:
    """The code as tables for `apply`, which then gives each word's codeword."""
    return byte_tables(bch_generator())


def byte_tables(matrix: np.ndarray) -> np.ndarray:
    """A (64, 128) matrix of bits as the image of each value of each of a word's 8 bytes: (8, 256, 2) words."""
    images = np.packbits(matrix, axis=1, bitorder="little").view(np.uint64).reshape(8, 1, 8, 2)
    return np.bitwise_xor.reduce(images * _BYTE_BITS[:, :, None], axis=2)


def apply(tables: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The (n, 2) images of n words under the map that `byte_tables` gave."""
    images = np.empty((len(words), 2), np.uint64)
    _apply(tables, _bytes(words), images)
    return images


def select_sums(selectors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """For k < 64, the XOR of the (n, 2) words whose selector has bit k."""
    if words.shape != (len(selectors), 2):
        raise ValueError("one selector a word")
    sums = np.zeros((64, 2), np.uint64)
    _select_sums(_bytes(selectors), np.ascontiguousarray(words), np.zeros((8, 256, 2), np.uint64), sums)
    return sums


def _bytes(words: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(words).view(np.uint8).reshape(-1, 8)


@kernel
def _apply(tables: np.ndarray, words: np.ndarray, images: np.ndarray) -> None:
    """images[i] = XOR of tables[b, words[i, b]] over the 8 bytes b of word i."""
    for i in range(len(words)):
        image = load2(tables, 2 * np.int64(words[i, 0]))
        for byte in range(1, 8):
            image = image ^ load2(tables, 512 * byte + 2 * np.int64(words[i, byte]))
        store(images, 2 * i, image)


@kernel
def _select_sums(selectors: np.ndarray, words: np.ndarray, bins: np.ndarray, sums: np.ndarray) -> None:
    """By way of bins[b, s] = XOR of the words whose selector's byte b is s."""
    for i in range(len(selectors)):
        word = load2(words, 2 * i)
        for byte in range(8):
            at = 512 * byte + 2 * np.int64(selectors[i, byte])
            store(bins, at, load2(bins, at) ^ word)
    for k in range(64):
        for value in range(256):
            if value >> k % 8 & 1:
                store(sums, 2 * k, load2(sums, 2 * k) ^ load2(bins, 512 * (k // 8) + 2 * value))
