"""The default rule: take from each text what is never part of a key, tell its form, and drop case that means nothing.

`default_rule` does all that for a column. Whatever changes its result needs a new `spec.RULES_VERSION`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from blindalign.kernels import kernel, step
from blindalign.keys.nulls import PUNCTUATION_ALONE
from blindalign.keys.texts import CASES, KEEP, LOWER, UPPER, Texts

if TYPE_CHECKING:
    import polars as pl

# The forms, one bit each. A text can have several, and a blank has none.
NOT_WHOLE = 1 << 0  # anything but 42, -42 and 42.0
WHOLE_FLOAT = 1 << 1  # 42.0
ROUNDED = 1 << 2  # 1.38E+10
MASKED = 1 << 3  # 138****8000, XXX-XX-1234
LONG = 1 << 4  # a whole number of over 15 digits
CUT = 1 << 5  # such a number with only zeros from its 16th digit on
EMAIL = 1 << 6
UUID = 1 << 7
HEX_DIGEST = 1 << 8
PADDED = 1 << 9  # as long as a digest in base64, and ending like one
WORD = 1 << 10  # letters without a digit or an @
ZERO = 1 << 11  # zeros and punctuation
PUNCTUATION = 1 << 12
LISTED = 1 << 13  # one of the texts that the caller asked about
FILLED = 1 << 14

# The classes of bytes, one bit each. A byte beyond ASCII counts as a letter.
DIGIT, NONZERO, HEX, NOT_HEX, CAPITAL, SMALL, WIDE, SPACE, AT, DASH, DOT, STAR, OTHER = (1 << bit for bit in range(13))
LETTER = CAPITAL | SMALL | WIDE
CLASSES = np.full(256, OTHER, np.uint16)
for _members, _class in (
    (b"0", DIGIT),
    (b"123456789", DIGIT | NONZERO),
    (b"abcdef", SMALL | HEX),
    (b"ABCDEF", CAPITAL | HEX),
    (b"ghijklmnopqrstuvwxyz", SMALL | NOT_HEX),
    (b"GHIJKLMNOPQRSTUVWXYZ", CAPITAL | NOT_HEX),
    (range(128, 256), WIDE | NOT_HEX),
    (b" \t\n\v\f\r", SPACE),
    (b"@", AT),
    (b"-", DASH),
    (b".", DOT),
    (b"*", STAR),
):
    CLASSES[list(_members)] = _class

#: Spelled out, so that a newer Unicode changes no digest.
_INVISIBLE = r"[\u00ad\u034f\u061c\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\ufff9-\ufffb]"
_FULL_WIDTH_DIGITS = {chr(0xFF10 + digit): str(digit) for digit in range(10)}
_SIXTY_FOUR = np.full(256, 64, np.uint16)
_SIXTY_FOUR[list(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_")] = [*range(64), 62, 63]
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_SIEVE_SIZE = 1 << 14


@dataclass(frozen=True, repr=False)
class Scanned:
    """A column's texts and the forms of each."""

    texts: Texts
    forms: np.ndarray
    #: Every form that occurs, so that asking for another costs nothing.
    present: int

    def rows(self, forms: int) -> np.ndarray:
        """The rows that have any of these forms."""
        return np.flatnonzero(self.forms & forms != 0) if self.present & forms else np.empty(0, np.int64)

    def count(self, forms: int) -> int:
        return int(np.count_nonzero(self.forms & forms)) if self.present & forms else 0

    def without(self, rows: np.ndarray) -> Scanned:
        """The same column with these rows blank."""
        if not len(rows):
            return self
        forms = self.forms.copy()
        forms[rows] = 0
        return Scanned(self.texts.only(forms != 0), forms, self.present)


def default_rule(texts: Texts, listed: tuple[bytes, ...] = (), compatible: bool = False) -> Scanned:
    """The texts as they are compared. With `compatible`, full-width letters and the like become plain too."""
    if len(wide := texts.rows_beyond_ascii()):
        cleaned = _cleaned(texts.take(wide).to_series(), compatible)
        texts = texts.overwrite(wide, Texts.from_series(cleaned))
    scanned = scan(texts, listed)
    if len(emails := wide[scanned.forms[wide] & EMAIL != 0]):
        lowered = scanned.texts.take(emails).to_series().str.to_lowercase().str.normalize("NFC")
        texts = texts.overwrite(emails, Texts.from_series(lowered))
    padded = scanned.rows(PADDED)
    for size, digits in ((24, 32), (44, 64)) if len(padded) else ():
        rows = padded[scanned.texts.ends[padded] - scanned.texts.starts[padded] == size]
        decoded = _from_base64(scanned.texts.take(rows), size, digits)
        texts = texts.overwrite(rows[decoded.filled], decoded.take(np.flatnonzero(decoded.filled)))
    if len(emails) or len(padded):
        scanned = scan(texts, listed)
    return _with_wide_forms(scanned, wide, cleaned) if len(wide) else scanned


def scan(texts: Texts, listed: tuple[bytes, ...] = ()) -> Scanned:
    """The part of the default rule that needs no knowledge of Unicode. A text equal to one of `listed` is LISTED."""
    bounds = np.empty((2, len(texts)), np.int64)
    forms, cases = np.empty(len(texts), np.uint16), np.empty(len(texts), np.uint8)
    lookup = np.frombuffer(b"".join(listed), np.uint8), np.cumsum([0, *map(len, listed)]), np.zeros(_SIEVE_SIZE, bool)
    present = _scan(*texts.spans(), CLASSES, CASES, *lookup, bounds, forms, cases)
    return Scanned(Texts(texts.data, bounds[0], bounds[1], cases), forms, present)


def _cleaned(texts: pl.Series, compatible: bool) -> pl.Series:
    visible = texts.str.replace_all(_INVISIBLE, "").str.replace_many(_FULL_WIDTH_DIGITS)
    return visible.str.normalize("NFKC" if compatible else "NFC").str.strip_chars()


def _with_wide_forms(scanned: Scanned, wide: np.ndarray, cleaned: pl.Series) -> Scanned:
    """Correct the forms of texts beyond ASCII, whose every such character the kernel took for a letter."""
    forms = scanned.forms[wide]
    has_digit = cleaned.str.contains(r"\d").to_numpy()
    forms[has_digit] &= ~np.uint16(WORD)
    forms[has_digit & cleaned.str.contains(r"(?:[*\uff0a\u2022\u25cf].*){3}").to_numpy()] |= MASKED
    forms[cleaned.str.contains(PUNCTUATION_ALONE).to_numpy()] |= PUNCTUATION
    scanned.forms[wide] = forms
    return Scanned(scanned.texts, scanned.forms, scanned.present | int(np.bitwise_or.reduce(forms)))


def _from_base64(texts: Texts, size: int, digits: int) -> Texts:
    """Texts of `size` bytes as that many hex digits, and blank where one is not exactly their base64."""
    characters = np.lib.stride_tricks.sliding_window_view(np.pad(texts.data, (0, size)), size)[texts.starts]
    used = -(-digits * 4 // 6)
    values = _SIXTY_FOUR[characters]
    valid = (values[:, :used] < 64).all(axis=1) & (characters[:, used:] == ord("=")).all(axis=1)
    twelves = (values[:, ::2] & 63) << 6 | values[:, 1::2] & 63
    nibbles = np.stack([twelves >> 8, twelves >> 4 & 15, twelves & 15], axis=2).reshape(len(texts), size // 2 * 3)
    valid &= ~nibbles[:, digits:].any(axis=1)
    starts = np.arange(len(texts)) * digits
    return Texts(_HEX_DIGITS[nibbles[:, :digits]].ravel(), starts, starts + valid * digits)


@step
def _slot(data: np.ndarray, start: Any, end: Any) -> int:
    """A hash of a text's length and three of its bytes, the same in either case."""
    first, middle, last = data[start] | 32, data[(start + end) >> 1] | 32, data[end - 1] | 32
    return (first * 4099 + middle * 263 + last * 17 + (end - start) * 1021) & (_SIEVE_SIZE - 1)


@step
def _is_listed(data: np.ndarray, start: int, end: int, case: np.ndarray, texts: np.ndarray, ends: np.ndarray) -> bool:
    for index in range(len(ends) - 1):
        if ends[index + 1] - ends[index] == end - start:
            at = start
            while at < end and case[data[at]] == texts[ends[index] + at - start]:
                at += 1
            if at == end:
                return True
    return False


@step
def _is_short_number(data: np.ndarray, start: Any, end: Any) -> bool:
    r"""Whether the text is [1-9]\d{0,14}: the commonest key, to which no rule applies."""
    if start == end or end - start > 15 or data[start] == 48:
        return False
    while start < end and 48 <= data[start] <= 57:
        start += np.uint64(1)
    return start == end


@step
def _trimmed(data: np.ndarray, start: Any, end: Any, classes: np.ndarray) -> tuple[int, int]:
    while start < end and classes[data[start]] == SPACE:
        start += 1
    while start < end and classes[data[end - 1]] == SPACE:
        end -= 1
    return start, end


@step
def _unwrapped(data: np.ndarray, start: int, end: int, classes: np.ndarray) -> tuple[int, int, int]:
    r"""For 32 bytes or more: the bounds and form of a UUID or a hex digest within them, or the same bounds and 0.

    A UUID may stand in braces or brackets or after urn:uuid:, and a digest after 0x, \x or \\x.
    """
    size, head, first = end - start, data[start], -1
    if size == 36:
        first = start
    elif size == 38 and ((head == 123 and data[end - 1] == 125) or (head == 40 and data[end - 1] == 41)):
        first = start + 1
    elif size == 45:
        first = start + 9
        for place, byte in enumerate((117, 114, 110, 58, 117, 117, 105, 100, 58)):
            first = first if data[start + place] | 32 == byte else -1
    if first >= 0:
        wrong = 0
        for place in range(36):
            # The mask has bits 8, 13, 18 and 23.
            wrong += classes[data[first + place]] & (DASH if 0x842100 >> place & 1 else DIGIT | HEX) == 0
        if not wrong:
            return first, first + 36, UUID
    first = start + (head == 92 and data[start + 1] == 92)
    if (data[first] == 48 or data[first] == 92) and data[first + 1] | 32 == 120 and end - first >= 34:
        at = first + 2
        while at < end and classes[data[at]] & (DIGIT | HEX):
            at += 1
        if at == end:
            return first + 2, end, HEX_DIGEST
    return start, end, 0


@step
def _is_guarded(data: np.ndarray, start: int, end: int, classes: np.ndarray) -> bool:
    """Whether the text after a quote is a number; or a UUID or a digest, lest only those that start so lose it."""
    size, at = end - start, start
    if classes[data[start + (size > 1 and (data[start] == 43 or data[start] == 45))]] & DIGIT:
        return True
    while at < end and classes[data[at]] & (DIGIT | HEX):
        at += 1
    if size >= 32 and (at == end or _unwrapped(data, start, end, classes)[2] != 0):
        return True
    return (size == 24 or size == 44) and data[end - 1] == 61


@step
def _length_forms(data: np.ndarray, first: int, end: int) -> int:
    """LONG and CUT, for the digits of a whole number."""
    if end - first <= 15 or data[first] == 48:
        return 0
    at = first + 15
    while at < end and data[at] == 48:
        at += 1
    return LONG | CUT if at == end else LONG


@step
def _number_forms(data: np.ndarray, start: int, end: int, classes: np.ndarray) -> int:
    r"""WHOLE_FLOAT is -?(0|[1-9]\d*)\.0+, and ROUNDED is -?\d([.,]\d+)?[eE][+-]\d+ or -?\d[.,]\d+[eE]\d+."""
    first = start + (data[start] == 45)
    at = first
    while at < end and classes[data[at]] & DIGIT:
        at += 1
    point, fraction = at, 0
    if point == first:
        return NOT_WHOLE
    if point == end:
        return _length_forms(data, first, end)
    if data[at] == 46 or data[at] == 44:
        at += 1
        while at < end and classes[data[at]] & DIGIT:
            fraction |= classes[data[at]]
            at += 1
        if not fraction:
            return NOT_WHOLE
    if at == end:
        whole = data[point] == 46 and fraction == DIGIT and (point - first == 1 or data[first] != 48)
        return WHOLE_FLOAT | _length_forms(data, first, point) if whole else NOT_WHOLE
    if point - first > 1 or data[at] | 32 != 101 or at + 1 == end:
        return NOT_WHOLE
    signed = data[at + 1] == 43 or data[at + 1] == 45
    exponent = at = at + 1 + signed
    while at < end and classes[data[at]] & DIGIT:
        at += 1
    return NOT_WHOLE | ROUNDED if exponent < at == end and (signed or fraction != 0) else NOT_WHOLE


@step
def _is_crossed_out(data: np.ndarray, start: int, end: int, digits: int) -> bool:
    """Whether the text is a number of nine or more places, of which four or more in a row are X, x or #.

    Those are letters of real codes too, so any other letter, or a second run, clears the text.
    """
    crosses = mark = 0
    closed = False
    for at in range(start, end):
        byte = data[at]
        if byte == 88 or byte == 120 or byte == 35:
            if closed or (crosses and byte != mark):
                return False
            crosses, mark = crosses + 1, byte
        elif 48 <= byte <= 57:
            closed = crosses > 0
        elif not (byte == 32 or byte == 40 or byte == 41 or byte == 43 or byte == 45 or byte == 46):
            return False
    return crosses >= 4 and crosses + digits >= 9


@step
def _is_address(data: np.ndarray, start: int, end: int, classes: np.ndarray) -> bool:
    r"""For a text with one @ and no white space: whether it is .+@.+\..+"""
    at = end - 2
    while at > start and classes[data[at]] & (DOT | AT) == 0:
        at -= 1
    dot = at
    while at > start and data[at] != 64:
        at -= 1
    return start < at < dot - 1


@kernel
def _scan(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    classes: np.ndarray,
    case_tables: np.ndarray,
    listed: np.ndarray,
    listed_ends: np.ndarray,
    sieve: np.ndarray,
    bounds: np.ndarray,
    forms: np.ndarray,
    cases: np.ndarray,
) -> int:
    """For text i: bounds[:, i] without white space, guards and wrapping, forms[i], and the case to put it in.

    Returns every form found. A guard is ="...", or ' or ` before a number, a UUID or a digest.
    `sieve` is scratch space of zeros, which comes to tell at one look that a text is not listed.
    """
    for entry in range(len(listed_ends) - 1):
        if listed_ends[entry] < listed_ends[entry + 1]:
            sieve[_slot(listed, listed_ends[entry], listed_ends[entry + 1])] = True
    present = 0
    for row in range(len(starts)):
        start: Any = np.int64(starts[row])
        end: Any = np.int64(ends[row])
        if _is_short_number(data, starts[row], ends[row]) and not sieve[_slot(data, start, end)]:
            bounds[0, row], bounds[1, row], forms[row], cases[row] = start, end, FILLED, KEEP
            present |= FILLED
            continue
        start, end = _trimmed(data, start, end, classes)
        form, case = 0, KEEP
        if end - start > 3 and data[start] == 61 and data[start + 1] == 34 and data[end - 1] == 34:
            start, end = _trimmed(data, start + 2, end - 1, classes)
        elif end - start > 1 and (data[start] == 39 or data[start] == 96):
            start += _is_guarded(data, start + 1, end, classes)
        if end - start >= 32:
            start, end, form = _unwrapped(data, start, end, classes)
        size = end - start
        seen = digits = ats = 0
        for index in range(np.uint64(start), np.uint64(end)):
            found = classes[data[index]]
            seen |= found
            digits += found & DIGIT
            ats += found & AT
        if size == digits:
            form |= _length_forms(data, start, end)
        else:
            form |= _number_forms(data, start, end, classes) if digits and size - digits <= 4 else NOT_WHOLE
            if ats == AT and not seen & SPACE and _is_address(data, start, end, classes):
                form |= EMAIL
            elif size >= 32 and not seen & ~(DIGIT | NONZERO | HEX | CAPITAL | SMALL):
                form |= HEX_DIGEST
            elif size == 18 and digits == 17 and data[end - 1] == 120:
                # A Chinese ID's check character.
                case = UPPER
            elif (size == 24 or size == 44) and data[end - 1] == 61:
                form |= PADDED
            if form & (EMAIL | UUID | HEX_DIGEST):
                case = LOWER if seen & CAPITAL else KEEP
            elif not digits:
                form |= PUNCTUATION if not seen & LETTER else 0 if ats else WORD
            elif size - digits >= 4 and _is_crossed_out(data, start, end, digits):
                form |= MASKED
            if seen & STAR and (digits or ats):
                stars = 0
                for index in range(np.uint64(start), np.uint64(end)):
                    stars += data[index] == 42
                form |= MASKED if stars >= 3 else 0
        if digits and not seen & (NONZERO | LETTER):
            form |= ZERO
        if size and sieve[_slot(data, start, end)]:
            form |= LISTED if _is_listed(data, start, end, case_tables[case], listed, listed_ends) else 0
        form |= FILLED if size else 0
        bounds[0, row], bounds[1, row], forms[row], cases[row] = start, end, form, case
        present |= form
    return present
