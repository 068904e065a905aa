"""Rows that have been read but not yet encoded: numbers, texts and empty cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from blindalign.options.declaring import Options
from blindalign.training.columns.keywords import CellKeywords

if TYPE_CHECKING:
    import polars as pl


class CellOptions(Options, keywords=CellKeywords):
    """What a table's cells cannot say for themselves."""


@dataclass
class Cells:
    """Some rows of the columns that a model may use."""

    names: Sequence[str]
    #: Rows by columns, as float64 with each column contiguous. NaN is an empty cell, and all of a column of categories.
    values: np.ndarray
    #: Each column of categories, by its place. Null is an empty cell.
    texts: dict[int, "pl.Series"] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def numbers_of(self, name: str) -> np.ndarray:
        return self.values[:, self._places[name]]

    def texts_of(self, name: str) -> "pl.Series":
        return self.texts[self._places[name]]

    def take(self, rows: np.ndarray) -> "Cells":
        """A copy of the rows at these positions, or of those that a mask marks."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        texts = {place: column.gather(rows) for place, column in self.texts.items()}
        return Cells(self.names, self.values.T.take(rows, axis=1).T, texts)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}


def joined(blocks: Sequence[Cells]) -> Cells:
    """One or more blocks of the same columns as one."""
    first = blocks[0]
    values = np.empty((sum(map(len, blocks)), len(first.names)), order="F")
    np.concatenate([block.values for block in blocks], out=values)
    if not first.texts:
        return Cells(first.names, values)
    # A coordinator that meets no category need not load Polars.
    import polars as pl

    texts = {place: pl.concat([block.texts[place] for block in blocks], rechunk=True) for place in first.texts}
    return Cells(first.names, values, texts)
