"""Writes Parquet. Polars encodes each row group as a file of its own, and their pages are joined under one footer.

Its streaming writer counts a row group in rows, so it takes any amount of memory where cells grow along the table.
"""

import io
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from blindalign.storage import OutputFile
from blindalign.tables.formats.columnar import unwritable
from blindalign.tables.formats.parquet.metadata import (
    MAGIC,
    File,
    Group,
    chunk_range,
    ending,
    footer_bytes,
    moved,
    read_footer,
    row_group,
)
from blindalign.tables.formats.parquet.thrift import Encoded, Struct
from blindalign.tables.rows.frames import frame_bytes, or_refuse
from blindalign.tables.writers import Writer

_ROW_GROUP_BYTES = 12 << 20
#: Each column of each row group takes room in the footer, so a wide table has fewer groups.
_BYTES_A_COLUMN, _MOST_BYTES = 8 << 10, 32 << 20


class ParquetWriter(Writer):
    def assemble(self, file: OutputFile, columns: Sequence[str], parts: Iterator[pl.DataFrame]) -> None:
        size = min(_MOST_BYTES, max(_ROW_GROUP_BYTES, _BYTES_A_COLUMN * len(columns)))
        groups = _RowGroups(file)
        for frame in parts:
            if groups.hold(frame) >= size:
                groups.write_held()
        groups.finish()


class _RowGroups:
    """A file that is being written."""

    def __init__(self, file: OutputFile) -> None:
        self._file, self._at = file, file.write(MAGIC)
        self._held: list[pl.DataFrame] = []
        self._held_bytes = self._rows = 0
        self._written: list[Encoded] = []
        self._footer: Struct = {}

    def hold(self, frame: pl.DataFrame) -> int:
        """Returns the bytes that wait for the next row group."""
        # An empty frame is of use only for its schema.
        if len(frame) or not (self._held or self._footer):
            self._held.append(frame)
            self._held_bytes += frame_bytes(frame)
        return self._held_bytes

    def write_held(self) -> None:
        frame, stream = pl.concat(self._held), io.BytesIO()
        self._held, self._held_bytes = [], 0
        or_refuse(partial(frame.write_parquet, stream, row_group_size=max(len(frame), 1)), *unwritable(self._file))
        del frame
        data = stream.getbuffer()
        self._footer = read_footer(bytes(data[-8 - footer_bytes(bytes(data[-8:])) : -8]), lambda group, *_: group)
        for group in self._footer.pop(File.GROUPS):
            chunks = []
            for chunk in group[Group.CHUNKS]:
                start, size = chunk_range(chunk)
                chunks.append(moved(chunk, self._at - start, statistics=True))
                self._at += self._file.write(data[start : start + size])
            self._written.append(row_group(chunks, group[Group.ROWS]))
            self._rows += group[Group.ROWS]
        self._file.start_sync()

    def finish(self) -> None:
        if self._held:
            self.write_held()
        self._file.write(ending(self._footer, self._written, self._rows))
