"""A block of a table's rows, whatever format it came in."""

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

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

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

    def verbatim(self, kind: str, numbers: np.ndarray | None) -> np.ndarray | None:
        """The rows as bytes of that format, each after its sample index if given, where no parsing is needed."""
        return None

    def compact(self) -> "Rows":
        """The same rows, sharing no memory with the block that they were taken from."""
        return self


def concatenate(blocks: Sequence[Rows]) -> Rows:
    return blocks[0].followed_by(blocks[1:]) if len(blocks) > 1 else blocks[0]


def indices_of(columns: Sequence[int | str] | None, names: Sequence[str]) -> list[int]:
    if columns is None:
        return list(range(len(names)))
    return [names.index(column) if isinstance(column, str) else column for column in columns]
