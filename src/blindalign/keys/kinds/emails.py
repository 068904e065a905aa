"""The kind `email`: an address in lower case, and for Gmail without dots and a +tag, as the ad platforms hash it."""

import numpy as np

from blindalign.kernels import kernel, step
from blindalign.keys.survey import Survey
from blindalign.keys.texts import LOWER, Texts, pack
from blindalign.options import KeyOptions

_MAILTO, _GMAIL, _GOOGLEMAIL = (
    np.frombuffer(word, np.uint8) for word in (b"mailto:", b"@gmail.com", b"@googlemail.com")
)


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    lowered = texts.beyond_ascii(lambda wide: wide.str.to_lowercase().str.normalize("NFC")).in_case(LOWER)
    # Texts with a case to apply are packed into a new array, which the kernel may change.
    data, offsets = pack([lowered])
    bounds = np.zeros((2, len(texts)), np.int64)
    _addresses(data, offsets, _MAILTO, _GMAIL, _GOOGLEMAIL, bounds)
    return Texts(data, bounds[0], bounds[1])


@step
def _spells(data: np.ndarray, start: int, end: int, word: np.ndarray) -> bool:
    if end - start != len(word):
        return False
    wrong = 0
    for place in range(len(word)):
        wrong |= data[start + place] ^ word[place]
    return wrong == 0


@kernel
def _addresses(
    data: np.ndarray,
    offsets: np.ndarray,
    mailto: np.ndarray,
    gmail: np.ndarray,
    googlemail: np.ndarray,
    bounds: np.ndarray,
) -> None:
    r"""Where text i is (.*<)?(mailto:)?[^@\s]+@[^@\s]+\.[^@\s]+>?, set bounds[:, i] to the address.

    A Gmail address is shortened in place, towards its domain.
    """
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        if start < end and data[end - 1] == 62:
            end -= 1
            opening = start
            while opening < end and data[opening] != 60:
                opening += 1
            start = min(opening + 1, end)
        if _spells(data, start, min(start + len(mailto), end), mailto):
            start += len(mailto)
        at, dot, ats, spaces = start, start, 0, 0
        for place in range(start, end):
            byte = data[place]
            spaces += byte <= 32
            if byte == 64:
                at, ats = place, ats + 1
            elif byte == 46 and place < end - 1:
                dot = place
        if ats != 1 or spaces or not start < at < dot - 1:
            continue
        if _spells(data, at, end, gmail) or _spells(data, at, end, googlemail):
            tag = start
            while tag < at and data[tag] != 43:
                tag += 1
            first = at
            for place in range(tag - 1, start - 1, -1):
                if data[place] != 46:
                    first -= 1
                    data[first] = data[place]
            if first == at:
                continue
            start = first
        bounds[0, row], bounds[1, row] = start, end
