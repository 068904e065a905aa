"""A table that has been opened: its columns, and pieces that tasks turn into blocks of rows."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from blindalign.errors import InputError
from blindalign.storage import InputFile, Record
from blindalign.storage.records import Digest, folder_record
from blindalign.tables.headers import find_column, unique_names
from blindalign.tables.limits import check_columns
from blindalign.tables.rows import Rows
from blindalign.tables.rows.numbering import Numbering, RowError

if TYPE_CHECKING:
    import polars as pl


class Piece(Protocol):
    """Picklable, and cheap to make."""

    def load(self) -> Rows:
        """Parse and validate. Raises a RowError, which a Numbering turns into an error with the row's number."""


class Source(ABC):
    """A table. Row numbers come from a `numbering.Numbering`, fed with each block's `span` in order."""

    #: Whether the table is a Python object, from which `take` picks rows.
    in_memory = False
    #: About the memory that reading takes at once, where some part of the table must be read whole.
    held_bytes = 0

    def __init__(
        self, columns: Sequence[str], files: Sequence[InputFile] = (), estimated_bytes: int | None = None
    ) -> None:
        check_columns(len(columns))
        #: As the header has them, and made unique, as in `Rows.frame`.
        self.columns, self.names = list(columns), unique_names(columns)
        self.files = list(files)
        #: The places that it is read from, which no output may replace.
        self.paths = [file.location for file in files]
        self.estimated_bytes = sum(file.size for file in self.files) or estimated_bytes or 0
        #: What a report calls it, and whether it is a folder or a pattern. `open_source` sets both.
        self.name, self.is_folder = "a table in memory", False
        #: The columns that the caller needs, and where temporary files go. `open_source` sets these too.
        self.wanted: Sequence[str] = ()
        self.temp_dir: Path | None = None

    @property
    def shared(self) -> bool:
        """Whether other processes can read its files. If not, ask for `pieces` without `remote`."""
        return all(file.shared for file in self.files)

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

    def check_unchanged(self) -> None:
        """Call it once a cluster has read the table: only this process knows which version of a file was opened."""
        for file in self.files:
            file.check_unchanged()

    def start_hashing(self) -> None:
        """Call it before reading if a `record` will be wanted, so that the table is read only once."""
        for file in self.files:
            file.start_hashing()

    def record(self) -> Record:
        """The name, size and SHA-256 of what was read. Call it after reading, and before the run is committed."""
        if self.is_folder:
            return folder_record(self.name, ({**file.record(), "name": file.label} for file in self.files))
        if self.files:
            return self.files[0].record()
        try:
            return self._record_of(None)
        except InputError:
            # An object in memory may have columns that only Python can hold.
            record = self._record_of(list(map(self.find, self.wanted)))
            return {**record, "hashed": f"only the columns that were used: {record['hashed']}"}

    def _record_of(self, columns: Sequence[int] | None) -> Record:
        digest = RowsDigest()
        for rows in self.blocks():
            digest.add(rows.frame(columns))
        return digest.record(self.name)

    def repeatable(self) -> Self:
        """Call it before reading a table twice. A query then keeps its rows in a temporary file, and runs only once."""
        return self

    def take(self, positions: np.ndarray) -> Any:
        """For a table in memory, those rows in the type that was passed."""
        raise TypeError("only a table in memory can be indexed")


class RowsDigest(Digest):
    """Hashes a table that is no file."""

    def add(self, frame: "pl.DataFrame") -> None:
        from blindalign.tables.formats.spelling import flattened

        text = io.BytesIO()
        type(frame)(list(map(flattened, frame))).write_csv(text, include_header=not self.size)
        self.update(text.getbuffer())

    def record(self, name: str) -> Record:
        return {**super().record(name), "hashed": "its rows in the order of reading, as CSV in UTF-8 with a header"}


def labels(files: Sequence[InputFile]) -> list[str | None]:
    """What messages call each of a table's files: nothing if there is only one."""
    return [None] if len(files) == 1 else [file.label for file in files]
