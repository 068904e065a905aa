"""Whether most keys of a column without a kind are formatted phone numbers or dates, judged on a sample."""

import re

from blindalign.keys.kinds.dates import layout_of, read_dates
from blindalign.keys.survey import Survey
from blindalign.keys.texts import Texts, digit_shape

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


def kind_needed(sample: list[bytes]) -> str | None:
    """The kind without which most of these keys would lose their matches."""
    sample = list(filter(None, sample))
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
    texts = [text for text in texts if layout_of(digit_shape(text))]
    dates = read_dates(Texts.from_list(texts), None, Survey()).to_list() if texts else []
    return sum(b"18" <= date < b"22" for date in dates)
