"""The order "by pass, then by digest", as one 128-bit number a row, so that rows are sorted as with a single pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np


@dataclass(frozen=True)
class PassOrder:
    """Each pass has a range of the numbers, about as wide as its share of the matches, since sorting needs them even.

    A digest loses as many last bits as its range is narrower than all. That makes a tie no likelier than 2^-60.
    """

    #: For each pass, the first word at which its range starts, and how far its digests are shifted down.
    starts: tuple[int, ...]
    shifts: tuple[int, ...]

    @classmethod
    def of(cls, counts: Sequence[int]) -> "PassOrder":
        # Even a pass without matches has a range, so that the starts ascend.
        weights = [count + 1 for count in counts]
        shifts = [(sum(weights) // weight).bit_length() for weight in weights]
        return cls(tuple(accumulate((1 << 64 - shift for shift in shifts[:-1]), initial=0)), tuple(shifts))

    def words(self, number: int, digests: np.ndarray) -> np.ndarray:
        """The (n, 2) words for some digests of the pass with this number, counted from 1."""
        shift = self.shifts[number - 1]
        words = digests >> np.uint64(shift)
        words[:, 0] += np.uint64(self.starts[number - 1])
        words[:, 1] |= digests[:, 0] << np.uint64(64 - shift)
        return words

    def numbers(self, first_words: np.ndarray) -> np.ndarray:
        """The number of the pass that each came from."""
        return np.searchsorted(np.array(self.starts, np.uint64), first_words, "right").astype(np.int64)
