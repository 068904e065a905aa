"""A typed column as the text that an export of it would show, so that the type never changes a digest."""

import polars as pl

from blindalign.errors import InputError, spell
from blindalign.keys.survey import Question, Seen, Survey

#: From here on, a float of each width no longer tells neighbouring integers apart.
_EXACT_BELOW = {pl.Float16: 2**11, pl.Float32: 2**24, pl.Float64: 2**53}
#: A version from 1 to 8, and the variant of RFC 9562.
_UUID = r"^[0-9a-f]{12}[1-8][0-9a-f]{3}[89ab][0-9a-f]{15}$"
_NIL_AND_MAX = ["0" * 32, "f" * 32]
#: In hex, the byte sequences of RFC 3629, less the ASCII control characters that are not white space.
_PRINTABLE_UTF8 = (
    "^(?:0[9ad]|[2-6].|7[^f]|(?:c[2-9a-f]|d.)T|e0[ab].T|ed[89].T|e[1-9abcef]TT|f0[9ab].TT|f[1-3]TTT|f48.TT)*$"
).replace("T", "[89ab].")


def as_text(series: pl.Series, survey: Survey) -> pl.Series:
    """The column as strings. What depends on the whole column is counted in `survey`, and asked of it."""
    if series.dtype.is_extension():
        series = series.ext.storage()
    dtype = series.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
        raise InputError(
            f"The column {series.name!r} has the type {dtype.base_type()}, which cannot be a key.",
            f"Give {spell('key')} a column of text, numbers or dates.",
        )
    if dtype.is_float():
        return _floats(series.fill_nan(None), survey)
    if dtype == pl.Datetime:
        return _moments(series, survey)
    if dtype == pl.Time:
        return series.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Binary:
        return _bytes(series, survey)
    return series.cast(pl.String)


def _floats(series: pl.Series, survey: Survey) -> pl.Series:
    inexact = (series.abs() >= _EXACT_BELOW[series.dtype.base_type()]).fill_null(False)  # type: ignore[index]
    if survey.count(Seen.INEXACT_FLOAT, inexact.to_numpy()):
        series = series.set(inexact, None)
    return series.cast(pl.String)


def _moments(series: pl.Series, survey: Survey) -> pl.Series:
    """Dates if all fall at midnight, as pandas and spreadsheets hold dates. Otherwise times, in UTC if zoned."""
    survey.count(Seen.TIME_OF_DAY, (series.dt.time().to_physical() != 0).fill_null(False).to_numpy())
    if survey.answer(Question.ALL_MIDNIGHTS):
        return series.dt.date().cast(pl.String)
    if getattr(series.dtype, "time_zone", None):
        return series.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%d %H:%M:%S%.f+00:00")
    return series.dt.to_string("%Y-%m-%d %H:%M:%S%.f")


def _bytes(series: pl.Series, survey: Survey) -> pl.Series:
    """Text if all are text, as old Parquet writers hold it. Otherwise UUIDs if nearly all are UUIDs, or else hex."""
    hexadecimal = series.bin.encode("hex")
    survey.count(Seen.NOT_TEXT, (~hexadecimal.str.contains(_PRINTABLE_UTF8)).fill_null(False).to_numpy())
    hexadecimal = hexadecimal.fill_null("")
    sixteen, versioned = hexadecimal.str.len_bytes() == 32, hexadecimal.str.contains(_UUID)
    survey.count(Seen.NOT_16_BYTES, (~sixteen & (hexadecimal != "")).to_numpy())
    survey.count(Seen.UUID, versioned.to_numpy())
    survey.count(Seen.NOT_UUID, (sixteen & ~versioned & ~hexadecimal.is_in(_NIL_AND_MAX)).to_numpy())
    if survey.answer(Question.ALL_TEXT):
        return series.cast(pl.String)
    if survey.answer(Question.UUIDS):
        return hexadecimal.str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return hexadecimal
