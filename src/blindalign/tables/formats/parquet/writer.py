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
from blindalign.tables.rows.frames import frame_bytes, or_refuse
from blindalign.tables.writers import Writer

_ROW_GROUP_BYTES = 12 << 20
#: Each column of each row group takes room in the footer, so a wide table has fewer groups.
_BYTES_A_COLUMN, _MOST_BYTES = 8 << 10, 32 << 20


class ParquetWriter(Writer):
    def assemble(self, file: OutputFile, columns: Sequence[str], parts: Iterator[pl.DataFrame]) -> None:
        at, groups, rows = file.write(MAGIC), [], 0
        for frame in _regrouped(parts, min(_MOST_BYTES, max(_ROW_GROUP_BYTES, _BYTES_A_COLUMN * len(columns)))):
            stream = io.BytesIO()
            or_refuse(partial(frame.write_parquet, stream, row_group_size=max(len(frame), 1)), *unwritable(file))
            data = stream.getbuffer()
            footer = read_footer(bytes(data[-8 - footer_bytes(bytes(data[-8:])) : -8]), lambda group, *_: group)
            for group in footer.pop(File.GROUPS):
                chunks = []
                for chunk in group[Group.CHUNKS]:
                    start, size = chunk_range(chunk)
                    chunks.append(moved(chunk, at - start, statistics=True))
                    at += file.write(data[start : start + size])
                groups.append(row_group(chunks, group[Group.ROWS]))
            rows += len(frame)
            file.start_sync()
        file.write(ending(footer, groups, rows))


def _regrouped(frames: Iterator[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows in frames of at least that many bytes, but for the last. There is at least one."""
    held: list[pl.DataFrame] = []
    total, any_given = 0, False
    for frame in frames:
        if len(frame) or not (held or any_given):
            held.append(frame)
            total += frame_bytes(frame)
        if total >= size:
            yield pl.concat(held)
            held, total, any_given = [], 0, True
    if held:
        yield pl.concat(held)
