"""Kernels that check and cut delimited text. Arrays of bytes that are read forwards end in WIDTH bytes of padding.

A *canonical line* is RFC 4180 with commas and a final LF. A cell that came in quotes keeps them.
"""

import numpy as np

from blindalign.kernels import kernel, step
from blindalign.kernels.vectors import WIDTH, copy, count, first, matches
from blindalign.tables.limits import ROW_BYTES

QUOTE, COMMA, LF, CR, SPACE, TAB = b'",\n\r \t'
FINE, RAGGED, OPEN_QUOTE, TEXT_AFTER_QUOTE, TOO_LONG, BAD_BYTES = range(6)


@step
def cell_start(text: np.ndarray, i: int, separator: int) -> int:
    """Where the cell starts if only spaces lie between there and text[i], and otherwise -1."""
    while i > 0 and text[i - 1] == SPACE and separator != SPACE:
        i -= 1
    return i if i == 0 or text[i - 1] == separator or text[i - 1] == LF or text[i - 1] == CR else -1


@kernel
def canonical_lines(
    text: np.ndarray,
    size: int,
    valid: int,
    separator: int,
    width: int,
    spare: int,
    null_rows: bool,
    lines: np.ndarray,
    offsets: np.ndarray,
    blanks: np.ndarray,
) -> tuple[int, int, int, int]:
    """Rewrite text[:size] as canonical lines, up to the first fault. Returns (fault, rows, blank rows, cells).

    text[size] is LF, and bytes from `valid` on are badly encoded. A row has `width` cells and then `spare` empty
    ones, which are dropped. `lines` has room for 3 * size + 2 + WIDTH bytes. blanks[k] is the number of rows
    above the k-th blank one. A quote opens a cell only as its first byte, spaces around the quotes aside.
    With `null_rows`, a row of several cells that are all empty is a row, and not blank.
    """
    other = QUOTE if separator == COMMA else COMMA
    i = o = rows = skipped = 0
    offsets[0] = 0
    while i < size:
        start, cells = i, 1
        while True:
            stops = matches(text, i, LF) | matches(text, i, CR) | matches(text, i, QUOTE) | matches(text, i, other)
            run = first(stops)
            cells += count(matches(text, i, separator) & ((1 << run) - 1))
            copy(lines, o, text, i, separator, COMMA)
            i += run
            o += run
            if run == WIDTH:
                continue
            if text[i] == LF or text[i] == CR:
                break
            opening = cell_start(text, i, separator) if text[i] == QUOTE else -1
            if opening >= 0:
                o -= i - opening
                # A doubled quote reads as one quoted stretch straight after another.
                while text[i] == QUOTE:
                    lines[o] = QUOTE
                    i += 1
                    o += 1
                    run = WIDTH
                    while run == WIDTH and i < size:
                        run = first(matches(text, i, QUOTE))
                        copy(lines, o, text, i, 0, 0)
                        i += run
                        o += run
                    if i >= size:
                        return OPEN_QUOTE, rows, skipped, cells
                    lines[o] = QUOTE
                    i += 1
                    o += 1
                while text[i] == SPACE and separator != SPACE:
                    i += 1
                if text[i] != separator and text[i] != LF and text[i] != CR:
                    return TEXT_AFTER_QUOTE, rows, skipped, cells
            else:
                # A bare cell holds a quote or a comma: write it again, in quotes.
                while i > start and text[i - 1] != separator:
                    i -= 1
                    o -= 1
                lines[o] = QUOTE
                o += 1
                while text[i] != separator and text[i] != LF and text[i] != CR:
                    lines[o] = text[i]
                    lines[o + 1] = QUOTE
                    o += 2 if text[i] == QUOTE else 1
                    i += 1
                lines[o] = QUOTE
                o += 1
        if i > valid:
            return BAD_BYTES, rows, skipped, cells
        if i - start > ROW_BYTES:
            return TOO_LONG, rows, skipped, cells
        blank = i - start == cells - 1 and not (null_rows and width > 1 and cells == width + spare)
        if not blank and cells != width + spare:
            for k in range(start, i):
                if text[k] != SPACE and text[k] != TAB and text[k] != separator:
                    return RAGGED, rows, skipped, cells
            blank = True
        if blank:
            blanks[skipped] = rows
            skipped += 1
            o = offsets[rows]
        else:
            for k in range(spare):
                if text[i - 1 - k] != separator:
                    return RAGGED, rows, skipped, cells
            o -= spare
            lines[o] = LF
            o += 1
            rows += 1
            offsets[rows] = o
        i += 2 if text[i] == CR and text[i + 1] == LF else 1
    return FINE, rows, skipped, 0


@kernel
def last_row_end(text: np.ndarray, limit: int, separator: int) -> int:
    """The length of the whole rows in text[:limit], which starts with a row.

    Reads backwards, usually a few bytes. An odd run of quotes after an ordinary byte either closes a cell or is
    part of a bare one, so what follows it is outside quotes. From the last such run on, the quotes' parity tells.
    """
    while limit > 0:
        i, outside, quotes = limit, 0, 0
        while i > 0:
            if i >= WIDTH and matches(text, i - WIDTH, QUOTE) == 0:
                i -= WIDTH
                continue
            after = i
            while i > 0 and text[i - 1] == QUOTE:
                i -= 1
            if (after - i) & 1 and cell_start(text, i, separator) < 0:
                outside = after
                break
            quotes += after - i
            i -= 1
        for k in range(limit - 1, outside - 1, -1):
            if text[k] == QUOTE:
                quotes -= 1
            elif (text[k] == LF or text[k] == CR) and quotes & 1 == 0:
                return k + 1
        limit = i
    return 0
