"""A table that has been opened: its columns, and pieces that tasks turn into blocks of rows."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from blindalign.errors import InputError
from blindalign.tables.headers import find_column, unique_names
from blindalign.tables.limits import check_columns
from blindalign.tables.rows import Rows
from blindalign.tables.rows.numbering import Numbering, RowError


class Piece(Protocol):
    """Picklable, and cheap to make."""

    def load(self) -> Rows:
        """Parse and validate. Raises a RowError, which a Numbering turns into an error with the row's number."""


class Source(ABC):
    """A table. Row numbers come from a `numbering.Numbering`, fed with each block's `span` in order."""

    #: Whether the table is a Python object, from which `take` picks rows.
    in_memory = False

    def __init__(self, columns: Sequence[str], paths: Sequence[Path] = (), estimated_bytes: int | None = None) -> None:
        check_columns(len(columns))
        #: As the header has them, and made unique, as in `Rows.frame`.
        self.columns, self.names = list(columns), unique_names(columns)
        self.paths = list(paths)
        self.estimated_bytes = sum(path.stat().st_size for path in paths) if paths else estimated_bytes or 0

    @abstractmethod
    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[Piece]:
        """At least one piece, in order. With `remote`, pieces name ranges of files where they can."""

    def find(self, name: str) -> int:
        return find_column(self.columns, name)

    def blocks(self, block_bytes: int = 4 << 20, numbering: Numbering | None = None) -> Iterator[Rows]:
        """Read the table in this thread. A block is added to `numbering` before it is yielded."""
        numbering = numbering or Numbering()
        for piece in self.pieces(block_bytes):
            try:
                rows = piece.load()
            except RowError as error:
                numbering.add(error)
            numbering.add(rows.span)
            yield rows

    def take(self, positions: np.ndarray) -> Any:
        """For a table in memory, those rows in the type that was passed."""
        raise TypeError("only a table in memory can be indexed")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}.\n"
            "Check the path and its permissions. With --engine ray, every node needs the file at this path."
        ) from None


def labels(paths: Sequence[Path]) -> list[str | None]:
    """What messages call each of a table's files: nothing if there is only one."""
    if len(paths) == 1:
        return [None]
    root = os.path.commonpath([path.absolute() for path in paths])
    return [str(path.absolute().relative_to(root)) for path in paths]
