"""Whether most keys of a column without a kind are formatted phone numbers or dates.

This is judged on the distinct keys whose digests are smallest: a fair sample that is the same however the rows
are ordered or cut into blocks, and the whole of a small table.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.keys.kinds.dates import layout_of, read_dates
from blindalign.keys.survey import Survey
from blindalign.keys.texts import Texts, shape_of

SAMPLE_KEYS = 500
#: No phone number or date in a usual spelling is longer.
_WIDTH = 40

_PHONE = re.compile(
    rb"""(?=(?:\D*\d){8,15}\D*$)(?:
        \(?\+\d+(?:[ ().\-/]+\d+)+                  # +44 20 7946 0958
      | [\d -]{0,5}\(\d{2,5}\)[\d .-]+              # (202) 555-0143
      | (?:\d{1,4}[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}  # 1-202-555-0143
      | (?:86[ -])?1\d\d[ -]\d{4}[ -]\d{4}          # 138 0013 8000
      | [6-9]\d{4}[ ]\d{5}                          # 98765 43210
      | (?=(?:\D*\d){10})00?[1-9]\d{0,3}(?:(?:[ ./-]|[ ][/-][ ])\d{2,8})+  # 020 7946 0958
    )""",
    re.VERBOSE,
)
_ISO_DATE = re.compile(rb"\d{4}-\d\d-\d\d|\d{8}")
_SHORT_YEAR = re.compile(rb"^(\d\d?/\d\d?/|\d\d([.-])\d\d\2|\d\d?[- ][A-Za-z]{3}[- ])(?=\d\d(?: |$))")


@dataclass(frozen=True, repr=False)
class Sample:
    """The top words of the sampled digests, and for each its text in every column (empty if long, or with a kind)."""

    ranks: np.ndarray
    texts: np.ndarray


def draw_sample(digests: np.ndarray, columns: Sequence[Texts | None]) -> Sample:
    ranks = digests[:, 0]
    # Nearly always, the keys under this limit are enough, which saves sorting them all.
    for limit in (2**64 * 2 * SAMPLE_KEYS // max(len(ranks), 2 * SAMPLE_KEYS + 1), 2**64 - 1):
        rows = np.flatnonzero((ranks <= limit) & (ranks != 0))
        rows = rows[np.unique(ranks[rows], return_index=True)[1][:SAMPLE_KEYS]]
        if len(rows) == SAMPLE_KEYS:
            break
    texts = np.zeros((len(rows), len(columns), _WIDTH), np.uint8)
    for index, column in enumerate(columns):
        if column is not None and len(rows):
            places, ends = column.starts[rows, None] + np.arange(_WIDTH), column.ends[rows, None]
            texts[:, index] = column.data.take(places, mode="clip") * ((places < ends) & (ends <= places[:, -1:] + 1))
    return Sample(ranks[rows], texts.view(f"S{_WIDTH}")[:, :, 0])


def merge_samples(samples: Sequence[Sample], column: int) -> list[bytes]:
    if not samples:
        return []
    chosen = np.unique(np.concatenate([sample.ranks for sample in samples]), return_index=True)[1][:SAMPLE_KEYS]
    return np.concatenate([sample.texts[:, column] for sample in samples])[chosen].tolist()


def kind_needed(sample: list[bytes]) -> str | None:
    """The kind without which most of these keys would lose their matches."""
    texts = [text for text in sample if not text.isdigit() and text[-1:].strip() and b"@" not in text]
    for kind, count in (("date", _count_dates), ("phone", _count_phones)):
        if 2 * len(texts) > len(sample) and 2 * count(texts) > len(sample):
            return kind
    return None


def _count_phones(texts: list[bytes]) -> int:
    plain = (re.sub("[\u00a0\u202f\u2010-\u2015]", " ", text.decode()).encode() for text in texts)
    return sum(bool(_PHONE.fullmatch(text)) for text in plain)


def _count_dates(texts: list[bytes]) -> int:
    texts = [_SHORT_YEAR.sub(rb"\g<1>20", text) for text in texts if not _ISO_DATE.match(text)]
    texts = [text for text in texts if layout_of(shape_of(text))]
    dates = read_dates(Texts.from_list(texts), None, Survey()).to_list() if texts else []
    return sum(b"18" <= date < b"22" for date in dates)
