"""A block of JSON Lines. It holds the lines as they came, and makes cells of their fields only when asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
import numpy as np

from blindalign.tables.formats.jsonl import scanning
from blindalign.tables.limits import COLUMNS, check_columns
from blindalign.tables.rows import SAMPLE_INDEX, indices_of
from blindalign.tables.rows.lines import LineRows, TextRows, padded, parsed

if TYPE_CHECKING:
    import polars as pl


class ColumnType(NamedTuple):
    """The type that holds all of a field's values without loss."""

    name: Literal["String", "Boolean", "Int64", "Float64", "Decimal"]
    #: A decimal's digits after the point.
    scale: int = 0
    #: Among texts and keys, NaN is what pandas writes for a missing value.
    nan_is_null: bool = False


class Fields(NamedTuple):
    """What `scanning.find_fields` found in a block."""

    names: list[str]
    facts: np.ndarray
    values: np.ndarray
    #: The first line that has one name twice. Nothing after it has been looked at.
    repeating: int | None


def fields_of(data: np.ndarray, offsets: np.ndarray) -> Fields:
    """The fields of lines that are valid JSON objects."""
    most = int(offsets[-1]) // 4 + 1
    facts, values = np.empty((min(most, COLUMNS + 1), 6), np.int64), np.empty((most, 5), np.int32)
    slots = np.full(2 << len(facts).bit_length(), -1, np.int32)
    fault, line, known, found = scanning.find_fields(data, offsets, slots, facts, values)
    check_columns(known)
    text = data.data
    spelled = b",".join([text[start:end] for start, end in facts[:known, :2].tolist()])
    names = msgspec.json.decode(b"[%s]" % spelled)
    return Fields(names, facts[:known], values[:found], line if fault == scanning.REPEATED_NAME else None)


@dataclass(eq=False, repr=False)
class JsonRows(LineRows):
    types: Sequence[ColumnType]

    held_as = "jsonl"

    def frame(self, columns: Sequence[int | str] | None = None) -> "pl.DataFrame":
        import polars as pl

        chosen = indices_of(columns, self.names)
        kinds = (self.types[i] for i in chosen)
        dtypes = [pl.Decimal(38, kind.scale) if kind.name == "Decimal" else getattr(pl, kind.name) for kind in kinds]
        return self._frame(chosen, dtypes)

    def as_written(self) -> "pl.DataFrame":
        import polars as pl

        return self._frame(range(self.width), [pl.String] * self.width)

    def verbatim(self, format: str, numbers: np.ndarray | None, name: str = SAMPLE_INDEX) -> np.ndarray | None:
        if format == "csv":
            return self._as_csv(range(self.width)).verbatim(format, numbers)
        if format != "jsonl":
            return None
        if numbers is None:
            return self.text
        # A row with a key has a field, so a comma may follow the new one.
        lines = zip(numbers.tolist(), self.text.tobytes().splitlines(), strict=True)
        field = msgspec.json.encode(name)
        return np.frombuffer(b"".join(b"{%s:%d,%s\n" % (field, number, line[1:]) for number, line in lines), np.uint8)

    def _frame(self, chosen: Sequence[int], dtypes: Sequence[Any]) -> "pl.DataFrame":
        # A first cell that is always empty keeps a lone null apart from an empty text.
        columns = {cell: (self.names[i], dtype) for cell, (i, dtype) in enumerate(zip(chosen, dtypes, strict=True), 1)}
        return parsed(self._as_csv(chosen, 1).text, len(chosen) + 1, columns)

    def _as_csv(self, chosen: Sequence[int], empty_cells: int = 0) -> TextRows:
        fields = fields_of(self.data, self.offsets)
        cells = {self.names[i]: cell for cell, i in enumerate(chosen, empty_cells)}
        columns = np.array([cells.get(name, -1) for name in fields.names], np.int64)
        skipped = np.array([0] * empty_cells + [scanning.NAN * self.types[i].nan_is_null for i in chosen], np.int64)
        target = padded(2 * self.offsets[-1] + (len(skipped) + 2) * len(self))
        offsets = np.empty_like(self.offsets)
        scanning.as_csv(self.data, fields.values, columns, skipped, np.full_like(skipped, -1), target, offsets)
        target.resize(offsets[-1] + len(padded(0)), refcheck=False)
        return TextRows(target, offsets, [""] * empty_cells + list(cells))
