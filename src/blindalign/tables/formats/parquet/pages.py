"""Reads a large row group a few pages at a time. Columns end their pages at different rows, so each is read alone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from blindalign.storage import InputFile
from blindalign.tables.formats.parquet import thrift
from blindalign.tables.formats.parquet.metadata import MAGIC, Chunk, Pages, Physical, chunk_range, moved, row_group
from blindalign.tables.formats.parquet.schema import Column, Schema
from blindalign.tables.formats.parquet.thrift import Struct
from blindalign.tables.rows.frames import side_by_side

#: The fields of a PageHeader, and the kinds of page.
_KIND, _UNPACKED_BYTES, _BYTES, _, _HEADER_V1, _, _, _HEADER_V2 = range(1, 9)
_DATA_V1, _, _DICTIONARY, _DATA_V2 = range(4)
_DICTIONARY_ENCODINGS = (2, 8)
#: What writers aim at for a page and for a dictionary, and so what is read and decoded at once.
PAGE_BYTES = 1 << 20
_SMALL_VALUES = (Physical.BOOLEAN, Physical.INT32, Physical.FLOAT)


class _Page(NamedTuple):
    data: bytes
    values: int
    #: None for the dictionary. For lists, the header counts only values.
    rows: int | None
    decoded_bytes: int
    uses_dictionary: bool


def decoded_bytes(chunk: Struct) -> int:
    """About the memory that a chunk takes once decoded. Texts from a dictionary stay views of it."""
    pages = chunk[Chunk.PAGES]
    return _estimate(pages, pages[Pages.VALUES], pages[Pages.UNPACKED_BYTES])


def can_be_paged(column: Column, indexed: bool) -> bool:
    """Whether it is known which rows each page holds. For lists, only an index of the pages tells."""
    return len(column.chunks) == 1 and (not column.has_lists or indexed)


def read_chunks(file: InputFile, chunks: list[Struct]) -> bytes:
    """The one stretch of the file that holds all pages of these chunks."""
    ranges = [chunk_range(chunk) for chunk in chunks]
    start = min((start for start, size in ranges if size), default=0)
    end = max((start + size for start, size in ranges if size), default=0)
    if end > file.size or any(size < 0 for _, size in ranges):
        raise ValueError("a chunk lies outside the file")
    return file.read(start, end - start)


def placed(chunks: list[Struct], at: int) -> list[Struct]:
    """The chunks as they are once their stretch stands at `at` in another file."""
    start = min((start for start, size in map(chunk_range, chunks) if size), default=0)
    return [moved(chunk, at - start) for chunk in chunks]


def frames(
    file: InputFile, schema: Schema, chunks: list[Struct], rows: int, block_bytes: int, check: Callable[[int], None]
) -> Iterator[pl.DataFrame]:
    """A row group's rows, about a block at a time. `check` is told the bytes of each page before it is read."""
    step = max(1, rows * block_bytes // sum(map(decoded_bytes, chunks)))
    run_bytes = min(PAGE_BYTES, block_bytes)
    columns = [_stretches(file, schema, i, chunks, rows, run_bytes, check) for i in range(len(schema.columns))]
    held = [next(column) for column in columns]
    while rows:
        for index, column in enumerate(columns):
            while len(held[index]) < min(step, rows) and (
                not len(held[index]) or held[index].estimated_size() < block_bytes
            ):
                if (more := next(column, None)) is None:
                    raise ValueError("a column is too short")
                held[index] = held[index].append(more) if len(held[index]) else more
        count = min(step, rows, *map(len, held))
        yield side_by_side([series.slice(0, count) for series in held])
        held, rows = [series.slice(count) for series in held], rows - count


def _estimate(pages: Struct, values: int, unpacked: int) -> int:
    kind = pages[Pages.TYPE]
    if kind >= Physical.BYTE_ARRAY:
        return unpacked + 16 * values
    return values * (4 if kind in _SMALL_VALUES else 8) + values * (len(pages[Pages.PATH]) > 1)


def _stretches(
    file: InputFile,
    schema: Schema,
    index: int,
    chunks: list[Struct],
    rows: int,
    run_bytes: int,
    check: Callable[[int], None],
) -> Iterator[pl.Series]:
    """One column's values, some pages at a time if that can be done."""
    column, alone = schema.columns[index], schema.only(index)
    if not can_be_paged(column, Chunk.INDEX_START in chunks[column.chunks[0]]):
        own = [chunks[i] for i in column.chunks]
        yield alone.decode([read_chunks(file, own)], [row_group(placed(own, len(MAGIC)), rows)], rows).to_series()
        return
    chunk = chunks[column.chunks[0]]
    counts = _rows_of_pages(file, chunk, rows) if column.has_lists else None
    dictionary, run, size = b"", [], 0
    for page in _pages(file, chunk, check):
        if page.rows is None:
            dictionary = page.data
            continue
        run.append(page._replace(rows=counts.pop()) if counts is not None else page)
        size += page.decoded_bytes
        if size >= run_bytes:
            yield _decoded(alone, chunk, dictionary, run)
            size = 0
    if run:
        yield _decoded(alone, chunk, dictionary, run)


def _decoded(schema: Schema, chunk: Struct, dictionary: bytes, run: list[_Page]) -> pl.Series:
    """Empties `run`."""
    dictionary = dictionary if any(page.uses_dictionary for page in run) else b""
    data, rows = [dictionary, *(page.data for page in run)], sum(page.rows or 0 for page in run)
    sizes = {Pages.BYTES: sum(map(len, data)), Pages.VALUES: sum(page.values for page in run)}
    sizes[Pages.UNPACKED_BYTES] = sum(page.decoded_bytes for page in run)
    starts = {Pages.DICTIONARY_START: len(MAGIC) * bool(dictionary), Pages.DATA_START: len(MAGIC) + len(dictionary)}
    part = moved({Chunk.PAGES: chunk[Chunk.PAGES] | sizes | starts}, 0)
    run.clear()
    return schema.decode(data, [row_group([part], rows)], rows).to_series()


def _rows_of_pages(file: InputFile, chunk: Struct, rows: int) -> list[int]:
    """From the chunk's OffsetIndex, the last page first."""
    index, _ = thrift.read_struct(file.read(chunk[Chunk.INDEX_START], chunk[Chunk.INDEX_BYTES]), 0)
    firsts = [location[3] for location in index[1]]
    return [after - first for first, after in zip(firsts, [*firsts[1:], rows], strict=True)][::-1]


def _pages(file: InputFile, chunk: Struct, check: Callable[[int], None]) -> Iterator[_Page]:
    """The chunk's dictionary and data pages, read in order."""
    position, left = chunk_range(chunk)
    text, at = b"", 0

    def read_on(least: int) -> None:
        nonlocal text, at, position, left
        if left <= 0 or not (more := file.read(position, min(left, max(least, PAGE_BYTES)))):
            raise ValueError("a page is cut")
        text, at, position, left = text[at:] + more, 0, position + len(more), left - len(more)

    while left or at < len(text):
        try:
            header, end = thrift.read_struct(text, at)
        except IndexError:
            read_on(len(text) - at)
            continue
        details = header.get(_HEADER_V1) or header.get(_HEADER_V2) or {1: 0}
        size = _estimate(chunk[Chunk.PAGES], details[1], header[_UNPACKED_BYTES])
        check(size + header[_UNPACKED_BYTES] + 3 * header[_BYTES])
        length = end - at + max(0, header[_BYTES])
        while at + length > len(text):
            read_on(at + length - len(text))
        data, at = text[at : at + length], at + length
        if length > PAGE_BYTES:
            text, at = text[at:], 0
        if header[_KIND] == _DICTIONARY:
            yield _Page(data, 0, None, size, False)
        elif header[_KIND] in (_DATA_V1, _DATA_V2):
            encoding = details[2 if header[_KIND] == _DATA_V1 else 4]
            yield _Page(data, details[1], details[1], size, encoding in _DICTIONARY_ENCODINGS)
