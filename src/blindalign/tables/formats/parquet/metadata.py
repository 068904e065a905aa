"""The parts of a Parquet footer, numbered as in parquet.thrift, and how a file is put together from them."""

from collections.abc import Callable, Sequence
from struct import pack, unpack
from typing import Any

from blindalign.tables.formats.parquet import thrift
from blindalign.tables.formats.parquet.thrift import Struct

MAGIC = b"PAR1"


class File:
    VERSION, SCHEMA, ROWS, GROUPS, NOTES, WRITER = range(1, 7)
    ENCRYPTION = 8


class Element:
    """One node of the schema's tree, which is listed depth first."""

    TYPE, TYPE_LENGTH, REPETITION, NAME, CHILDREN, CONVERTED_TYPE, SCALE, PRECISION, _, LOGICAL_TYPE = range(1, 11)


class Group:
    CHUNKS, BYTES, ROWS = range(1, 4)


class Chunk:
    """One plain column within a row group. Its `Pages` tell where its values lie."""

    OTHER_FILE, OFFSET, PAGES, INDEX_START, INDEX_BYTES = range(1, 6)


class Pages:
    TYPE, ENCODINGS, PATH, CODEC, VALUES, UNPACKED_BYTES, BYTES, _, DATA_START, _, DICTIONARY_START = range(1, 12)
    STATISTICS = 12


class Physical:
    BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_BYTE_ARRAY = range(8)


def footer_bytes(ending: bytes) -> int:
    """The size of the footer, from a file's last 8 bytes or more."""
    size: int
    size, magic = unpack("<I4s", ending[-8:])
    if magic != MAGIC:
        raise ValueError("there is no footer")
    return size


def read_footer(footer: bytes, keep: Callable[[Struct, int, int], Any]) -> Struct:
    """Of each row group it holds what `keep` makes, since a wide file's would fill the memory."""
    return thrift.read_struct(footer, 0, {File.GROUPS: keep})[0]


def chunk_range(chunk: Struct) -> tuple[int, int]:
    """Where a chunk's pages start in the file, and their size."""
    pages = chunk[Chunk.PAGES]
    # Some writers give 0 for an offset that they have no use for.
    starts = (pages[Pages.DATA_START], pages.get(Pages.DICTIONARY_START, 0))
    return min((start for start in starts if start > 0), default=0), pages[Pages.BYTES]


def moved(chunk: Struct, shift: int, statistics: bool = False) -> Struct:
    """A chunk whose pages lie `shift` bytes further on, without its indexes and Bloom filter."""
    old = chunk[Chunk.PAGES]
    pages = {key: old[key] for key in old if abs(key) <= Pages.BYTES or (statistics and abs(key) == Pages.STATISTICS)}
    for field in (Pages.DATA_START, Pages.DICTIONARY_START):
        if old.get(field):
            pages[field], pages[-field] = old[field] + shift, thrift.I64
    return {Chunk.OFFSET: 0, -Chunk.OFFSET: thrift.I64, Chunk.PAGES: pages, -Chunk.PAGES: thrift.STRUCT}


def row_group(chunks: Sequence[Struct], rows: int) -> thrift.Encoded:
    size = sum(chunk[Chunk.PAGES][Pages.UNPACKED_BYTES] for chunk in chunks)
    kinds = {-Group.CHUNKS: thrift.STRUCTS, -Group.BYTES: thrift.I64, -Group.ROWS: thrift.I64}
    return thrift.encode({Group.CHUNKS: list(chunks), Group.BYTES: size, Group.ROWS: rows, **kinds})


def ending(file: Struct, groups: Sequence[thrift.Encoded], rows: int) -> bytes:
    """All that follows the last page: the footer `file` with these row groups, its size and the magic."""
    kinds = {-File.ROWS: thrift.I64, -File.GROUPS: thrift.STRUCTS}
    footer = thrift.encode(file | {File.ROWS: rows, File.GROUPS: list(groups), **kinds})
    return footer + pack("<I4s", len(footer), MAGIC)
