"""The default rule: trim and compose each text, tell its form, and put it in one case where case means nothing."""

from dataclasses import replace

import numpy as np

from blindalign.kernels import kernel
from blindalign.keys.texts import KEEP, LOWER, UPPER, Texts

#: The forms. A whole float is like 42.0, and a rounded number like 1.38E+10.
BLANK, PLAIN, WHOLE_FLOAT, ROUNDED, EMAIL, UUID, HEX_DIGEST, CHINESE_ID = range(8)

_DIGIT, _HEX, _CAPITAL, _SPACE, _AT, _DASH, _DOT, _OTHER = (1 << bit for bit in range(8))
_CLASSES = np.full(256, _OTHER, np.uint8)
for _members, _class in (
    (b"0123456789", _DIGIT),
    (b"abcdef", _HEX),
    (b"ABCDEF", _HEX | _CAPITAL),
    (b"GHIJKLMNOPQRSTUVWXYZ", _OTHER | _CAPITAL),
    (b" \t\n\v\f\r", _SPACE),
    (b"@", _AT),
    (b"-", _DASH),
    (b".", _DOT),
):
    _CLASSES[list(_members)] = _class


def default_rule(texts: Texts, compatible: bool = False) -> tuple[Texts, np.ndarray]:
    """The texts as they are compared, and each one's form. With `compatible`, full-width letters become plain."""
    wide = _beyond_ascii(texts)
    if len(wide):
        composed = texts.take(wide).to_series().str.normalize("NFKC" if compatible else "NFC").str.strip_chars()
        texts = texts.overwrite(wide, Texts.from_series(composed))
    bounds = np.empty((2, len(texts)), np.int64)
    forms, cases = np.empty((2, len(texts)), np.uint8)
    _scan(*texts.spans(), _CLASSES, bounds, forms, cases)
    texts = Texts(texts.data, bounds[0], bounds[1], cases)
    if len(emails := wide[forms[wide] == EMAIL]):
        lowered = texts.take(emails).to_series().str.to_lowercase().str.normalize("NFC")
        texts = texts.overwrite(emails, Texts.from_series(lowered))
    return texts, forms


def without_case(texts: Texts) -> Texts:
    texts = replace(texts, cases=np.full(len(texts), LOWER, np.uint8))
    if len(wide := _beyond_ascii(texts)):
        # By way of capitals, so that ß meets SS and both sigmas meet.
        lowered = texts.take(wide).to_series().str.to_lowercase().str.to_uppercase().str.to_lowercase()
        texts = texts.overwrite(wide, Texts.from_series(lowered.str.normalize("NFKC")))
    return texts


def _beyond_ascii(texts: Texts) -> np.ndarray:
    if texts.data.max(initial=0) < 128:
        return np.empty(0, np.int64)
    before = np.zeros(len(texts.data) + 1, np.uint32)
    np.cumsum(texts.data >> 7, out=before[1:])
    return np.flatnonzero(before[texts.ends] != before[texts.starts])


@kernel
def _scan(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    classes: np.ndarray,
    bounds: np.ndarray,
    forms: np.ndarray,
    cases: np.ndarray,
) -> None:
    r"""For text i: bounds[:, i] without outer white space, forms[i], and the case to put it in.

    EMAIL is [^@\s]+@[^@\s]+\.[^@\s]+, CHINESE_ID \d{17}x, WHOLE_FLOAT -?(0|[1-9]\d*)\.0+,
    and ROUNDED -?\d([.,]\d+)?[eE][+-]\d+. A UUID may stand in braces.
    """
    for row in range(len(starts)):
        start, end = np.int64(starts[row]), np.int64(ends[row])
        while start < end and classes[data[start]] == _SPACE:
            start += 1
        while start < end and classes[data[end - 1]] == _SPACE:
            end -= 1
        size = end - start
        seen = digits = ats = 0
        for index in range(np.uint64(start), np.uint64(end)):
            found = classes[data[index]]
            seen |= found
            digits += found & _DIGIT
            ats += found & _AT
        form = PLAIN
        if size == digits:
            form = PLAIN if size else BLANK
        elif ats:
            if ats == _AT and not seen & _SPACE:
                at = end - 2
                while at > start and classes[data[at]] & (_DOT | _AT) == 0:
                    at -= 1
                dot = at
                while at > start and data[at] != 64:
                    at -= 1
                if start < at < dot - 1:
                    form = EMAIL
        elif size >= 32 and not seen & ~(_DIGIT | _HEX | _CAPITAL):
            form = HEX_DIGEST
        elif size == 36 or (size == 38 and data[start] == 123 and data[end - 1] == 125):
            first, wrong = start + (size - 36) // 2, 0
            for place in range(36):
                # The mask has bits 8, 13, 18 and 23.
                wanted = _DASH if 0x842100 >> place & 1 else _DIGIT | _HEX
                wrong += classes[data[np.uint64(first + place)]] & wanted == 0
            form = PLAIN if wrong else UUID
        elif size == 18 and digits == 17 and data[end - 1] == 120:
            form = CHINESE_ID
        if form == PLAIN and digits >= 2 and 0 < size - digits <= 4:
            first = start + (data[start] == 45)
            at = first
            while at < end and classes[data[at]] == _DIGIT:
                at += 1
            # Only digits stand before `at`, so counting tells what may follow it.
            whole, others = at - first, end - first - digits
            if whole and at < end - 1:
                mark, nonzero = data[at], 0
                if mark == 46 or mark == 44:
                    at, others = at + 1, others - 1
                    while at < end and classes[data[at]] == _DIGIT:
                        nonzero |= data[at] - 48
                        at += 1
                if at == end:
                    if mark == 46 and not nonzero and (whole == 1 or data[first] != 48):
                        form = WHOLE_FLOAT
                elif whole == 1 and others == 2 and at < end - 2 and data[at] | 32 == 101:
                    signed = data[at + 1] == 43 or data[at + 1] == 45
                    form = ROUNDED if signed and classes[data[at - 1]] == _DIGIT else PLAIN
        bounds[0, row], bounds[1, row], forms[row] = start, end, form
        cases[row] = UPPER if form == CHINESE_ID else LOWER if form >= EMAIL and seen & _CAPITAL else KEEP
