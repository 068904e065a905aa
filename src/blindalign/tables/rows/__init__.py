"""`Rows`: a block of a table's rows, whatever format it came in. Readers make them, and writers render them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from blindalign.tables.rows.numbering import Span

if TYPE_CHECKING:
    import polars as pl

SAMPLE_INDEX = "sample_index"


class Rows(ABC):
    """Rows never change. They can be pickled, and spilled by an engine."""

    #: Set by `Piece.load`, for the driver's Numbering.
    span: Span
    #: The format whose lines these rows are held as, if any.
    held_as: str | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns."""

    @abstractmethod
    def take(self, indices: np.ndarray) -> "Rows": ...

    @abstractmethod
    def frame(self, columns: Sequence[int | str] | None = None) -> "pl.DataFrame":
        """Some columns, each once, by index or by their name in `Source.names`; or all of them.

        Delimited text gives strings, with null for a cell that holds nothing, not even quotes.
        """

    @abstractmethod
    def followed_by(self, others: Sequence[Any]) -> "Rows":
        """These rows and then those of other blocks of the same table."""

    def text_column(self, column: int) -> tuple[np.ndarray, np.ndarray] | None:
        """For delimited text, a column's cells as valid UTF-8: new uint8 data, and int64 offsets[n + 1] into it."""
        return None

    def verbatim(self, format: str, numbers: np.ndarray | None, name: str = SAMPLE_INDEX) -> np.ndarray | None:
        """The rows as bytes of that format, or None if that needs a frame. `numbers` become a first column `name`."""
        return None

    def as_written(self) -> "pl.DataFrame":
        """`frame` for delimited output: a number is text where its type would spell it otherwise than the input."""
        return self.frame()

    def compact(self) -> "Rows":
        """The same rows, sharing no memory with the block that they were taken from."""
        return self


def concatenate(blocks: Sequence[Rows]) -> Rows:
    """Blocks of one table as one block."""
    return blocks[0].followed_by(blocks[1:]) if len(blocks) > 1 else blocks[0]


def indices_of(columns: Sequence[int | str] | None, names: Sequence[str]) -> list[int]:
    """The positions that the argument of `Rows.frame` stands for."""
    if columns is None:
        return list(range(len(names)))
    return [names.index(column) if isinstance(column, str) else column for column in columns]
