"""Kernels over rows that are held as lines. Line r is lines[offsets[r]:offsets[r + 1]].

Every array of bytes, read or written, ends in WIDTH bytes of padding.
"""

import numpy as np

from blindalign.kernels import kernel
from blindalign.kernels.vectors import WIDTH, copy, count, first, matches

QUOTE, COMMA, LF = b'",\n'


@kernel
def column_cells(lines: np.ndarray, offsets: np.ndarray, column: int, cells: np.ndarray, ends: np.ndarray) -> None:
    """cells[ends[r]:ends[r + 1]] = that column of canonical line r, without its quoting."""
    o = 0
    ends[0] = 0
    for row in range(len(offsets) - 1):
        i, left, inside = offsets[row], column, 0
        while left:
            # A running XOR of the quotes marks the bytes between them.
            quoted = matches(lines, i, QUOTE) ^ inside
            for level in range(5):
                quoted ^= quoted << (1 << level)
            commas = matches(lines, i, COMMA) & ~quoted
            if count(commas) < left:
                left -= count(commas)
                inside = (quoted >> (WIDTH - 1)) & 1
                i += WIDTH
            else:
                for _ in range(left - 1):
                    commas &= commas - 1
                i += first(commas) + 1
                left = 0
        if lines[i] == QUOTE:
            i += 1
            while lines[i] != QUOTE or lines[i + 1] == QUOTE:
                cells[o] = lines[i]
                i += 2 if lines[i] == QUOTE else 1
                o += 1
        else:
            run = WIDTH
            while run == WIDTH:
                run = first(matches(lines, i, COMMA) | matches(lines, i, LF))
                copy(cells, o, lines, i, 0, 0)
                i += run
                o += run
        ends[row + 1] = o


@kernel
def gather(data: np.ndarray, starts: np.ndarray, offsets: np.ndarray, target: np.ndarray) -> None:
    """target[offsets[r]:offsets[r + 1]] = as many bytes from data[starts[r]:]."""
    for row in range(len(starts)):
        i, o, end = starts[row], offsets[row], offsets[row + 1]
        while o < end:
            copy(target, o, data, i, 0, 0)
            i += WIDTH
            o += WIDTH


@kernel
def number_lines(lines: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, target: np.ndarray) -> int:
    """Write each line after its number, which is not negative, and a comma. Returns the bytes written."""
    o = 0
    for row in range(len(numbers)):
        number, digits = numbers[row], 1
        while number >= 10:
            number //= 10
            digits += 1
        number = numbers[row]
        for k in range(digits):
            target[o + digits - 1 - k] = 48 + number % 10
            number //= 10
        target[o + digits] = COMMA
        o += digits + 1
        size = offsets[row + 1] - offsets[row]
        for k in range(0, size, WIDTH):
            copy(target, o + k, lines, offsets[row] + k, 0, 0)
        o += size
    return o
