"""The band key-value store of Bienstock, Patel, Seo and Yeo: a table that hides which keys it was made for.

A key's row is a start position and 256 random bits, the first set. Its value is the XOR of the table's words that
the row selects, so decoding is linear in the table. Words have 128 bits, and any of their bits may be dropped.
"""

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.errors import Error
from blindalign.kernels import kernel, sorting, step
from blindalign.kernels.simd import load2, store, trailing_zeros

WIDTH = 256
_U = np.uint64


def table_size(keys: int) -> int:
    return -(-keys * 11 // 10) + WIDTH


def encode(key: bytes, digests: np.ndarray, values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A table that decodes each digest to its value. `noise` is (size, 2) random words, which the free words keep."""
    size = len(noise)
    order, starts, (low, high) = _rows(key, digests, size)
    # One row a pivot: its 256 bits from the pivot on, and its value.
    system = np.zeros((size, 6), _U)
    if not _eliminate(starts, low, high, sorting.take(values, order), system):
        raise EncodingFailed("The keys could not be encoded, which very rarely happens by chance.", "Run it again.")
    table = _padded(noise)
    _substitute(system, table, _empty_sums(table))
    return table[:size]


def decode(key: bytes, digests: np.ndarray, table: np.ndarray) -> np.ndarray:
    order, starts, (low, high) = _rows(key, digests, len(table))
    values, table = np.empty((len(digests), 2), _U), _padded(table)
    _decode(order, starts, low, high, table, _empty_sums(table), values)
    return values


class EncodingFailed(Error):
    """Never retried within a run: a second table for one bucket would leak."""

    exit_code = 2


def _rows(key: bytes, digests: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The digests' order by start, and in that order the starts and the bands' two halves."""
    if not WIDTH <= size < 1 << 24:
        raise ValueError("no table has this size")
    places = aes.encrypt(derive(key, "okvs start", size=16), digests)
    order, _ = sorting.partition(places, 0, max(0, len(digests).bit_length() - 5))
    starts = (places[:, 0][order] >> _U(24)) * _U(size - WIDTH + 1) >> _U(40)
    ordered = sorting.take(digests, order)
    return order, starts, [aes.encrypt(derive(key, "okvs band", half, size=16), ordered) for half in range(2)]


def _padded(table: np.ndarray) -> np.ndarray:
    """A copy with whole groups of four words, and room for a band that starts at the last word."""
    return np.concatenate([table, np.zeros((WIDTH + 4 + -len(table) % 4, 2), _U)])


def _empty_sums(table: np.ndarray) -> np.ndarray:
    return np.empty((len(table) // 4, 16, 2), _U)


@step
def _tabulate(table: np.ndarray, sums: np.ndarray, group: int) -> None:
    """sums[group, s] = XOR of the words 4 * group + b for which s has bit b."""
    a, b = load2(table, 8 * group), load2(table, 8 * group + 2)
    c, d = load2(table, 8 * group + 4), load2(table, 8 * group + 6)
    at = 32 * group
    for high in (c ^ c, c, d, c ^ d):
        store(sums, at, high)
        store(sums, at + 2, high ^ a)
        store(sums, at + 4, high ^ b)
        store(sums, at + 6, high ^ a ^ b)
        at += 8


@step
def _add_selected(sums: np.ndarray, group: int | np.int64, band: tuple, total: np.ndarray) -> np.ndarray:
    """`total` XOR the words that the band's 256 bits select, from word 4 * group on."""
    at = 32 * group
    for bits in band:
        for nibble in range(16):
            total = total ^ load2(sums, at + 32 * nibble + 2 * np.int64(bits >> _U(4 * nibble) & _U(15)))
        at += 512
    return total


@step
def _shifted(band: tuple, by: np.uint64) -> tuple:
    """The band without its first `by` bits, for `by` from 1 to 63."""
    a, b, c, d = band
    back = _U(64) - by
    return a >> by | b << back, b >> by | c << back, c >> by | d << back, d >> by


@kernel
def _eliminate(starts: np.ndarray, low: np.ndarray, high: np.ndarray, values: np.ndarray, system: np.ndarray) -> bool:
    """Reduce each row by the earlier ones until it begins at a word that no other row begins at."""
    for i in range(len(starts)):
        at, value = starts[i], load2(values, 2 * i)
        a, b, c, d = low[i, 0] | _U(1), low[i, 1], high[i, 0], high[i, 1]
        while system[at, 0]:
            a, b, c, d = a ^ system[at, 0], b ^ system[at, 1], c ^ system[at, 2], d ^ system[at, 3]
            value = value ^ load2(system, 6 * np.int64(at) + 4)
            while not a:
                if not b | c | d:
                    return False
                a, b, c, d, at = b, c, d, _U(0), at + _U(64)
            skip = trailing_zeros(a)
            if skip:
                a, b, c, d = _shifted((a, b, c, d), skip)
                at += skip
        system[at, 0], system[at, 1], system[at, 2], system[at, 3] = a, b, c, d
        store(system, 6 * np.int64(at) + 4, value)
    return True


@kernel
def _substitute(system: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """From the last word to the first, set each pivot so that its row gives its value."""
    for at in range(len(table) - 1, -1, -1):
        if at < len(system) and system[at, 0]:
            band = system[at, 0], system[at, 1], system[at, 2], system[at, 3]
            ahead = 4 - at % 4
            value = _add_selected(sums, at // 4 + 1, _shifted(band, _U(ahead)), load2(system, 6 * at + 4))
            # The rest of this word's own group has no sums yet.
            for k in range(1, ahead):
                value = value ^ (load2(table, 2 * (at + k)) & _U(0) - (band[0] >> _U(k) & _U(1)))
            store(table, 2 * at, value)
        if at % 4 == 0:
            _tabulate(table, sums, at // 4)


@kernel
def _decode(
    order: np.ndarray,
    starts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    values: np.ndarray,
) -> None:
    ready = 0
    for i in range(len(starts)):
        group, offset = np.int64(starts[i] >> _U(2)), starts[i] & _U(3)
        # Sums are made just ahead of their use, while they fit in the cache.
        while ready <= group + WIDTH // 4:
            _tabulate(table, sums, ready)
            ready += 1
        band = low[i, 0] | _U(1), low[i, 1], high[i, 0], high[i, 1]
        first = load2(sums, 32 * group + 2 * np.int64(band[0] << offset & _U(15)))
        store(values, 2 * order[i], _add_selected(sums, group + 1, _shifted(band, _U(4) - offset), first))
