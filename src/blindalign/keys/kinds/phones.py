"""The kind `phone`: E.164 as phonenumbers reads it, asking once for all numbers of one shape and prefix.

phonenumbers only ever rewrites the start of a number, and decides how by matching its numbering plans' patterns.
So a prefix is enough once no such pattern can depend on the digits after it. Until then it is lengthened.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import phonenumbers
from phonenumbers import PhoneMetadata

from blindalign.errors import InputError, spell
from blindalign.keys.survey import Survey
from blindalign.keys.texts import Texts
from blindalign.options import KeyOptions

#: Shapes in which only the digits and a leading plus mean anything. Any other is asked about row by row.
_PLAIN = re.compile(rb"\(?\+?[9 ().\-/]{2,40}")
_MOST_DIGITS = 18
#: For so few numbers, asking is quicker than studying their prefix.
_FEW = 3
_POWERS = 10 ** np.arange(20, dtype=np.uint64)


def check(options: KeyOptions) -> None:
    if options.region is not None and options.region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise InputError(f"{spell('region')} is not a known country.", "Give a two-letter code, such as US, GB or CN.")


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    return read_phones(texts, options.region and options.region.upper())


def read_phones(texts: Texts, region: str | None) -> Texts:
    """The trimmed texts in E.164 form, and blank where one is not a possible number."""
    numbers = np.zeros(len(texts), np.uint64)
    for shape, rows in texts.by_shape():
        places = [place for place, byte in enumerate(shape) if byte == ord("9")]
        if len(rows) <= _FEW or len(places) > _MOST_DIGITS or not _PLAIN.fullmatch(shape):
            numbers[rows] = [ask(text.decode(), region) for text in texts.take(rows).to_list()]
            continue
        digits = texts.number_at(rows, places).view(np.uint64)
        order = np.argsort(digits)
        rows, digits = rows[order], digits[order]
        for run, free in _runs(digits, len(places), b"+" in shape, region):
            row = rows[run.start]
            if number := ask(texts.data[texts.starts[row] : texts.ends[row]].tobytes().decode(), region):
                numbers[rows[run]] = digits[run] % 10**free + (number - number % 10**free)
    width = len(str(numbers.max(initial=0)))
    written = Texts.from_numbers(numbers, b"+" + b"0" * width)
    starts = written.starts + (width - np.searchsorted(_POWERS, numbers, "right")) * (numbers != 0)
    written.data[starts] = ord("+")
    return Texts(written.data, starts, written.ends)


def ask(text: str, region: str | None) -> int:
    """The digits of the E.164 form, or 0. Only the length is judged, since lists of valid ranges go out of date."""
    try:
        number = phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return 0
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return 0
    return int(phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164))


def _runs(digits: np.ndarray, width: int, plus: bool, region: str | None) -> Iterator[tuple[slice, int]]:
    """Cut sorted numbers into runs that are read alike. Each comes with how many last digits pass through."""
    pending = [(0, len(digits), width)]
    while pending:
        start, stop, free = pending.pop()
        prefix = str(digits[start]).zfill(width)[: width - free]
        if free and stop - start <= _FEW:
            yield from ((slice(at, at + 1), 0) for at in range(start, stop))
        elif not free or _is_enough(prefix + "?" * free, plus, region):
            yield slice(start, stop), free
        else:
            firsts = (int(prefix or 0) * 10 + np.arange(11, dtype=np.uint64)) * 10 ** (free - 1)
            cuts = (start + np.searchsorted(digits[start:stop], firsts)).tolist()
            pending += [
                (cuts[digit], cuts[digit + 1], free - 1) for digit in range(10) if cuts[digit] < cuts[digit + 1]
            ]


class _Undecided(Exception):
    """How the number is read depends on a digit that is written as a question mark."""


def _is_enough(digits: str, plus: bool, region: str | None) -> bool:
    """Try every pattern that phonenumbers might try on these digits, whichever way its choices go."""
    home = PhoneMetadata.metadata_for_region(region) if region else None
    try:
        if plus:
            _international(digits)
        elif home:
            if dialled := _match(home.international_prefix, digits):
                _international(digits[dialled.end() :])
            if code := _match(str(home.country_code), digits):
                _is_national(home, digits)
                for rest in _national(home, digits[code.end() :]):
                    _is_national(home, rest)
                    _national(home, rest)
            _national(home, digits)
    except _Undecided:
        return False
    return True


def _international(digits: str) -> None:
    for size in (1, 2, 3):
        code = digits[:size]
        if code.isdigit() and code[0] != "0" and int(code) in phonenumbers.COUNTRY_CODE_TO_REGION_CODE:
            region = phonenumbers.region_code_for_country_code(int(code))
            _national(PhoneMetadata.metadata_for_region_or_calling_code(int(code), region), digits[size:])
            return
    raise _Undecided


def _national(plan: PhoneMetadata | None, digits: str) -> list[str]:
    """The digits with, and perhaps without, a trunk or carrier prefix."""
    trunk = _match(plan.national_prefix_for_parsing, digits) if plan else None
    if not plan or not trunk:
        return [digits]
    rule = plan.national_prefix_transform_rule
    rest = (trunk.expand(rule) if rule and trunk.groups()[-1] is not None else "") + digits[trunk.end() :]
    if rest.count("?") != digits.count("?"):
        raise _Undecided
    if _is_national(plan, digits):
        _is_national(plan, rest)
    return [digits, rest]


def _is_national(plan: PhoneMetadata, digits: str) -> bool:
    return bool(plan.general_desc and _match(f"(?:{plan.general_desc.national_number_pattern})$", digits))


def _match(pattern: str | None, digits: str) -> re.Match[str] | None:
    if not pattern:
        return None
    surely, perhaps = (reading.match(digits) for reading in _readings(pattern))
    if (surely and surely.regs) != (perhaps and perhaps.regs):
        raise _Undecided
    return surely


@lru_cache(maxsize=1024)
def _readings(pattern: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The pattern as it matches for every value of the question marks, and as it matches for some."""
    perhaps = re.sub(r"(\{[\d,]+\})|(\\d|\[[^]]+\]|\d)", lambda atom: atom[1] or rf"(?:{atom[2]}|\?)", pattern)
    return re.compile(pattern.replace(r"\d", r"[\d?]")), re.compile(perhaps)
