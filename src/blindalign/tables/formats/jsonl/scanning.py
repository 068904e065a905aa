"""Kernels over lines of JSON that msgspec has found valid. They find each field's text, so numbers keep their digits.

Line r is text[offsets[r]:offsets[r + 1]]: one object without outer spaces, and LF.
"""

import numpy as np

from blindalign.kernels import kernel, step

QUOTE, BACKSLASH, COMMA, COLON, LF, CR, SPACE, MINUS, POINT, ZERO, NINE = b'"\\,:\n\r -.09'
_OPENING, _CLOSING, _LOWER_CASE = ord("{"), ord("}"), 32
_B, _F, _N, _R, _T, _U, _NAN, _INFINITY = b"bfnrtuNI"
#: What a value is, as bits. WHOLE fits 64 bits, HUGE is a larger integer, and REAL has a point or an exponent.
TEXT, BOOLEAN, NESTED, WHOLE, HUGE, REAL, NAN, INFINITE = (1 << bit for bit in range(8))
#: And of a number: it has an exponent, it has more than 15 digits, or its fraction ends in a needless zero.
EXPONENT, LONG, PADDED = (1 << bit for bit in range(8, 11))
#: The columns of `fields`, which has a row for each field of each line but the nulls.
LINE, NAME, START, END, KIND = range(5)
#: The columns of `names`, which has a row for each distinct name: its place in the text, then what its values have
#: been, their most digits before and after the point, and the last line that had it.
NAME_START, NAME_END, KINDS, DIGITS, SCALE, _LAST_LINE = range(6)
FINE, TOO_MANY_NAMES, REPEATED_NAME = range(3)


@step
def _string_end(text: np.ndarray, i: int, end: int) -> int:
    """The index after the string that opens at text[i]."""
    i += 1
    while i < end and text[i] != QUOTE:
        i += 2 if text[i] == BACKSLASH else 1
    return min(i + 1, end)


@step
def _value_end(text: np.ndarray, i: int, end: int) -> int:
    """The index after the value that starts at text[i]."""
    depth = 0
    while i < end and (depth or (text[i] != COMMA and text[i] != _CLOSING and text[i] > SPACE)):
        if text[i] == QUOTE:
            i = _string_end(text, i, end)
        else:
            # The bit of lower case turns brackets into braces.
            depth += int(text[i] | _LOWER_CASE == _OPENING) - int(text[i] | _LOWER_CASE == _CLOSING)
            i += 1
    return i


@step
def _number(text: np.ndarray, start: int, end: int) -> tuple[int, int, int]:
    """A number's kind, and its digits before and after the point."""
    first = i = start + (text[start] == MINUS)
    if text[i] == _INFINITY:
        return INFINITE, 0, 0
    while i < end and ZERO <= text[i] <= NINE:
        i += 1
    digits, scale = i - first, 0
    if i == end and not (first > start and text[first] == ZERO):
        # Nineteen digits fit up to 9,223,372,036,854,775,807, whose first 18 are compared.
        leading = 0
        for k in range(first, first + min(digits, 18)):
            leading = 10 * leading + (text[k] - ZERO)
        fits = digits < 19 or (digits == 19 and leading + (text[end - 1] > ZERO + 7) <= 922_337_203_685_477_580)
        return (WHOLE if fits else HUGE) | (LONG if digits > 15 else 0), digits, 0
    while i + 1 + scale < end and text[i] == POINT and ZERO <= text[i + 1 + scale] <= NINE:
        scale += 1
    kind = REAL | (LONG if digits + scale > 15 else 0)
    if i + scale + (scale > 0) < end:
        return kind | EXPONENT, digits, scale
    return kind | (PADDED if scale > 1 and text[end - 1] == ZERO else 0), digits, scale


@step
def _name_number(text: np.ndarray, start: int, end: int, slots: np.ndarray, names: np.ndarray, known: int) -> int:
    """The row of `names` for this name, which is `known` if it is new. `slots` is a hash table of such rows."""
    slot = 0
    for k in range(start, end):
        slot = (slot * 1_000_003 + text[k]) & 0xFFFF_FFFF
    slot = (slot * 1_640_531_527) >> 14
    while True:
        slot = (slot + 1) & (len(slots) - 1)
        name = slots[slot]
        if name < 0:
            slots[slot] = known
            return known
        other, same = names[name, NAME_START], 0
        if names[name, NAME_END] - other == end - start:
            while start + same < end and text[start + same] == text[other + same]:
                same += 1
            if start + same == end:
                return name


@kernel
def find_fields(
    text: np.ndarray, offsets: np.ndarray, slots: np.ndarray, names: np.ndarray, fields: np.ndarray
) -> tuple[int, int, int, int]:
    """Fill `names` and `fields` (int64 and int32). Returns (fault, its line, the names found, the fields found).

    `slots` is all -1, and its length is a power of two above that of `names`. `fields` has a row for every 4 bytes.
    """
    known = found = 0
    for line in range(len(offsets) - 1):
        i, end = offsets[line], offsets[line + 1] - 1
        while found < len(fields):
            while i < end and text[i] != QUOTE:
                i += 1
            if i >= end:
                break
            start, i = i, _string_end(text, i, end)
            name = _name_number(text, start, i, slots, names, known)
            if name == len(names):
                return TOO_MANY_NAMES, line, known, found
            if name == known:
                known += 1
                names[name, NAME_START], names[name, NAME_END] = start, i
                names[name, KINDS] = names[name, DIGITS] = names[name, SCALE] = 0
            elif names[name, _LAST_LINE] == line:
                return REPEATED_NAME, line, known, found
            names[name, _LAST_LINE] = line
            while i < end and (text[i] <= SPACE or text[i] == COLON):
                i += 1
            start, i = i, _value_end(text, i, end)
            byte, digits, scale = text[start], 0, 0
            if byte == _N:
                continue
            if byte == QUOTE:
                kind = TEXT
            elif byte in (_T, _F):
                kind = BOOLEAN
            elif byte | _LOWER_CASE == _OPENING:
                kind = NESTED
            elif byte == _NAN:
                kind = NAN
            else:
                kind, digits, scale = _number(text, start, i)
            names[name, KINDS] |= kind
            names[name, DIGITS], names[name, SCALE] = max(names[name, DIGITS], digits), max(names[name, SCALE], scale)
            fields[found, LINE], fields[found, NAME], fields[found, KIND] = line, name, kind
            fields[found, START], fields[found, END] = start, i
            found += 1
    return FINE, 0, known, found


@step
def _hex(text: np.ndarray, i: int) -> int:
    code = 0
    for k in range(i, i + 4):
        code = 16 * code + (text[k] & 15) + 9 * (text[k] > NINE)
    return code


@step
def _unescape(text: np.ndarray, i: int, end: int) -> tuple[int, int]:
    """The character that the escape at text[i] stands for, and the index after it."""
    letter = text[i + 1]
    if letter != _U:
        code = 10 if letter == _N else 13 if letter == _R else 9 if letter == _T else 8 if letter == _B else letter
        return 12 if letter == _F else code, i + 2
    code = _hex(text, i + 2)
    if 0xD800 <= code < 0xDC00 and i + 12 <= end:
        return 0x10000 + ((code & 0x3FF) << 10) + (_hex(text, i + 8) & 0x3FF), i + 12
    return code, i + 6


@step
def _write_cell(text: np.ndarray, i: int, end: int, is_string: bool, target: np.ndarray, o: int) -> int:
    """Write text[i:end] as a cell of CSV at target[o], undoing a string's escapes. Returns the index after it."""
    start, needs_quotes = o, i == end
    while i < end:
        code: int = text[i]
        i += 1
        if code == BACKSLASH and is_string:
            code, i = _unescape(text, i - 1, end)
            if code >= 0x80:
                following = 1 if code < 0x800 else 2 if code < 0x10000 else 3
                target[o] = ((0xFF80 >> following) | (code >> (6 * following))) & 0xFF
                for k in range(1, following + 1):
                    target[o + k] = 0x80 | ((code >> (6 * (following - k))) & 0x3F)
                o += following + 1
                continue
        needs_quotes |= (code == QUOTE) | (code == COMMA) | (code == LF) | (code == CR)
        target[o] = target[o + 1] = code
        o += 2 if code == QUOTE else 1
    if not needs_quotes:
        return o
    for k in range(o, start, -1):
        target[k] = target[k - 1]
    target[start] = target[o + 1] = QUOTE
    return o + 2


@kernel
def as_csv(
    text: np.ndarray,
    fields: np.ndarray,
    columns: np.ndarray,
    skipped: np.ndarray,
    chosen: np.ndarray,
    target: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Write len(offsets) - 1 lines of len(skipped) cells as CSV to `target`, and where each starts to `offsets`.

    columns[n] is the cell for name n, or -1. A value whose kind is in skipped[c] leaves cell c empty. `chosen` has
    a -1 for each cell, and `target` has room for twice the text and len(skipped) + 2 bytes a line.
    """
    width = len(skipped)
    field = o = 0
    offsets[0] = 0
    for line in range(len(offsets) - 1):
        while field < len(fields) and fields[field, LINE] == line:
            cell = columns[fields[field, NAME]]
            if cell >= 0 and not fields[field, KIND] & skipped[cell]:
                chosen[cell] = field
            field += 1
        for cell in range(width):
            own = chosen[cell]
            if own >= 0:
                inset = 1 if fields[own, KIND] == TEXT else 0
                o = _write_cell(text, fields[own, START] + inset, fields[own, END] - inset, inset == 1, target, o)
                chosen[cell] = -1
            elif width == 1:
                # A lone null would be a blank line, which readers skip.
                o = _write_cell(text, 0, 0, False, target, o)
            target[o] = COMMA
            o += 1
        target[o - 1] = LF
        offsets[line + 1] = o
