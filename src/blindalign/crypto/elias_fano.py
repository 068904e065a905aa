"""A list of cut random values in a length that depends on their number alone, about log2(n) - 2 bits shorter each.

A value's high part is the top bits of its second word, and its low part is its first few bytes. The list is sorted;
the low parts are written out, and the high parts as gaps in unary. A few odd bits after the high part go as bitmaps.
"""

from dataclasses import dataclass

import numpy as np

from blindalign.crypto.misconduct import Misconduct
from blindalign.kernels import kernel, sorting

#: More bitmaps than this would cost more time than a whole byte costs traffic.
_MOST_ODD_BITS = 3
#: Entries that a look-up compares without a branch. Few high parts have more.
_PROBES = 3


@dataclass(frozen=True)
class Code:
    """For `count` values, of which at least `bits` bits are kept."""

    count: int
    bits: int

    @property
    def high_bits(self) -> int:
        return max(1, (self.count - 1).bit_length())

    @property
    def odd_bits(self) -> int:
        odd = (self.bits - self.high_bits) % 8
        return odd if odd <= _MOST_ODD_BITS else 0

    @property
    def low_bytes(self) -> int:
        return -(-(self.bits - self.high_bits - self.odd_bits) // 8)

    @property
    def unary_bytes(self) -> int:
        return -(-(self.count + (1 << self.high_bits)) // 8)

    @property
    def nbytes(self) -> int:
        return self.count * self.low_bytes + self.unary_bytes + self.odd_bits * -(-self.count // 8)

    def cut(self, values: np.ndarray) -> np.ndarray:
        """The (n, 2) values with only the bits that the code keeps."""
        cut = np.empty_like(values)
        for word in range(2):
            np.bitwise_and(values[:, word], self._kept[word], out=cut[:, word])
        return cut

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bytes, and the order in which they list the values, which depends on the values alone."""
        order = sorting.sort_order(values, 1)
        values = sorting.take(values, order)
        unary = np.zeros(8 * self.unary_bytes, np.bool_)
        unary[(values[:, 1] >> np.uint64(64 - self.high_bits)).view(np.int64) + np.arange(self.count)] = True
        odd = [np.packbits(values[:, 1] & bit != 0) for bit in self._odd_masks()]
        return np.concatenate([np.packbits(unary), first_bytes(values, self.low_bytes), *odd]), order

    def decode(self, data: np.ndarray) -> np.ndarray:
        """The cut values in the list's order. Raises PeerError for bytes that `encode` could not have given."""
        ones = np.flatnonzero(np.unpackbits(data[: self.unary_bytes]).view(np.bool_))
        high = ones - np.arange(len(ones))
        if len(data) != self.nbytes or len(high) != self.count or high.max(initial=0) >> self.high_bits:
            raise Misconduct("sent a malformed list of values")
        low, odd = np.split(data[self.unary_bytes :], [self.count * self.low_bytes])
        values = from_first_bytes(low, self.low_bytes)
        values[:, 1] |= high.view(np.uint64) << np.uint64(64 - self.high_bits)
        for bit, bitmap in zip(self._odd_masks(), odd.reshape(self.odd_bits, -(-self.count // 8)), strict=True):
            values[:, 1] |= np.unpackbits(bitmap, count=self.count) * bit
        return values

    def find(self, values: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the (n, 2) values are in a peer's list, and which places of the list they are at."""
        listed = np.concatenate([self.decode(data), np.zeros((_PROBES, 2), np.uint64)])
        starts = np.zeros((1 << self.high_bits) + 1, np.uint32)
        found, places = np.empty(len(values), np.bool_), np.zeros(self.count + 1, np.bool_)
        _find(np.ascontiguousarray(values), self._kept, listed, 64 - self.high_bits, starts, found, places)
        return found, places[:-1]

    @property
    def _kept(self) -> np.ndarray:
        """The bits that the code keeps, as two words."""
        mask = (1 << 8 * self.low_bytes) - 1 | (1 << 128) - (1 << 128 - self.high_bits - self.odd_bits)
        return np.array([mask & 2**64 - 1, mask >> 64], np.uint64)

    def _odd_masks(self) -> list[np.uint64]:
        return [np.uint64(1 << 63 - self.high_bits - k) for k in range(self.odd_bits)]


def first_bytes(values: np.ndarray, width: int) -> np.ndarray:
    """The first `width` bytes of each of the (n, 2) values, end to end."""
    return np.ascontiguousarray(_heads(np.ascontiguousarray(values), width)).view(np.uint8)


def from_first_bytes(data: np.ndarray, width: int) -> np.ndarray:
    """The (n, 2) values again, with zeros for the other bytes."""
    values = np.zeros((len(data) // width, 2), np.uint64)
    _heads(values, width)[:] = data.view(f"V{width}")
    return values


def _heads(values: np.ndarray, width: int) -> np.ndarray:
    return np.ndarray(len(values), f"V{width}", values, strides=16)


@kernel
def _find(
    values: np.ndarray,
    kept: np.ndarray,
    listed: np.ndarray,
    shift: int,
    starts: np.ndarray,
    found: np.ndarray,
    places: np.ndarray,
) -> None:
    """Set found[i] and places[j] where values[i] AND kept is listed[j]. The last of `places` takes the misses.

    `listed` is in order of its high parts, word 1 >> shift, and ends with _PROBES spare entries.
    """
    count, by = np.uint64(len(places) - 1), np.uint64(shift)
    for entry in range(count):
        starts[(listed[entry, 1] >> by) + np.uint64(1)] += 1
    for high in range(1, len(starts)):
        starts[high] += starts[high - 1]
    for i in range(len(values)):
        first, second = values[i, 0] & kept[0], values[i, 1] & kept[1]
        start, stop, at = np.uint64(starts[second >> by]), np.uint64(starts[(second >> by) + np.uint64(1)]), count
        for probe in range(_PROBES - 1, -1, -1):
            j = start + np.uint64(probe)
            at ^= (at ^ j) * np.uint64((listed[j, 0] ^ first | listed[j, 1] ^ second) == 0)
        for later in range(start + np.uint64(_PROBES), stop):
            if listed[later, 0] == first and listed[later, 1] == second:
                at = np.uint64(later)
        found[i], places[min(at, count)] = at < count, True
