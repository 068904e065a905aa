"""What one cell's text means: a number as people write it, a category in its one spelling, or nothing.

A cell alone may not tell: `1,250` is 1250 or 1.25. `read_numbers` then gives both readings, and `survey` chooses
between them once it has seen the whole column.
"""

import hashlib
from collections.abc import Sequence
from enum import IntEnum

import polars as pl

from blindalign.keys.nulls import NULL_MARKERS, PUNCTUATION_ALONE
from blindalign.training.columns.names import LONGEST_CATEGORY

#: A number whose one mark stands before three digits, so that it could be a decimal mark or part the thousands.
DOUBTFUL = r"^\s*[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*$"

# As spreadsheets write them in the common languages.
_TRUE = ["true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro", "истина"]
_FALSE = ["false", "falsch", "faux", "falso", "onwaar", "ложь"]
_BOOLEANS = dict.fromkeys(_TRUE, "1") | dict.fromkeys(_FALSE, "0")
#: These are booleans only where a number is wanted: among categories, F may be a sex or a grade.
_ANSWERS = dict.fromkeys(["yes", "y", "t"], "1") | dict.fromkeys(["no", "n", "f"], "0")
#: No number is called Nan or NA, so among numbers the markers count in any letter case, and so does R's.
_NO_NUMBER = ["na", *(marker.lower() for marker in NULL_MARKERS)]
#: Among categories, other punctuation may be a value: a test's + or a rating's ***.
_PLACEHOLDER = r"^[\p{Pd}\s?._/…]+$"
_MIDNIGHT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00(\.0+)?$"

_NUMBER = (
    r"^(?<open>\()?(?<sign>[-+])? ?(?<before>\p{Sc})? ?(?<inner>[-+])?(?<digits>[.,]?[0-9][0-9.,' ]*?)"
    r"(?<exponent>[eE][-+]?[0-9]+)? ?(?<after>%|\p{Sc})?(?<trailing>-)?(?<close>\))?$"
)
# The third choice is the Indian way: 12,34,567.
_WITH_POINT = r"^([0-9]*|[1-9][0-9]{0,2}([,' ][0-9]{3})+|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3})(\.[0-9]*)?$"
_WITH_COMMA = r"^([0-9]*|[1-9][0-9]{0,2}([.' ][0-9]{3})+)(,[0-9]+)?$"
_LOOKALIKES = {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
_LOOKALIKES |= dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
_LOOKALIKES |= {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%"}


class Form(IntEnum):
    """How a cell is written."""

    EMPTY = 0
    #: A number that reads the same under either decimal mark.
    WHOLE = 1
    #: A number that shows its column's decimal mark.
    POINT = 2
    COMMA = 3
    #: A number of two readings, such as 1.250 and 1,250.
    DOUBTFUL_POINT = 4
    DOUBTFUL_COMMA = 5
    BOOLEAN = 6
    TEXT = 7
    INFINITE = 8


def read_numbers(cells: pl.Series, null: Sequence[str]) -> pl.DataFrame:
    """For each text, its `form`, its value if the decimal mark is a `point` and if it is a `comma`, and its `currency`.

    A value is null where the text cannot be read that way.
    """
    frame = cells.to_frame("text").with_columns(comma=_as_float(pl.col("text").str.replace(",", ".", literal=True)))
    text = pl.col("text")
    # A table with decimal commas has one in nearly every cell, so those skip the patterns below.
    simple = pl.col("comma").is_finite() & text.str.contains(",", literal=True) & ~text.str.contains(DOUBTFUL)
    frame = frame.with_row_index().with_columns(simple=(simple & ~text.is_in(list(null))).fill_null(False))
    easy = frame.filter("simple").select(
        "index",
        form=pl.lit(Form.COMMA.value, pl.UInt8),
        point=pl.lit(None, pl.Float64),
        comma="comma",
        currency=pl.lit(None, pl.String),
    )
    if len(easy) == len(frame):
        return easy.drop("index")
    rest = frame.filter(~pl.col("simple")).select("index", "text")
    read = rest.join(_read_any(rest["text"].unique(), null), on="text").select(easy.columns)
    return pl.concat([easy, read]).sort("index").drop("index")


def _read_any(texts: pl.Series, null: Sequence[str]) -> pl.DataFrame:
    clean, point, comma = pl.col("clean"), pl.col("point"), pl.col("comma")
    frame = texts.to_frame("text").with_columns(clean=_cleaned(pl.col("text")).str.replace_many(_LOOKALIKES))
    frame = frame.with_columns(clean.str.extract_groups(_NUMBER).alias("parts")).unnest("parts")
    digits, lower = pl.col("digits"), clean.str.to_lowercase()
    signs = [pl.col(name) for name in ("open", "sign", "inner", "trailing")]
    sound = (pl.col("open").is_null() == pl.col("close").is_null()) & (
        pl.sum_horizontal(sign.is_not_null() for sign in signs) <= 1
    )
    negative = pl.any_horizontal(sign.is_in(["(", "-"]).fill_null(False) for sign in signs)
    percent = pl.col("after").eq_missing("%")
    sound &= ~(percent & pl.col("exponent").is_not_null())
    exponent = pl.when(percent).then(pl.lit("e-2")).otherwise(pl.col("exponent").fill_null(""))

    def value(pattern: str, plain: pl.Expr) -> pl.Expr:
        size = _as_float(plain + exponent)
        return pl.when(sound & digits.str.contains(pattern)).then(pl.when(negative).then(-size).otherwise(size))

    frame = frame.with_columns(
        point=value(_WITH_POINT, digits.str.replace_all("[,' ]", "")),
        comma=value(_WITH_COMMA, digits.str.replace_all("[.' ]", "").str.replace(",", ".", literal=True)),
        boolean=_as_float(lower.replace_strict(_BOOLEANS | _ANSWERS, default=None)),
    )
    forms = [
        (
            _is_empty(clean, null, PUNCTUATION_ALONE) | pl.col("text").is_in(list(null)) | lower.is_in(_NO_NUMBER),
            Form.EMPTY,
        ),
        (pl.col("boolean").is_not_null(), Form.BOOLEAN),
        (pl.coalesce(point, comma, _as_float(clean)).is_infinite(), Form.INFINITE),
        (point.is_null() & comma.is_null(), Form.TEXT),
        (comma.is_null(), Form.POINT),
        (point.is_null(), Form.COMMA),
        (point == comma, Form.WHOLE),
        (digits.str.contains(",", literal=True), Form.DOUBTFUL_COMMA),
    ]
    form = pl.coalesce(*(pl.when(test).then(form.value) for test, form in forms), Form.DOUBTFUL_POINT.value)
    filled = form != Form.EMPTY.value
    return frame.select(
        "text",
        form=form.cast(pl.UInt8),
        point=pl.when(filled).then(pl.coalesce(point, "boolean")),
        comma=pl.when(filled).then(comma),
        currency=pl.when(filled).then(pl.coalesce("before", pl.when(~percent).then("after"))),
    )


def read_categories(cells: pl.Series, null: Sequence[str] | None = ()) -> pl.Series:
    """Each cell as a category's one spelling, or null if it is empty.

    Formats differ in how they store a value, so `1`, `01`, `1.0` and `TRUE` are all `1`. Other letter case counts.
    `null` adds to the usual markers of an empty cell, and None turns them all off.
    """
    texts = (cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)).rename("text")
    distinct = texts.drop_nulls().unique()
    clean, number = pl.col("clean"), pl.col("number")
    frame = distinct.to_frame().with_columns(
        clean=_cleaned(pl.col("text")).str.normalize("NFC").str.replace(_MIDNIGHT, "$1")
    )
    dotted = pl.when(clean.str.contains(DOUBTFUL)).then(clean).otherwise(clean.str.replace(",", ".", literal=True))
    frame = frame.with_columns(number=_as_float(dotted))
    # Beyond 2^53 a float would merge codes that differ.
    exact = number.abs() < 2.0**53
    spelled = frame.select(
        pl.when(
            clean == "" if null is None else _is_empty(clean, null, _PLACEHOLDER) | number.is_in(null_numbers(null))
        )
        .then(None)
        .when(exact & (number == number.floor()))
        .then(number.cast(pl.Int64, strict=False).cast(pl.String))
        .when(exact)
        .then(number.cast(pl.String))
        .otherwise(clean.str.to_lowercase().replace_strict(_BOOLEANS, default=clean))
    ).to_series()
    if len(long := (spelled.str.len_bytes() > LONGEST_CATEGORY).arg_true()):
        spelled = spelled.scatter(long, [_shortened(text) for text in spelled.gather(long)])
    return texts.replace_strict(distinct, spelled, default=None, return_dtype=pl.String)


def null_numbers(null: Sequence[str]) -> list[float]:
    """Those of the user's markers that are numbers, such as -999. They match by value, so in typed columns too."""
    return pl.Series(null, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list() if null else []


def _cleaned(text: pl.Expr) -> pl.Expr:
    """Without invisible characters, outer spaces, and the guards that keep a spreadsheet from changing a cell."""
    bare = text.str.replace_all(r"[\p{Cf}\x00]", "").str.strip_chars()
    return bare.str.replace(r'^="(.*)"$', "$1").str.replace(r"^['`]([-+]?[0-9])", "$1")


def _is_empty(clean: pl.Expr, null: Sequence[str], marks: str) -> pl.Expr:
    markers = ["", *NULL_MARKERS, *(marker.strip() for marker in null)]
    return clean.is_in(markers) | clean.str.contains(marks)


def _as_float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _shortened(text: str) -> str:
    data = text.encode()
    return f"{data[: LONGEST_CATEGORY - 19].decode(errors='ignore')}…{hashlib.sha256(data).hexdigest()[:16]}"
