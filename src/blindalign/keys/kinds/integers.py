"""The kind `int`: whole numbers of any length, without a plus, leading zeros or a fraction of zeros."""

import numpy as np

from blindalign.kernels import kernel
from blindalign.keys.texts import Texts


def read_integers(texts: Texts) -> Texts:
    """The trimmed texts as integers, and blank where one is not."""
    data, bounds = texts.data.copy(), np.zeros((2, len(texts)), np.int64)
    _, starts, ends = texts.spans()
    _integers(data, starts, ends, bounds)
    return Texts(data, bounds[0], bounds[1])


@kernel
def _integers(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray) -> None:
    r"""Where text i is [+-]?\d+(\.0*)?, set bounds[:, i] to its number, moving a minus up to the first digit kept."""
    for row in range(len(starts)):
        first, end = np.int64(starts[row]), np.int64(ends[row])
        if first == end:
            continue
        sign = data[first]
        first += sign == 43 or sign == 45
        last = first
        while last < end and 48 <= data[last] <= 57:
            last += 1
        at = last
        while at < end and data[at] == (46 if at == last else 48):
            at += 1
        if at < end or first == last:
            continue
        while first < last - 1 and data[first] == 48:
            first += 1
        if sign == 45 and data[first] != 48:
            first -= 1
            data[first] = 45
        bounds[0, row], bounds[1, row] = first, last
