"""Roy's SoftSpoken expansion, in bit planes.

Plane j holds bit j of each of m 128-bit words. Planes are cut into cache lines of 512 bits and laid out as
(2 halves, m / 512 lines, 64 planes, 8 words), so that transposing is local.
"""

import math

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.native import openssl
from blindalign.crypto.vole import key_streams
from blindalign.crypto.vole.ggm import COLUMNS, DEPTH, LEAVES
from blindalign.crypto.vole.key_streams import Cipher, encrypt_under
from blindalign.kernels import kernel, step
from blindalign.kernels.simd import load8, store

LINE_BITS = 512
_BATCH = 4
_U = np.uint64


def shape(words: int) -> tuple[int, int, int, int]:
    """Of the planes of this many words, which must fill whole lines."""
    return 2, words // LINE_BITS, 64, 8


def from_words(words: np.ndarray) -> np.ndarray:
    """The planes of (m, 2) words."""
    planes = _aligned(shape(len(words)))
    planes.reshape(2, -1)[:] = words.T
    _transpose(planes.reshape(-1))
    return planes


def to_words(planes: np.ndarray) -> np.ndarray:
    """The (m, 2) words of the planes, which this overwrites."""
    _transpose(planes.reshape(-1))
    return np.stack(list(planes.reshape(2, -1)), axis=1)


def expand(
    seeds: np.ndarray, nonce: int, mixer: np.ndarray, delta: np.ndarray, planes: np.ndarray, try_fast: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """With r[j][x] the key stream of seeds[j, x] for this nonce, returns two sets of planes:

    sums[j]  = planes[j] XOR every r[j][x]
    mixed[i] = XOR of v[j][b] wherever mixer[j, i] has bit b, where
    v[j][b]  = XOR of the r[j][x] whose x has bit b, and of planes[j] if delta[j] has bit b
    """
    lines = planes.shape[1]
    if (seeds.shape, planes.shape) != ((COLUMNS, LEAVES, 2), shape(lines * LINE_BITS)):
        raise ValueError("wrong shapes")
    sums, mixed = _aligned(planes.shape), _aligned(planes.shape)
    sums[:], mixed[:] = planes, 0
    counters, written = aes.counter_blocks(8 * lines, nonce), np.zeros(1, np.int32)
    # An odd number of lines a row keeps the rows in different sets of the cache.
    streams, parts = _aligned((13, 8 * (lines | 1))), _aligned((_BATCH * DEPTH, 8 * (lines | 1)))
    tables = _aligned((_BATCH, LEAVES, 8))
    with key_streams.cipher(try_fast) as cipher:
        scratch = written, streams, parts, tables
        openssl.require(_expand(cipher, seeds, counters, mixer, delta, *scratch, sums, mixed))
    return sums, mixed


def _aligned(dimensions: tuple[int, ...]) -> np.ndarray:
    """Empty words that start on a cache line."""
    size = math.prod(dimensions)
    room = np.empty(size + 8, _U)
    skip = -room.ctypes.data % 64 // 8
    return room[skip : skip + size].reshape(dimensions)


@kernel
def _transpose(words: np.ndarray) -> None:
    """In each block of 64 lines, transpose the 64 by 64 bits of each of a line's 8 words."""
    for block in range(0, len(words), 512):
        width, mask = 32, _U(0xFFFFFFFF)
        while width:
            for pair in range(32):
                low = block + 8 * (pair + (pair & -width))
                a, b = load8(words, low), load8(words, low + 8 * width)
                swapped = ((a >> _U(width)) ^ b) & mask
                store(words, low, a ^ (swapped << _U(width)))
                store(words, low + 8 * width, b ^ swapped)
            width >>= 1
            mask ^= mask << _U(width)


@step
def _fold(streams: np.ndarray, source: int, target: int, parts: np.ndarray, part: int, keep: np.uint64) -> None:
    """Of four streams, XOR the odd ones and the upper ones into two parts, and all of them into `target`."""
    row = streams.shape[1]
    for at in range(0, row, 8):
        first = source * row + at
        last = load8(streams, first + 3 * row)
        odd, upper = load8(streams, first + row) ^ last, load8(streams, first + 2 * row) ^ last
        store(streams, target * row + at, load8(streams, first) ^ odd ^ upper ^ last)
        store(parts, part * row + at, (load8(parts, part * row + at) & keep) ^ odd)
        store(parts, (part + 1) * row + at, (load8(parts, (part + 1) * row + at) & keep) ^ upper)


@kernel
def _expand(
    cipher: Cipher,
    seeds: np.ndarray,
    counters: np.ndarray,
    mixer: np.ndarray,
    delta: np.ndarray,
    written: np.ndarray,
    streams: np.ndarray,
    parts: np.ndarray,
    tables: np.ndarray,
    sums: np.ndarray,
    mixed: np.ndarray,
) -> int:
    """The leaves are folded as a tree of three levels, four at a time: `streams` has four rows a level and the root."""
    ok, lines, row = 1, sums.shape[1], streams.shape[1]
    for first in range(0, COLUMNS, _BATCH):
        for k in range(_BATCH):
            for leaf in range(LEAVES):
                key = seeds.ctypes.data + _U(16 * (LEAVES * (first + k) + leaf))
                ok &= encrypt_under(cipher, key, counters, streams.ctypes.data + _U(8 * row * (leaf % 4)), written)
                level, node = 0, leaf
                while node % 4 == 3:
                    node //= 4
                    keep = ~_U(0) if node else _U(0)
                    _fold(streams, 4 * level, 4 * level + 4 + node % 4, parts, DEPTH * k + 2 * level, keep)
                    level += 1
            column = first + k
            for line in range(lines):
                at = 512 * (column // 64 * lines + line) + 8 * (column % 64)
                plane = load8(sums, at)
                store(sums, at, plane ^ load8(streams, 12 * row + 8 * line))
                for bit in range(DEPTH):
                    part = (DEPTH * k + bit) * row + 8 * line
                    store(parts, part, load8(parts, part) ^ (plane & _U(0) - _U(delta[column] >> bit & 1)))
        # The method of four Russians: tabulate all 64 sums of each column's six parts.
        for line in range(lines):
            for k in range(_BATCH):
                table = 8 * LEAVES * k
                store(tables, table, load8(tables, table) & _U(0))
                for bit in range(DEPTH):
                    part_line = load8(parts, (DEPTH * k + bit) * row + 8 * line)
                    for entry in range(table, table + (8 << bit), 8):
                        store(tables, entry + (8 << bit), load8(tables, entry) ^ part_line)
            for i in range(128):
                at = 512 * (i // 64 * lines + line) + 8 * (i % 64)
                total = load8(mixed, at)
                for k in range(_BATCH):
                    total = total ^ load8(tables, 8 * (LEAVES * k + np.int64(mixer[first + k, i])))
                store(mixed, at, total)
    return ok
