"""The kind `date`. Each shape is read once, to find where its fields stand; the digits are then read as arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from blindalign.errors import InputError, spell
from blindalign.keys.survey import Question, Seen, Survey
from blindalign.keys.texts import Texts
from blindalign.options import KeyOptions

#: In English, French, German, Spanish, Italian, Portuguese and Dutch. Any clear start of three letters will do.
_MONTHS = (
    "january janvier januar jänner enero gennaio janeiro januari",
    "february février februar febrero febbraio fevereiro februari",
    "march mars märz mrz marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december décembre dezember diciembre dicembre dezembro",
)
_DAYS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0])
_LONGEST = 80

# These patterns match shapes, in which every digit is 9. Spaces and marks after a name are optional.
_GAP, _LOOSE_GAP = r"(?:\s*[-/.,]\s*|\s+)", r"(?:\s+(?:of|de)\s+|[-/.,\s]*)"
_YEAR, _MONTH, _DAY = "(?P<year>9999)", "(?P<month>99?)", "(?P<day>99?)"
_NAME, _NTH = r"(?P<name>[^\W\d_]{3,10}?)", "(?:st|nd|rd|th|er)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
_ZONE = r"(?:\s*(?:z|[a-z]{3,4})?(?:[+-]99?(?::?99)?)?)"
_TIME = rf"(?:(?:t|,?\s+|:)(?:99?:99(?::99)?|999999)(?:[.,]9+)?(?:\s*[ap]\.?m\.?)?{_ZONE}|z|[+-]99:99)?"
_SPELLINGS = (
    f"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}",
    f"{_YEAR}(?P<month>99)(?P<day>99)",
    rf"{_YEAR}\s*[年년]\s*{_MONTH}\s*[月월]\s*{_DAY}\s*[日号號일]?",
    f"(?P<either>){_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
    f"{_DAY}{_NTH}{_LOOSE_GAP}{_NAME}{_LOOSE_GAP}{_YEAR}",
    f"{_NAME}{_LOOSE_GAP}{_DAY}{_NTH}{_GAP}{_YEAR}",
    f"{_YEAR}{_LOOSE_GAP}{_NAME}{_LOOSE_GAP}{_DAY}",
)
_CODES = {
    **{"%Y": _YEAR, "%y": "(?P<year>99)", "%m": _MONTH, "%d": _DAY, "%e": _DAY, "%b": _NAME, "%B": _NAME},
    **dict.fromkeys(("%H", "%I", "%M", "%S"), "99?"),
    **dict.fromkeys(("%a", "%A", "%p", "%Z"), r"[^\W\d_]+"),
    **{"%f": "9+", "%z": _ZONE, "%%": "%"},
}
_FIELDS = {"%Y": "year", "%y": "year", "%m": "month", "%b": "month", "%B": "month", "%d": "day", "%e": "day"}
_LETTER_CODES = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "DD": "%d", "D": "%d"}


@dataclass(frozen=True)
class Layout:
    """The places of a shape's digits. A named month is its number. With `either`, day and month may be swapped."""

    year: range
    month: range | int
    day: range
    either: bool


def check(options: KeyOptions) -> None:
    patterns(options.date_format)


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    return read_dates(texts, options.date_format, survey)


def read_dates(texts: Texts, date_format: str | None, survey: Survey) -> Texts:
    """The trimmed texts as YYYY-MM-DD, and blank where one is not a date."""
    year, month, day = np.zeros((3, len(texts)), np.int32)
    either = np.zeros(len(texts), bool)
    for shape, rows in texts.by_shape():
        if layout := layout_of(shape, date_format):
            years = texts.number_at(rows, layout.year)
            # As strptime has it, 69 is 1969 and 68 is 2068.
            year[rows] = years if len(layout.year) == 4 else years + np.where(years < 69, 2000, 1900)
            month[rows] = layout.month if isinstance(layout.month, int) else texts.number_at(rows, layout.month)
            day[rows], either[rows] = texts.number_at(rows, layout.day), layout.either
    real = _is_real(year, month, day)
    if either.any():
        swapped = either & _is_real(year, day, month)
        survey.count(Seen.DAY_FIRST, either & real & ~swapped)
        survey.count(Seen.MONTH_FIRST, swapped & ~real)
        if survey.count(Seen.EITHER_FIRST, swapped & real & (day != month)) and survey.answer(Question.DAY_FIRST):
            swapped &= ~real
        month, day, real = np.where(swapped, day, month), np.where(swapped, month, day), real | swapped
    return Texts.from_numbers((year * 10_000 + month * 100 + day) * real, b"0000-00-00")


def layout_of(shape: bytes, date_format: str | None = None) -> Layout | None:
    """Where the fields stand in texts of this shape, or None if it is no date's."""
    text = shape.decode() if len(shape) <= _LONGEST and b"99" in shape else ""
    for pattern in patterns(date_format):
        if match := pattern.fullmatch(text):
            break
    else:
        return None

    def places(name: str) -> range:
        return range(*(len(text[:at].encode()) for at in match.span(name)))

    fields = match.groupdict()
    month = _month_named(fields["name"].lower()) if "name" in fields else places("month")
    return Layout(places("year"), month, places("day"), "either" in fields) if month else None


@lru_cache
def patterns(date_format: str | None) -> Sequence[re.Pattern[str]]:
    """The spellings to try. A stated format comes first, and replaces the one that could go either way."""
    spellings = list(_SPELLINGS)
    if date_format is not None:
        spellings = [_from_format(date_format), *(known for known in spellings if "either" not in known)]
    return [re.compile(rf"{_WEEKDAY}{spelling}\.?{_TIME}", re.IGNORECASE) for spelling in spellings]


def _from_format(date_format: str) -> str:
    if "%" not in date_format:
        date_format = re.sub("|".join(_LETTER_CODES), lambda code: _LETTER_CODES[code[0]], date_format.upper())
    date_format = date_format.replace("%-", "%").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    tokens = re.findall(r"%.?|[-/.,\s]+|.", date_format)
    fields = sorted(_FIELDS[token] for token in tokens if token in _FIELDS)
    if fields != ["day", "month", "year"] or any(token[0] == "%" and token not in _CODES for token in tokens):
        raise InputError(
            f"{spell('date_format')} needs one day (%d), one month (%m or %b) and one year (%Y or %y).",
            f"Write it as in %d/%m/%Y. It knows the codes {' '.join(_CODES)}.",
        )
    pieces = [
        _CODES.get(token) or (r"[-/.,\s]+" if token[0] in "-/., " else re.escape(re.sub(r"\d", "9", token)))
        for token in tokens
    ]
    # Without a mark between two numbers, only their full width tells where one ends.
    touching = re.search("%[Yymde]%[Yymde]", date_format)
    return "".join(pieces).replace("99?", "99") if touching else "".join(pieces)


def _month_named(name: str) -> int:
    found = [number for number, names in enumerate(_MONTHS, 1) if f" {name}" in f" {names}"]
    return found[0] if len(found) == 1 else 0


def _is_real(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    real = (year > 0) & (day > 0) & (day <= _DAYS.take(month, mode="clip"))
    leap_days = np.flatnonzero((month == 2) & (day == 29))
    years = year[leap_days]
    real[leap_days] = (years > 0) & (years % 4 == 0) & ((years % 100 != 0) | (years % 400 == 0))
    return real
