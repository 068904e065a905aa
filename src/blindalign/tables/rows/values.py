"""Columns of Python values, as JSON, SQLite and lists have them, given a type that loses nothing."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import msgspec
import polars as pl

_EXACT_IN_A_FLOAT = 2**53
_PLAIN = {str: pl.String, bool: pl.Boolean, float: pl.Float64, bytes: pl.Binary}
_PLAIN |= {date: pl.Date, datetime: pl.Datetime, time: pl.Time, timedelta: pl.Duration}


class Kinds:
    """What one column has held so far."""

    def __init__(self, is_key: bool = False) -> None:
        self._is_key = is_key
        self._types: set[type] = set()
        self._largest = 0

    def observe(self, values: Sequence[Any]) -> "Kinds":
        types = set(map(type, values))
        if int in types:
            whole = values if len(types) == 1 else [value for value in values if type(value) is int]
            self._largest = max(self._largest, max(whole), -min(whole))
        self._types |= types - {type(None)}
        return self

    @property
    def dtype(self) -> Any:
        """None for a column that only text can hold: one of mixed types, huge integers or nested values."""
        types = self._types or {str}
        if types == {int}:
            return pl.Int64 if self._largest < 2**63 else None
        if types == {int, float}:
            # As a float, the key 250 beside 250.1 would be spelled 250.0.
            return pl.Float64 if self._largest <= _EXACT_IN_A_FLOAT and not self._is_key else None
        if types == {date, datetime}:
            return pl.Datetime
        return _PLAIN.get(next(iter(types))) if len(types) == 1 else None


def typed_series(name: str, values: Sequence[Any], dtype: Any) -> pl.Series:
    if dtype is None:
        # Among texts, a NaN stands for a missing one.
        texts = [
            None if value is None or (type(value) is float and value != value) else as_text(value) for value in values
        ]
        return pl.Series(name, texts, pl.String)
    if dtype == pl.Datetime:
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    return pl.Series(name, values, dtype)


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, bool | list | tuple | dict):
        return msgspec.json.encode(value, enc_hook=str).decode()
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_IN_A_FLOAT:
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime) else str(value)
