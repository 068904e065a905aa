"""Python objects as a Source: Polars, pandas and Arrow tables, their single columns, lists and arrays."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.tables.headers import numbered
from blindalign.tables.rows import Rows, indices_of
from blindalign.tables.rows.frames import FrameRows, LoadedPiece, is_known_zone, or_refuse, side_by_side
from blindalign.tables.rows.nesting import uuids_as_text
from blindalign.tables.rows.numbering import Origin, Span
from blindalign.tables.rows.values import Kinds, typed_series
from blindalign.tables.source import Source


@dataclass(frozen=True)
class _View:
    """What the pipeline needs of an object. With no `columns`, it is `width` unnamed ones."""

    columns: Sequence[Any] | None
    column: Callable[[int], pl.Series]
    take: Callable[[np.ndarray], Any]
    width: int = 1


class ObjectSource(Source):
    """Converts a column only when it is asked for, which for an alignment means the keys alone."""

    in_memory = True

    def __init__(self, table: Any, wanted: Sequence[str]) -> None:
        if isinstance(table, pl.LazyFrame):
            table = or_refuse(table.collect, "The lazy frame fails.", "Call its collect() yourself to see why.")
        self._view = view = _view(table)
        self._count = len(table)
        self._converted: dict[int, pl.Series] = {}
        self._lock = threading.Lock()
        unnamed = list(wanted) if len(set(wanted)) == view.width and not all(map(str.isdigit, wanted)) else None
        columns = (unnamed or numbered(view.width)) if view.columns is None else list(map(str, view.columns))
        super().__init__(columns, estimated_bytes=16 * self._count * len(columns))

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[LoadedPiece]:
        step = max(1, block_bytes // max(40, 8 * len(self.columns)))
        for start in range(0, max(self._count, 1), step):
            rows = _Stretch(self, start, min(step, self._count - start))
            rows.span = Span(Origin(None, None if start else 0), len(rows))
            yield LoadedPiece(rows)

    def take(self, positions: np.ndarray) -> Any:
        return self._view.take(positions)

    def series(self, column: int) -> pl.Series:
        # The whole column at once, so that every block agrees on its type.
        with self._lock:
            if column not in self._converted:
                name = self.names[column]
                refusal = (
                    f"The column {name!r} holds text that is not valid Unicode, times of mixed zones, "
                    "or a type that is not supported.",
                    "Convert it first.",
                )
                self._converted[column] = or_refuse(lambda: self._view.column(column), *refusal).alias(name)
            return self._converted[column]


@dataclass(eq=False, repr=False)
class _Stretch(Rows):
    """Consecutive rows of the caller's object. They cost no memory of their own, so they never spill."""

    source: ObjectSource
    start: int
    count: int

    def __len__(self) -> int:
        return self.count

    @property
    def nbytes(self) -> int:
        return 0

    @property
    def width(self) -> int:
        return len(self.source.names)

    def frame(self, columns: Sequence[int | str] | None = None) -> pl.DataFrame:
        chosen = indices_of(columns, self.source.names)
        return side_by_side([self.source.series(i).slice(self.start, self.count) for i in chosen])

    def take(self, indices: np.ndarray) -> Rows:
        return FrameRows(self.frame()).take(indices)

    def followed_by(self, others: Sequence[Rows]) -> Rows:
        return FrameRows(self.frame()).followed_by([FrameRows(rows.frame()) for rows in others])

    def __reduce__(self) -> tuple[Any, ...]:
        rows = FrameRows(self.frame())
        rows.span = self.span
        return rows.__reduce__()


def _view(table: Any) -> _View:
    library, kind = type(table).__module__.partition(".")[0], {cls.__name__ for cls in type(table).__mro__}
    if isinstance(table, pl.DataFrame):
        return _View(table.columns, lambda i: _plain(table.to_series(i)), table.__getitem__)
    if isinstance(table, pl.Series):
        return _View(None, lambda _: _plain(table), table.gather)
    if "NDFrame" in kind and table.ndim == 2:
        return _pandas_view(table)
    if "NDFrame" in kind or library == "pandas":
        return _View(None, lambda _: _from_pandas(table), table.take)
    if library == "pyarrow" and hasattr(table, "column_names"):
        return _View(table.column_names, lambda i: _from_arrow(table.column(i)), table.take)
    if library == "pyarrow" and kind & {"Array", "ChunkedArray"}:
        return _View(None, lambda _: _from_arrow(table), table.take)
    if isinstance(table, np.ndarray) and table.ndim in (1, 2):
        return _array_view(table)
    if isinstance(table, list | tuple | range):
        return _sequence_view(table)
    raise InputError(
        f"A {type(table).__name__} is not a table.", "Pass a path, a Polars, pandas or Arrow table, or a list or array."
    )


def _pandas_view(table: Any) -> _View:
    """A named level of the index counts as a column, since a key is often set as the index."""
    levels = [name for name in table.index.names if name is not None and name not in table.columns]

    def column(i: int) -> pl.Series:
        return _from_pandas(
            table.index.get_level_values(levels[i]) if i < len(levels) else table.iloc[:, i - len(levels)]
        )

    return _View([*levels, *table.columns], column, table.take)


def _array_view(table: np.ndarray) -> _View:
    if fields := table.dtype.names:
        return _View(fields, lambda i: _from_array(table[fields[i]]), table.__getitem__)
    grid = table if table.ndim == 2 else table[:, None]
    return _View(None, lambda i: _from_array(grid[:, i]), table.__getitem__, grid.shape[1])


def _sequence_view(table: Sequence[Any]) -> _View:
    def take(positions: np.ndarray) -> Any:
        return (tuple if isinstance(table, tuple) else list)(map(table.__getitem__, positions.tolist()))

    if not table or not isinstance(table[0], dict | tuple | list):
        return _View(None, lambda _: _from_values(list(table)), take)
    if all(isinstance(row, dict) for row in table):
        names = list({name: None for row in table for name in row})
        return _View(names, lambda i: _from_values([row.get(names[i]) for row in table]), take)
    for number, row in enumerate(table, 1):
        if not isinstance(row, tuple | list) or len(row) != len(table[0]):
            raise InputError(f"Row {number} of the list differs from the first in its form.", "Make the rows alike.")
    return _View(None, lambda i: _from_values([row[i] for row in table]), take, len(table[0]))


def _from_pandas(column: Any) -> pl.Series:
    import pandas as pd

    column = pd.Series(column, name="", copy=False)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iubf":
        return _from_array(column.to_numpy())
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype):
        return _from_values(column.astype(object).where(column.notna(), None).tolist())
    if isinstance(column.dtype, pd.CategoricalDtype) and not pd.api.types.is_string_dtype(column.cat.categories):
        codes = pl.Series(column.cat.codes.to_numpy(np.int64)).replace(-1, None)
        return _from_pandas(column.cat.categories).gather(codes)
    if isinstance(column.dtype, pd.ArrowDtype | pd.DatetimeTZDtype):
        import pyarrow

        return _from_arrow(pyarrow.array(column))
    return pl.Series(column)


def _from_arrow(column: Any) -> pl.Series:
    """As the same column would be read from an Arrow file."""
    import pyarrow as pa

    if pa.types.is_timestamp(column.type) and not is_known_zone(column.type.tz):
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    # Polars would panic.
    if any(pa.types.is_decimal256(leaf) for leaf in _arrow_leaves(column.type)):
        raise TypeError("Polars has no such type")
    marks = [getattr(leaf, "extension_name", "") == "arrow.uuid" for leaf in _arrow_leaves(column.type)]
    return uuids_as_text(pl.Series(column), marks) if any(marks) else pl.Series(column)


def _arrow_leaves(dtype: Any) -> Iterator[Any]:
    if not dtype.num_fields:
        yield dtype
    for index in range(dtype.num_fields):
        yield from _arrow_leaves(dtype.field(index).type)


def _from_array(array: np.ndarray) -> pl.Series:
    if array.dtype.kind in "iubf":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False), nan_to_null=True)
    if array.dtype.kind == "M":
        return pl.Series(array if np.datetime_data(array.dtype)[0] in ("D", "ms", "ns") else array.astype("M8[us]"))
    return _from_values(array.tolist())


def _from_values(values: list[Any]) -> pl.Series:
    types = set(map(type, values))
    if not types <= {str, int, float, type(None)}:
        values = [_unwrapped(value) for value in values]
        types = set(map(type, values))
    if {kind.__name__ for kind in types} - {"NoneType"} in ({"datetime"}, {"Timestamp"}):
        return pl.Series(values)
    return typed_series("", values, Kinds().observe(values).dtype)


def _unwrapped(value: Any) -> Any:
    """A NumPy scalar as a Python one, and each library's marker of a missing value as None."""
    value = value.item() if isinstance(value, np.generic) else value
    missing = type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value)
    return None if missing else value


def _plain(series: pl.Series) -> pl.Series:
    return _from_values(series.to_list()) if series.dtype == pl.Object else series


def with_first_column(table: Any, name: str, values: np.ndarray) -> Any:
    """`table` is a new object, from `take`. A list, array or single column has no room for another, and stays so."""
    if isinstance(table, pl.DataFrame):
        return table.insert_column(0, pl.Series(name, values))
    if hasattr(table, "iloc") and table.ndim == 2:
        table.insert(0, name, values)
    elif hasattr(table, "add_column"):
        import pyarrow

        return table.add_column(0, name, pyarrow.array(values))
    return table
