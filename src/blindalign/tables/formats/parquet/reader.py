"""Parquet files as a Source. Small row groups are decoded together, also across files, and a large one page by page."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from struct import pack
from typing import Self

import polars as pl

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.storage import InputFile
from blindalign.tables.formats.columnar import ColumnarSource, RowGroup, unless_damaged, unsupported
from blindalign.tables.formats.fetching import fetched, is_distant
from blindalign.tables.formats.parquet import pages, thrift
from blindalign.tables.formats.parquet.metadata import (
    MAGIC,
    Chunk,
    File,
    Group,
    Pages,
    footer_bytes,
    read_footer,
    row_group,
)
from blindalign.tables.formats.parquet.schema import Schema, UnitError, in_nanoseconds, is_time
from blindalign.tables.formats.parquet.thrift import Struct
from blindalign.tables.limits import require_memory
from blindalign.tables.rows.shared import WIDE

_REMEDY = "write it in smaller row groups"
#: How much of a file's end is read in the hope that it holds the footer, and the largest description that is kept.
_ENDING_BYTES, _KEPT_BYTES = 1 << 16, 1 << 11
_LZO, _STATISTICS_MAXIMUM = 3, 5
#: The time 24:00, which PostgreSQL and DuckDB allow, in each unit. Polars would read it as null.
_MIDNIGHTS = {pack("<i", 86_400_000), pack("<q", 86_400 * 10**6), pack("<q", 86_400 * 10**9)}


@dataclass(frozen=True, repr=False)
class _Group(RowGroup):
    title = "Parquet"

    form: Schema
    #: Its part of the footer, or where that lies in the file.
    description: bytes | tuple[int, int]
    #: Whether reading it page by page takes less memory than reading it whole.
    paged: bool

    @classmethod
    def decode(cls, groups: Sequence[Self], start: int = 0, count: int | None = None) -> pl.DataFrame:
        def read(group: Self) -> tuple[bytes, list[Struct]]:
            chunks = group.chunks()
            return pages.read_chunks(group.file, chunks), chunks

        data, described, at = [], [], len(MAGIC)
        for group, (stretch, chunks) in zip(groups, fetched(read, groups, is_distant([groups[0].file])), strict=True):
            described.append(row_group(pages.placed(chunks, at), group.rows))
            data.append(stretch)
            at += len(stretch)
        del stretch
        with _one_unit(groups[0].file):
            return groups[0].form.decode(data, described, sum(group.rows for group in groups), start, count)

    def in_parts(self, block_bytes: int, memory: int | None) -> Iterator[pl.DataFrame]:
        if not self.paged:
            yield self.decode([self])
            return
        check = partial(self.check_page, memory)
        with _one_unit(self.file):
            yield from pages.frames(self.file, self.form, self.chunks(), self.rows, block_bytes, check)

    def sliced(self, start: int, count: int) -> pl.DataFrame:
        return self.decode([self], start, count)

    def chunks(self) -> list[Struct]:
        text = self.description if isinstance(self.description, bytes) else self.file.read(*self.description)
        chunks: list[Struct] = thrift.read_struct(text, 0)[0][Group.CHUNKS]
        return chunks

    def check_page(self, memory: int | None, size: int) -> None:
        # A writer that makes one huge page of a column does so with all. The engine has not set room aside for them.
        if size > 32 * pages.PAGE_BYTES:
            whole = size >= self.nbytes // len(self.form.columns) // 2
            require_memory(max(size, 3 * self.nbytes) if whole else size, memory, str(self.file), _REMEDY)


class ParquetSource(ColumnarSource):
    group = _Group
    remedy = _REMEDY

    def __init__(self, files: Sequence[InputFile], read: ReadOptions, wanted: Sequence[str]) -> None:
        self._nanoseconds = False
        self._schemas: dict[object, Schema] = {}
        super().__init__(files, read, wanted)
        # A writer that keeps nanoseconds shows it at once. If it does so only later, the run stops there.
        group = self._groups[0] if self._groups else None
        if isinstance(group, _Group) and group.form.old_timestamps:
            self._nanoseconds = unless_damaged(lambda: _has_nanoseconds(group, read.memory), group.file, group.title)
        if self._nanoseconds:
            super().__init__(files, read, wanted)

    def list_groups(self, file: InputFile) -> tuple[dict[str, pl.DataType], list[_Group]]:
        ending = file.read(max(0, file.size - _ENDING_BYTES))
        size = footer_bytes(ending)
        if (start := file.size - 8 - size) < len(MAGIC):
            raise ValueError("the footer is larger than the file")
        text = ending[-8 - size : -8] if size + 8 <= len(ending) else file.read(start, size)
        footer = read_footer(text, lambda group, at, end: (_Summary.of(group, file), at, end))
        schema = Schema.of(footer, file, self._schemas)
        schema = in_nanoseconds(schema) if self._nanoseconds and schema.old_timestamps else schema
        groups, first = [], 0
        for summary, at, end in footer.get(File.GROUPS, ()):
            for index in summary.midnights:
                column = next(column for column in schema.columns if index in column.chunks)
                if is_time(column.plain[index - column.chunks.start]):
                    raise unsupported(file, column.name, "the time 24:00")
            description = text[at:end] if end - at <= _KEPT_BYTES else (start + at, end - at)
            whole, paged = summary.held(schema)
            size = sum(summary.decoded) + 1
            groups.append(
                _Group(file, schema, first, summary.rows, size, min(whole, paged), description, paged <= whole)
            )
            first += summary.rows
        if first != footer[File.ROWS] and footer[File.ROWS]:
            raise ValueError("the row groups do not add up")
        return schema.dtypes, groups


@dataclass(frozen=True)
class _Summary:
    """What is kept of a row group while the footer is read: for each chunk, its bytes and whether it has an index."""

    rows: int
    packed: list[int]
    decoded: list[int]
    indexed: list[bool]
    #: The chunks whose largest value would be 24:00 if they held times.
    midnights: list[int]

    @staticmethod
    def of(group: Struct, file: InputFile) -> "_Summary":
        chunks = group[Group.CHUNKS]
        for chunk in chunks:
            if chunk.get(Chunk.OTHER_FILE):
                raise InputError(f"{file} only lists the rows of other files.", "Give their folder as the table.")
            if chunk[Chunk.PAGES][Pages.CODEC] == _LZO:
                raise unsupported(file, chunk[Chunk.PAGES][Pages.PATH][0].decode(), "the compression LZO")
        packed = [chunk[Chunk.PAGES][Pages.BYTES] for chunk in chunks]
        indexed = [Chunk.INDEX_START in chunk for chunk in chunks]
        largest = (chunk[Chunk.PAGES].get(Pages.STATISTICS, {}).get(_STATISTICS_MAXIMUM) for chunk in chunks)
        midnights = [index for index, value in enumerate(largest) if value in _MIDNIGHTS]
        return _Summary(group[Group.ROWS], packed, list(map(pages.decoded_bytes, chunks)), indexed, midnights)

    def held(self, schema: Schema) -> tuple[int, int]:
        """The memory that reading it takes: whole, and page by page."""
        whole = [2 * packed + 5 * decoded // 4 for packed, decoded in zip(self.packed, self.decoded, strict=True)]
        paged = 0
        for column in schema.columns:
            size = sum(whole[i] for i in column.chunks)
            can = pages.can_be_paged(column, self.indexed[column.chunks[0]])
            paged += min(size, 4 * pages.PAGE_BYTES) if can else size
        return sum(whole), paged if len(schema.columns) < WIDE or 2 * paged < sum(whole) else sum(whole) + 1


def _has_nanoseconds(group: _Group, memory: int | None) -> bool:
    chunks = group.chunks()
    for index in group.form.old_timestamps:
        own = [chunks[i] for i in group.form.columns[index].chunks]
        check = partial(group.check_page, memory)
        try:
            for _ in pages.frames(group.file, group.form.only(index), own, group.rows, pages.PAGE_BYTES, check):
                pass
        except UnitError:
            return True
    return False


@contextmanager
def _one_unit(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UnitError as error:
        what = "INT96 timestamps, of which only some have nanoseconds or lie outside the years 1677 to 2262"
        raise unsupported(file, error.args[0], what) from None
