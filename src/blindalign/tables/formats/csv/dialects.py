"""The ways in which programs protect a separator, quote or line end within a cell, and the kernel that undoes them."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from blindalign.kernels import kernel, step

QUOTE, BACKSLASH, LF, CR, NULL = b'"\\\n\rN'
#: Writers that use these separators seldom quote.
RARELY_QUOTED = "\t\x01\x1f"


class Dialect(Enum):
    """`--quoting backslash` stands for the last three, between which the table's text decides."""

    #: RFC 4180: a quote within a quoted cell is doubled.
    CSV = "csv"
    #: Quotes and backslashes are text like any other.
    NONE = "none"
    #: PostgreSQL's text format, MySQL, Hive and ClickHouse: `\t`, `\n`, `\\` and so on. Quotes are text.
    ESCAPED = "escaped"
    #: Spark: `\"` and `\\` within quoted cells. Elsewhere a backslash is text.
    SPARK = "spark"
    #: MySQL with ENCLOSED BY, Redshift, and pandas with `escapechar`: quoted cells, and escapes in all cells.
    ENCLOSED = "enclosed"

    @property
    def has_quotes(self) -> bool:
        return self not in (Dialect.NONE, Dialect.ESCAPED)

    @property
    def has_backslashes(self) -> bool:
        return self not in (Dialect.NONE, Dialect.CSV)


class Requoted(NamedTuple):
    #: The same rows in the dialect CSV, with the same separator.
    text: np.ndarray
    #: The length of the whole rows in the input.
    whole: int
    #: Whether the input holds something that no writer of its dialect writes. It has been taken as text.
    odd: bool
    #: How many cells were `\N`, and how many escapes there were besides.
    nulls: int
    escapes: int


def requoted(text: bytes | memoryview, dialect: Dialect, separator: str, width: int) -> Requoted:
    """Rewrite rows of `width` cells from any dialect but CSV, so that one parser serves all."""
    meanings = np.full((2, 256), -1, np.int16)
    literal = {byte: byte for byte in f"\\{separator}\n\r".encode()} | {ord("0"): 0}
    if dialect is Dialect.ESCAPED:
        escapes = literal | dict(zip(b"bfnrtv'\t", b"\b\f\n\r\t\v'\t", strict=True))
        meanings[0, list(escapes)] = list(escapes.values())
    elif dialect is Dialect.ENCLOSED:
        meanings[:, [*literal, QUOTE]] = [*literal.values(), QUOTE]
    elif dialect is Dialect.SPARK:
        meanings[1, [BACKSLASH, QUOTE]] = BACKSLASH, QUOTE
    source = np.frombuffer(b"".join([text, b"\n\n\n"]), np.uint8)
    target = np.empty(3 * len(text) + 8, np.uint8)
    strict = dialect in (Dialect.ESCAPED, Dialect.ENCLOSED)
    empty_texts = width if dialect is Dialect.ESCAPED else 0
    rules = dialect.has_quotes, dialect.has_backslashes, strict, empty_texts, width == 1
    size, whole, odd, nulls, escaped = _requote(source, len(text), ord(separator), *rules, meanings, target)
    return Requoted(target[:size], whole, bool(odd), nulls, escaped)


@step
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == LF) | (byte == CR)


@kernel
def _requote(
    text: np.ndarray,
    size: int,
    separator: int,
    has_quotes: bool,
    has_nulls: bool,
    strict: bool,
    empty_texts: int,
    one_column: bool,
    meanings: np.ndarray,
    target: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Write text[:size] to `target` with doubled quotes. Returns the bytes written and the rest of a `Requoted`.

    Three LFs follow the text, and `target` has room for 3 * size + 8 bytes. meanings[q, b] is what a backslash and b
    stand for, within quotes if q is 1, or else -1: that is odd if `strict`. In a row's first `empty_texts` cells,
    nothing at all is an empty text, as opposed to a null. In `one_column`, a null becomes an empty text, since an
    empty line is no row.
    """
    i = o = cell = whole = odd = nulls = escapes = 0
    while i < size or cell:
        if has_nulls and text[i] == BACKSLASH and text[i + 1] == NULL and _ends_cell(text[i + 2], separator):
            nulls += 1
            i += 2
            if one_column:
                target[o] = target[o + 1] = QUOTE
                o += 2
        elif _ends_cell(text[i], separator):
            if cell < empty_texts and (cell or text[i] == separator):
                target[o] = target[o + 1] = QUOTE
                o += 2
        else:
            quoted = 1 if has_quotes and text[i] == QUOTE else 0
            i += quoted
            start, needs_quotes = o, quoted == 1
            while i < size:
                byte = text[i]
                if byte == BACKSLASH and i + 1 < size and meanings[quoted, text[i + 1]] >= 0:
                    i += 1
                    byte, needs_quotes = meanings[quoted, text[i]], True
                    escapes += 1
                    # More likely the row ends here, after a backslash that is text.
                    if text[i] == (LF if i + 1 == size else CR) and text[i + 1] == LF:
                        odd += 1
                elif byte == BACKSLASH:
                    odd += strict
                elif byte == QUOTE:
                    if quoted and _ends_cell(text[i + 1], separator):
                        i, quoted = i + 1, 0
                        break
                    odd += has_quotes
                    needs_quotes = True
                    # A doubled quote stands for one. Any other is left single, for the parser to refuse.
                    if quoted and text[i + 1] != QUOTE:
                        target[o] = QUOTE
                        i, o = i + 1, o + 1
                        continue
                    i += quoted
                elif not quoted and _ends_cell(byte, separator):
                    break
                target[o] = target[o + 1] = byte
                o += 2 if byte == QUOTE else 1
                i += 1
            if needs_quotes:
                for k in range(o, start, -1):
                    target[k] = target[k - 1]
                target[start] = target[o + 1] = QUOTE
                # A quote that is never closed stays open.
                o += 2 - quoted
        if i >= size:
            break
        cell = cell + 1 if text[i] == separator else 0
        target[o] = text[i]
        i, o = i + 1, o + 1
        if not cell:
            whole = i
    return o, whole, odd, nulls, escapes
