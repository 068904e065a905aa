"""The table of kinds that a key column can be given, as in `mobile:phone`. `keys.kinds` says how to add one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hint:
    """An option that belongs to one kind, and the sentence that recommends it, with {} for the option and example."""

    option: str
    example: str
    sentence: str


@dataclass(frozen=True)
class Kind:
    #: The module in keys/kinds/. None for the kind that applies no rule at all.
    module: str | None
    #: When two values are equal, for the report.
    rule: str
    #: What every value must be. None if any text will do, so that no value is unreadable.
    holds: str | None = None
    hint: Hint | None = None
    #: Whether a fraction of zeros is always an export's doing, and so must not be read as more digits.
    numeric: bool = False
    #: Whether a timestamp counts as its calendar day in its own zone.
    by_day: bool = False


DEFAULT_RULE = (
    "Outer spaces, invisible characters and spreadsheet guards don't matter, "
    "nor does letter case in an e-mail address, a UUID or a digest."
)

KINDS = {
    "exact": Kind(None, "The text as it stands."),
    "nocase": Kind("nocase", "Outer spaces and letter case don't matter."),
    "int": Kind("integers", "A whole number, however it is written.", "a whole number", numeric=True),
    "phone": Kind(
        "phones",
        "A phone number with its country code, however it is written.",
        "a phone number",
        Hint("region", "GB", "Numbers without a country code need a region, as in {}."),
        numeric=True,
    ),
    "date": Kind(
        "dates",
        "The calendar day, however it is written.",
        "a date",
        Hint("date_format", "%d/%m/%y", "An unusual spelling or a two-digit year needs its format, as in {}."),
        numeric=True,
        by_day=True,
    ),
    "email": Kind(
        "emails", "Letter case doesn't matter, nor do dots and +tags in a Gmail address.", "an e-mail address"
    ),
    "name": Kind("names", "Letter case, accents, spaces and punctuation don't matter."),
    "code": Kind("codes", "Only letters and digits count, in any case."),
}
