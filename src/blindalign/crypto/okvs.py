"""The band key-value store of Bienstock, Patel, Seo and Yeo: a table that hides which keys it was made for.

A key's row is a start position and 256 random bits, the first set. Its value is the XOR of the table's words that
the row selects, so decoding is linear in the table. Words have 128 bits, and any of their bits may be dropped.

Encoding fails when the rows are dependent. For 2^16 keys and bands of 48, 56, 64, 72 and 80 bits, that was measured at
2^-1.8, 2^-3.7, 2^-6.1, 2^-8.1 and 2^-10.1. The straight line through those reaches 2^-56 at 256 bits.
"""

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.errors import Error
from blindalign.kernels import kernel, step
from blindalign.kernels.simd import load2, store, trailing_zeros

WIDTH = 256
#: Rows whose starts differ only in this many bits stay unsorted.
_BIN_BITS = 5
#: Sums of words are kept for this many groups of four, to stay in the cache. A band reaches _REACH past its first.
_WINDOW, _REACH = 512, WIDTH // 4
_U = np.uint64


def table_size(keys: int) -> int:
    """The words in a table for this many keys."""
    return -(-keys * 11 // 10) + WIDTH


class Rows:
    """The rows of some digests, under a public key, in tables of `size` words. They serve any number of tables."""

    def __init__(self, key: bytes, digests: np.ndarray, size: int) -> None:
        if not WIDTH <= size < 1 << 24:
            raise ValueError("no table has this size")
        count, digests = len(digests), np.ascontiguousarray(digests)
        #: (n, 2) words. A row's start comes from the first. The second owes nothing to the row, and is the caller's.
        self.hashes = aes.encrypt(derive(key, "okvs start", size=16), digests)
        # Rows are kept roughly by start, so that the kernels walk along the table.
        self._size, self._places, ordered = size, np.empty((count, 2), np.uint32), np.empty_like(digests)
        bins = np.zeros((size >> _BIN_BITS) + 2, np.uint32)
        _sort_by_start(self.hashes, digests, size - WIDTH + 1, bins, self._places, ordered)
        self._low, self._high = (aes.encrypt(derive(key, "okvs band", half, size=16), ordered) for half in range(2))

    def encode(self, values: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """A table that decodes each digest to its value. Its free words keep the (size, 2) random `noise`."""
        if (values.shape, noise.shape) != (self.hashes.shape, (self._size, 2)):
            raise ValueError("wrong shapes")
        # One row a pivot: its 256 bits from the pivot on, and its value.
        system = np.zeros((self._size, 6), _U)
        if not _eliminate(self._places, self._low, self._high, np.ascontiguousarray(values), system):
            raise EncodingFailed("The keys could not be encoded, which very rarely happens by chance.", "Run it again.")
        table = _padded(noise)
        _substitute(system, table, _empty_sums())
        return table[: self._size]

    def decode(self, table: np.ndarray) -> np.ndarray:
        """Each digest's value in a (size, 2) table."""
        if table.shape != (self._size, 2):
            raise ValueError("wrong shape")
        values, table = np.empty_like(self.hashes), _padded(table)
        _decode(self._places, self._low, self._high, table, _empty_sums(), values)
        return values


class EncodingFailed(Error):
    """Never retried within a run: a second table for one bucket would leak."""

    exit_code = 2


def _padded(table: np.ndarray) -> np.ndarray:
    """A copy with whole groups of four words, and room for a band that starts at the last word."""
    return np.concatenate([table, np.zeros((WIDTH + 4 + -len(table) % 4, 2), _U)])


def _empty_sums() -> np.ndarray:
    return np.empty((_WINDOW, 16, 2), _U)


@kernel
def _sort_by_start(
    hashes: np.ndarray, digests: np.ndarray, starts: int, bins: np.ndarray, places: np.ndarray, ordered: np.ndarray
) -> None:
    """A counting sort into (start, index) `places` and `ordered` digests. A start is a hash scaled to `starts`."""
    for i in range(len(hashes)):
        bins[((hashes[i, 0] >> _U(24)) * _U(starts) >> _U(40 + _BIN_BITS)) + _U(1)] += 1
    for k in range(1, len(bins)):
        bins[k] += bins[k - 1]
    for i in range(len(hashes)):
        start = (hashes[i, 0] >> _U(24)) * _U(starts) >> _U(40)
        at = bins[start >> _U(_BIN_BITS)]
        bins[start >> _U(_BIN_BITS)] = at + 1
        places[at, 0], places[at, 1] = start, i
        store(ordered, 2 * np.int64(at), load2(digests, 2 * i))


@step
def _tabulate(table: np.ndarray, sums: np.ndarray, group: int | np.int64, base: int | np.int64) -> None:
    """sums[group - base, s] = XOR of the words 4 * group + b for which s has bit b."""
    a, b = load2(table, 8 * group), load2(table, 8 * group + 2)
    c, d = load2(table, 8 * group + 4), load2(table, 8 * group + 6)
    at = 32 * (group - base)
    for high in (c ^ c, c, d, c ^ d):
        store(sums, at, high)
        store(sums, at + 2, high ^ a)
        store(sums, at + 4, high ^ b)
        store(sums, at + 6, high ^ a ^ b)
        at += 8


@step
def _add_selected(sums: np.ndarray, group: int | np.int64, band: tuple, total: np.ndarray) -> np.ndarray:
    """`total` XOR the words that the band's 256 bits select, from those of sums[group] on."""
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
def _eliminate(places: np.ndarray, low: np.ndarray, high: np.ndarray, values: np.ndarray, system: np.ndarray) -> bool:
    """Reduce each row by the earlier ones until it begins at a word that no other row begins at."""
    for i in range(len(places)):
        at, value = _U(places[i, 0]), load2(values, 2 * np.int64(places[i, 1]))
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
    base = len(table) // 4 - _WINDOW
    for at in range(len(table) - 1, -1, -1):
        if at // 4 < base:
            base = at // 4 + _REACH + 1 - _WINDOW
            for group in range(at // 4 + 1, base + _WINDOW):
                _tabulate(table, sums, group, base)
        if at < len(system) and system[at, 0]:
            band = system[at, 0], system[at, 1], system[at, 2], system[at, 3]
            ahead = 4 - at % 4
            value = _add_selected(sums, at // 4 + 1 - base, _shifted(band, _U(ahead)), load2(system, 6 * at + 4))
            # The rest of this word's own group has no sums yet.
            for k in range(1, ahead):
                value = value ^ (load2(table, 2 * (at + k)) & _U(0) - (band[0] >> _U(k) & _U(1)))
            store(table, 2 * at, value)
        if at % 4 == 0:
            _tabulate(table, sums, at // 4, base)


@kernel
def _decode(
    places: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    values: np.ndarray,
) -> None:
    """values[index] = XOR of the words that the row selects, for each (start, index) in `places`."""
    ready = base = np.int64(0)
    for i in range(len(places)):
        group, offset = np.int64(places[i, 0]) >> 2, _U(places[i, 0]) & _U(3)
        if group + _REACH >= base + _WINDOW:
            # From the start of this row's bin, since the next rows may begin anywhere in it.
            ready = base = group >> _BIN_BITS - 2 << _BIN_BITS - 2
        while ready <= group + _REACH:
            _tabulate(table, sums, ready, base)
            ready += 1
        group -= base
        band = low[i, 0] | _U(1), low[i, 1], high[i, 0], high[i, 1]
        first = load2(sums, 32 * group + 2 * np.int64(band[0] << offset & _U(15)))
        store(values, 2 * np.int64(places[i, 1]), _add_selected(sums, group + 1, _shifted(band, _U(4) - offset), first))
