"""Shapes such as 999-9999, by which two parties can compare their keys without showing one."""

from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from blindalign.kernels import kernel
from blindalign.keys import forms
from blindalign.keys.texts import CASES, Texts

LEGEND = "9 is a digit, A and a are letters, x is another letter, _ is white space, and * means more of the same."
EMAIL_SHAPE = "e-mail address"
HEX_SHAPE = "hex digest of {} digits"

#: Shapes that have a name, by the byte that stands for it.
_NAMES = {1: EMAIL_SHAPE, 2: "UUID", 3: HEX_SHAPE, 4: "mixed text of {} characters"}
#: A longer or more varied shape says little about a column and much about one key.
_LONGEST, _MOST_MARKS, _MOST_CHANGES = 48, 10, 4


def count_shapes(texts: Texts, leading_zero: bool = False) -> Counter[str]:
    """How many texts have each shape. With `leading_zero`, 0042 has the shape 0999. Blanks are left out."""
    shapes, marks = _shapes(texts)
    distinct, first, counts = np.unique(marks, return_index=True, return_counts=True)
    found: Counter[str] = Counter()
    for shape, count in zip(shapes.take(first[distinct != 0]).to_list(), counts[distinct != 0].tolist(), strict=True):
        found[_shown(shape, leading_zero)] += count
    return found


def shape_marks(texts: Texts) -> np.ndarray:
    """A hash of each text's shape, with its leading zero. A blank's is 0."""
    return _shapes(texts)[1]


def _shapes(texts: Texts) -> tuple[Texts, np.ndarray]:
    scanned = forms.scan(texts)
    sizes = scanned.texts.ends - scanned.texts.starts
    cases = np.zeros(len(texts), np.uint8) if texts.cases is None else texts.cases
    out = np.empty(int((texts.ends - texts.starts).sum()), np.uint8)
    offsets, marks = np.zeros(len(texts) + 1, np.int64), np.zeros(len(texts), np.uint64)
    _write_shapes(*texts.spans(), cases, CASES, scanned.forms, sizes, _signs(), out, offsets, marks)
    return Texts.from_offsets(out, offsets), marks


@cache
def _signs() -> np.ndarray:
    """The sign for each of the first 65,536 characters."""
    characters = np.arange(1 << 16, dtype=np.uint32).view("U1")
    signs = np.full(len(characters), ord("?"), np.uint8)
    signs[np.strings.isalnum(characters)] = ord("x")
    signs[33:127] = np.arange(33, 127)
    signs[np.strings.isspace(characters)] = ord("_")
    signs[48:58], signs[65:91], signs[97:123] = b"9Aa"
    return signs


def _shown(shape: bytes, leading_zero: bool) -> str:
    if shape[0] in _NAMES:
        return _NAMES[shape[0]].format(int.from_bytes(shape[1:]))
    if not set(shape) & set(b"09Aax"):
        return "punctuation only"
    return shape.decode() if leading_zero else shape.decode().replace("0", "9")


@kernel
def _write_shapes(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    cases: np.ndarray,
    case_tables: np.ndarray,
    found: np.ndarray,
    sizes: np.ndarray,
    signs: np.ndarray,
    out: np.ndarray,
    offsets: np.ndarray,
    marks: np.ndarray,
) -> None:
    """out[offsets[i]:offsets[i + 1]] = text i's shape, and marks[i] its FNV-1a hash. No shape is longer than its text.

    A shape is one sign a character, with 0 for a leading zero and * for the fourth and later of a run of like letters.
    A named one is its number in _NAMES and two bytes of size.
    """
    for row in range(len(starts)):
        first = place = offsets[row]
        at, end = np.int64(starts[row]), np.int64(ends[row])
        characters = changes = punctuation = run = 0
        last: Any = 0
        while sizes[row] and at < end:
            point = np.int64(case_tables[cases[row], data[at]])
            width = 1 if point < 0x80 else 2 if point < 0xE0 else 3 if point < 0xF0 else 4
            if width > 1:
                point &= 0x7F >> width
                for more in range(at + 1, min(at + width, end)):
                    point = point << 6 | data[more] & 63
            at += width
            # Beyond the table lie mostly emoji, and then rare Chinese characters.
            sign = np.int64(signs[point]) if point < len(signs) else 120 if point >= 0x20000 else 63
            letter = sign == 65 or sign == 97
            changes += (
                (letter and last == 57) or (sign == 57 and (last == 65 or last == 97)) or (last, sign) == (97, 65)
            )
            punctuation += not (letter or sign == 57 or sign == 120)
            run = run + 1 if sign == last and (letter or sign == 120) else 0
            if run <= 3:
                out[place] = 42 if run == 3 else 48 if point == 48 and not characters else sign
                place += 1
            characters, last = characters + 1, sign
        name, size = 0, 0
        if found[row] & (forms.EMAIL | forms.UUID):
            name = 1 if found[row] & forms.EMAIL else 2
        elif found[row] & forms.HEX_DIGEST:
            name, size = 3, sizes[row]
        elif characters > _LONGEST or changes > _MOST_CHANGES or punctuation > _MOST_MARKS:
            name, size = 4, min(characters, 0xFFFF)
        if name:
            out[first], out[first + 1], out[first + 2], place = name, size >> 8 & 255, size & 255, first + 3
        mark = np.uint64(0xCBF29CE484222325)
        for index in range(first, place):
            mark = (mark ^ np.uint64(out[index])) * np.uint64(0x100000001B3)
        offsets[row + 1], marks[row] = place, mark if place > first else np.uint64(0)
