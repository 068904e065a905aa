"""Values that do not belong among the others: `Total` among e-mail addresses, or `0` among phone numbers.

Only a column that has both odd and ordinary values is looked at. Each block takes a `Census`; their sum proposes
which values are `Strays`; and the proposal stands if `are_few` says so of the distinct values.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blindalign.kernels import kernel
from blindalign.keys import forms
from blindalign.keys.forms import CLASSES, DIGIT, LETTER, NOT_HEX, Scanned

#: The forms of the values that can be stray.
ODD = forms.WORD | forms.ZERO
#: So many distinct values can be stray in a column of any size.
FEW = 3
#: So many values are a column, and not just a handful.
_MANY = 20
#: Real columns have some malformed values, so this share of them is enough to give a column its character.
_NEARLY_ALL = 0.9
_LONG_DIGITS, _SMALL_DIGITS = 6, 3
_NAMED_PATTERNS, _PATTERNS, _SIZES = 4, 1024, 256
_NAMED = forms.EMAIL | forms.UUID | forms.HEX_DIGEST


@dataclass(frozen=True)
class Strays:
    """Which odd values are stray. A word is not if it has one of `code_sizes`, and only bytes of `code_classes`."""

    zeros: bool
    code_sizes: tuple[int, ...]
    code_classes: int

    def rows(self, scanned: Scanned) -> np.ndarray:
        rows = scanned.rows(ODD if self.zeros else forms.WORD)
        if self.code_classes & LETTER:
            sizes, classes = _measured(scanned, rows)[:2]
            could_be_code = np.isin(sizes, self.code_sizes) & (classes & ~self.code_classes == 0)
            rows = rows[~could_be_code | (scanned.forms[rows] & forms.ZERO != 0)]
        return rows


@dataclass(frozen=True, repr=False)
class Census:
    """What the ordinary values of a block or of a column look like."""

    #: Rows by the hash of their pattern, and by their number of letters and digits.
    patterns: np.ndarray
    sizes: np.ndarray
    #: For each size, the classes of bytes that occur.
    classes: np.ndarray
    long: int
    odd_rows: int
    #: Distinct values, complete up to _MANY: odd ones, ordinary ones, and numbers below 1,000.
    odd: set[bytes]
    ordinary: set[bytes]
    small: set[bytes]

    @classmethod
    def of(cls, scanned: Scanned) -> Census:
        rows = np.flatnonzero((scanned.forms != 0) & (scanned.forms & ODD == 0))
        sizes, classes, patterns, digits, significant = _measured(scanned, rows)
        by_size = np.zeros(_SIZES, np.int64)
        np.bitwise_or.at(by_size, sizes, classes)
        long = (digits >= _LONG_DIGITS) | (scanned.forms[rows] & _NAMED != 0)
        small = rows[(significant <= _SMALL_DIGITS) & (classes & LETTER == 0)]
        return cls(
            np.bincount(patterns, minlength=_PATTERNS),
            np.bincount(sizes, minlength=_SIZES),
            by_size,
            int(long.sum()),
            scanned.count(ODD),
            *(scanned.texts.some_distinct(some, _MANY) for some in (scanned.rows(ODD), rows, small)),
        )

    def __add__(self, other: Census) -> Census:
        return Census(
            self.patterns + other.patterns,
            self.sizes + other.sizes,
            self.classes | other.classes,
            self.long + other.long,
            self.odd_rows + other.odd_rows,
            *(_some(getattr(self, name), getattr(other, name)) for name in ("odd", "ordinary", "small")),
        )

    def proposal(self, typed: bool) -> Strays | None:
        """None if the column is of no one sort. With `typed`, its kind says that it is."""
        enough = _NEARLY_ALL * self.sizes.sum()
        # Logins may be addresses or phone numbers, but among a handful of keys such a mix shows nothing.
        named = self.patterns[:_NAMED_PATTERNS].sum() if self.sizes.sum() >= _MANY else 0
        one_pattern, one_size = typed or max(self.patterns.max(), named) >= enough, self.sizes.max() >= enough
        # In a column of M and F, a few mistyped numbers outnumber the distinct letters, but do not make them stray.
        outnumbered = self.odd_rows >= self.sizes.sum() and len(self.ordinary) < _MANY and self.long < enough
        if outnumbered or not (one_pattern or one_size):
            return None
        classes = int(self.classes[self.sizes.argmax()])
        # Where letters and digits have no fixed places, or are all hex, a code can happen to have no digit.
        mixed = not typed and not (one_pattern and classes & NOT_HEX)
        # IDs that count up from zero have other small numbers too, however many zeros pad them.
        zeros = bool(self.long >= enough) and len(self.small) <= FEW
        return Strays(zeros, tuple(np.flatnonzero(self.sizes).tolist()), classes * mixed)


def counts_up(scanned: Scanned) -> bool:
    """Whether a block shows by itself that it has no stray value: it has no word, and its 0 is among small numbers."""
    if scanned.count(forms.WORD):
        return False
    short = scanned.texts.ends - scanned.texts.starts <= _SMALL_DIGITS
    return len(scanned.texts.some_distinct(np.flatnonzero(short & (scanned.forms == forms.FILLED)), FEW + 1)) > FEW


def are_few(strays: int, others: int) -> bool:
    """Whether so many distinct values are stray among so many others."""
    return strays < others and strays <= max(FEW, (strays + others) // 100)


def _some(ours: set[bytes], theirs: set[bytes]) -> set[bytes]:
    return ours if len(ours) >= _MANY else ours | theirs


def _measured(scanned: Scanned, rows: np.ndarray) -> np.ndarray:
    measures = np.empty((5, len(rows)), np.int64)
    _measure(*scanned.texts.take(rows).spans(), scanned.forms[rows], CLASSES, measures)
    return measures


@kernel
def _measure(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, found: np.ndarray, classes: np.ndarray, out: np.ndarray
) -> None:
    """out[:, i] = text i's letters and digits, byte classes, pattern, digits, and digits from the first nonzero one.

    The pattern hashes the order of letters and runs of digits. Numbers, addresses, UUIDs and digests have 0 to 3.
    """
    for row in range(len(starts)):
        size = seen = digits = significant = last = 0
        pattern = 1
        for at in range(starts[row], ends[row]):
            byte = classes[data[at]]
            if byte & forms.DOT and found[row] & forms.WHOLE_FLOAT:
                break
            seen |= byte
            if byte & (DIGIT | LETTER):
                size, digit = size + 1, byte & DIGIT
                digits += digit
                significant += digit if seen & forms.NONZERO else 0
                if not (digit and last):
                    pattern = (pattern * 31 + 1 + digit) % 1_000_003
                last = digit
        pattern = _NAMED_PATTERNS + pattern % (_PATTERNS - _NAMED_PATTERNS) if seen & LETTER else 0
        if found[row] & _NAMED:
            pattern = 1 if found[row] & forms.EMAIL else 2 if found[row] & forms.UUID else 3
        out[0, row], out[1, row] = min(size, _SIZES - 1), seen
        out[2, row] = pattern
        out[3, row], out[4, row] = digits, significant
