"""The kind `int`: whole numbers of any length, without a plus, leading zeros, grouping or a fraction of zeros."""

import numpy as np

from blindalign.kernels import kernel
from blindalign.keys.survey import Survey
from blindalign.keys.texts import Texts
from blindalign.options import KeyOptions


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    return read_integers(texts)


def read_integers(texts: Texts) -> Texts:
    """The trimmed texts as integers, and blank where one is not."""
    data, bounds = texts.data.copy(), np.zeros((2, len(texts)), np.int64)
    _, starts, ends = texts.spans()
    _integers(data, starts, ends, bounds)
    return Texts(data, bounds[0], bounds[1])


@kernel
def _integers(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray) -> None:
    r"""Where text i is [+-]?DIGITS(\.0*)?, set bounds[:, i] to its number, closing up digits and a minus in place.

    DIGITS is \d+, or [1-9]\d{0,2}(S\d{2,3})*S\d{3} with S a comma, a space or an apostrophe: groups of two are Indian.
    """
    for row in range(len(starts)):
        first, end = np.int64(starts[row]), np.int64(ends[row])
        if first == end:
            continue
        sign = data[first]
        first += sign == 43 or sign == 45
        last = first
        while last < end and 48 <= data[last] <= 57:
            last += 1
        at, group = last, 3
        if at < end and 0 < last - first <= 3 and data[first] != 48:
            mark = data[at]
            while (mark == 44 or mark == 32 or mark == 39) and at < end and data[at] == mark and 2 <= group <= 3:
                at, group = at + 1, 0
                while at < end and 48 <= data[at] <= 57:
                    data[last] = data[at]
                    at, last, group = at + 1, last + 1, group + 1
        point = at
        while at < end and data[at] == (46 if at == point else 48):
            at += 1
        if at < end or first == last or group != 3:
            continue
        while first < last - 1 and data[first] == 48:
            first += 1
        if sign == 45 and data[first] != 48:
            first -= 1
            data[first] = 45
        bounds[0, row], bounds[1, row] = first, last
