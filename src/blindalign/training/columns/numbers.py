"""A block of rows as float64, or the first cell that is not a finite number. No result holds a cell's text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.tables.rows.numbering import Numbering
from blindalign.training.models.model import Classes

_TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class BadCell:
    row: int
    column: int
    cause: str

    def error(self, numbering: Numbering, start: int, name: str, cure: str) -> InputError:
        return InputError(f"Column {name!r} {self.cause} in {numbering.where(start + self.row)}.\n{cure}")


def to_numbers(frame: pl.DataFrame, classes: Classes | None = None) -> np.ndarray | BadCell:
    """Rows by columns, each column contiguous. With `classes`, the last column is a label and becomes 0 or 1."""
    if classes is None and all(dtype == pl.String or dtype.is_numeric() for dtype in set(frame.dtypes)):
        # The usual case, in one call.
        block = frame.cast(pl.Float64, strict=False).to_numpy(order="fortran", writable=True)
        if np.isfinite(block).all():
            return block
    columns = frame.get_columns()
    block = np.empty(frame.shape, order="F")
    for place, column in enumerate(columns):
        is_label = classes is not None and place == len(columns) - 1
        numbers = _class_numbers(column, classes) if classes and is_label else _numbers(column)
        block[:, place] = numbers.to_numpy()
        if not (finite := np.isfinite(block[:, place])).all():
            row = int(finite.argmin())
            return BadCell(row, place, _cause(column, numbers, row, is_label))
    return block


def _numbers(column: pl.Series) -> pl.Series:
    """Null where a cell is not a number."""
    if column.dtype in _TEXT:
        text = column.cast(pl.String)
        numbers = text.cast(pl.Float64, strict=False)
        return text.str.strip_chars().cast(pl.Float64, strict=False) if numbers.has_nulls() else numbers
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)


def _class_numbers(column: pl.Series, classes: Sequence[str]) -> pl.Series:
    """Classes that are both numbers match by value, so 1.0 is 1. Others match as text."""
    values = _numbers(pl.Series(classes))
    if values.has_nulls() and (column.dtype in _TEXT or column.dtype.is_numeric() or column.dtype == pl.Boolean):
        labels, values = column.cast(pl.String).str.strip_chars(), pl.Series(classes)
        if column.dtype == pl.Boolean:
            values = values.str.to_lowercase()
    else:
        labels, values = _numbers(column), values.fill_null(np.nan)
    return pl.select(pl.when(labels == values[0]).then(0.0).when(labels == values[1]).then(1.0)).to_series()


def _cause(column: pl.Series, numbers: pl.Series, row: int, is_label: bool) -> str:
    cell = column[row]
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return "is empty"
    if is_label:
        return "holds a label outside --classes"
    if numbers[row] is not None:
        return "holds a value that is not finite"
    return (
        "holds text, not a number," if isinstance(cell, str) else f"holds a {column.dtype.base_type()}, not a number,"
    )
