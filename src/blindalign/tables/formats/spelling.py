"""How typed values are spelled in formats that lack their type: delimited text, JSON Lines and workbooks."""

import io
import re
import secrets
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.tables.rows.frames import or_refuse, side_by_side
from blindalign.tables.rows.nesting import changed, leaf_types, leaves

UNSPELLABLE = "A value, such as an infinite date, cannot be written as text.", "Write .parquet or .arrow instead."
#: Polars spells dates up to about this many days from 1970, and panics beyond.
_MOST_DAYS = 95_000_000
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
#: Until then, some zones were not a whole number of minutes from UTC.
_WHOLE_MINUTES_FROM = (date(1972, 2, 1) - date(1970, 1, 1)).days
#: Stands before a number that passes through Polars as a string. No cell holds it by chance.
_MARK = secrets.token_hex(16)
_MARKED = f'"{_MARK}([^"]*)"'
_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity"}


def delimited(frame: pl.DataFrame, separator: str) -> np.ndarray:
    """A frame's rows as delimited text, without a header."""

    def write() -> np.ndarray:
        text = io.BytesIO()
        plain = all(isinstance(dtype, pl.String) for dtype in frame.dtypes)
        flat = frame if plain else side_by_side([flattened(column) for column in frame])
        # A lone null would be a blank line, which readers skip.
        flat.write_csv(text, include_header=False, separator=separator, null_value='""' if frame.width == 1 else "")
        return np.frombuffer(text.getvalue(), np.uint8)

    return or_refuse(write, *UNSPELLABLE)


def json_lines(frame: pl.DataFrame) -> np.ndarray:
    """A frame's rows as JSON objects."""

    def write() -> np.ndarray:
        stream = io.BytesIO()
        columns, marked = zip(*map(_for_json, frame), strict=True)
        side_by_side(columns).write_ndjson(stream)
        text = re.sub(_MARKED.encode(), rb"\1", stream.getvalue()) if any(marked) else stream.getvalue()
        return np.frombuffer(text, np.uint8)

    return or_refuse(write, *UNSPELLABLE)


def flattened(column: pl.Series) -> pl.Series:
    """Values that a cell cannot hold become text: bytes in hex, durations as ISO 8601, and nested values as JSON."""
    dtype = column.dtype
    if isinstance(dtype, pl.String) or dtype.is_numeric():
        return column
    # Polars would take a name such as `^x$` for a pattern.
    name, column = column.name, column.alias("v")
    if dtype.is_extension():
        return flattened(column.ext.storage()).alias(name)
    if dtype == pl.Duration:
        return column.dt.to_string("iso").alias(name)
    values, marked = _for_json(column)
    if not dtype.is_nested():
        return values.alias(name)
    text = values.to_frame().to_struct().struct.json_encode()
    text = text.str.strip_prefix('{"v":').str.strip_suffix("}").set(column.is_null(), None)
    return (text.str.replace_all(_MARKED, "$1") if marked else text).alias(name)


def _for_json(column: pl.Series) -> tuple[pl.Series, bool]:
    """The column in types that Polars writes as JSON without loss, and whether it now has marked numbers."""
    dtype = column.dtype
    if isinstance(dtype, pl.String) or dtype.is_integer():
        return column, False
    while any(leaf.is_extension() for leaf in leaf_types(column.dtype)):
        column = changed(column, lambda values, dtype: values.ext.storage() if dtype.is_extension() else None)
    found, marked = leaves(column.alias("v")), False

    def change(values: pl.Expr, dtype: Any) -> pl.Expr | None:
        nonlocal marked
        leaf = next(found)
        if dtype.is_float() and not leaf.is_finite().all():
            # JSON has no such numbers, and Polars would write null.
            marked, text = True, values.cast(pl.String)
            return pl.when(values.is_finite()).then(_MARK + text).otherwise(text.replace(_NOT_FINITE))
        if dtype in (pl.Date, pl.Datetime):
            return _moments(values, leaf)
        return values.bin.encode("hex") if dtype == pl.Binary else None

    column = changed(column, change, for_json=True)
    return column, marked


def _moments(values: pl.Expr, leaf: pl.Series) -> pl.Expr | None:
    dtype: Any = leaf.dtype
    ticks: Any = leaf.to_physical()
    if ticks.null_count() == len(ticks):
        return None
    day = _TICKS_A_DAY[dtype.time_unit] if dtype == pl.Datetime else 1
    earliest, latest = ticks.min() // day, ticks.max() // day
    if max(-earliest, latest) > _MOST_DAYS:
        raise InputError(*UNSPELLABLE)
    if not getattr(dtype, "time_zone", None) or earliest >= _WHOLE_MINUTES_FROM:
        return None
    # Polars rounds an offset to minutes, which would name another moment. Those moments are written in UTC.
    odd = values.dt.base_utc_offset().dt.total_seconds() % 60 != 0
    if not (leaf.dt.base_utc_offset().dt.total_seconds() % 60).sum():
        return None
    spelled = f"%Y-%m-%dT%H:%M:%S%.{ {'ms': 3, 'us': 6, 'ns': 9}[dtype.time_unit] }f%z"
    in_utc = values.dt.convert_time_zone("UTC")
    return pl.when(odd).then(in_utc.dt.to_string(spelled)).otherwise(values.dt.to_string(spelled))
