"""A Parquet file's columns: which types are refused, and which Polars would change unless told how to read them."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import polars as pl

from blindalign.errors import InputError
from blindalign.storage import InputFile
from blindalign.tables.formats.columnar import unsupported
from blindalign.tables.formats.ipc import schema as arrow
from blindalign.tables.formats.parquet import thrift
from blindalign.tables.formats.parquet.metadata import MAGIC, Element, File, Physical, ending
from blindalign.tables.formats.parquet.thrift import Struct
from blindalign.tables.limits import check_columns
from blindalign.tables.rows.frames import side_by_side
from blindalign.tables.rows.nesting import leaf_types, leaves, uuids_as_text, with_leaf_types

_ARROW_NOTE = b"ARROW:schema"
#: Values of ConvertedType, and members of LogicalType.
_OLD_DECIMAL, _OLD_INTERVAL = 5, 21
_OLD_TIMES = 7, 8
_DECIMAL, _TIME, _UUID = 5, 7, 14
_REPEATED = 2
#: Nanoseconds since 1970 reach from 1677 to 2262. Polars gives any other moment as the last of them.
_NANOSECOND_YEARS = 9_223_372_036_854_775


@dataclass(frozen=True)
class Column:
    """A column of the table: its part of the schema's tree, and which chunks of a row group hold it."""

    elements: list[Struct]
    chunks: range

    @property
    def name(self) -> str:
        name: str = self.elements[0][Element.NAME].decode()
        return name

    @property
    def plain(self) -> list[Struct]:
        """The element of each chunk."""
        return [element for element in self.elements if Element.TYPE in element and not element.get(Element.CHILDREN)]

    @property
    def has_lists(self) -> bool:
        return any(element.get(Element.REPETITION) == _REPEATED for element in self.elements)


@dataclass(frozen=True)
class Schema:
    """All that Polars needs to know of a file to decode its pages."""

    #: A footer with nothing but the schema's tree.
    tree: bytes
    #: The types as Arrow names them, if the writer noted them. Only these tell a zone, a duration or a category.
    arrow: bytes | None
    #: How INT96 is read. Microseconds reach every year, and nanoseconds only 1677 to 2262.
    unit: Literal["us", "ns"] = "us"

    @staticmethod
    def of(footer: Struct, file: InputFile, known: dict[object, "Schema"]) -> "Schema":
        """Refuses a type that is not supported. `known` spares a table's other files the same work."""
        if File.ENCRYPTION in footer:
            raise InputError(f"{file} has encrypted columns, which is not supported.", "Export it without encryption.")
        notes = {note[1]: note.get(2) for note in footer.get(File.NOTES, ())}
        types = notes.get(_ARROW_NOTE)
        written = _tree(footer[File.SCHEMA]), types
        if (schema := known.get(written)) is None:
            schema = _shared(Schema(written[0], types and _arrow_types(types, file)))
            _check(schema.columns, file)
            known[written] = schema
        return schema

    @cached_property
    def columns(self) -> list[Column]:
        root, *rest = self._footer[File.SCHEMA]
        elements, columns, chunks = iter(rest), [], 0
        for _ in range(root.get(Element.CHILDREN, 0)):
            column = Column(list(_subtree(elements)), range(0))
            columns.append(replace(column, chunks=range(chunks, chunks := chunks + len(column.plain))))
        return columns

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        """The columns as `decode` gives them."""
        return dict(self.decode([], [], 0).schema)

    @cached_property
    def old_timestamps(self) -> list[int]:
        """The columns with INT96 in them, whose unit nothing tells. Spark, Hive and Impala write those."""
        return [] if self.arrow else [i for i, it in enumerate(self.columns) if any(map(_is_int96, it.plain))]

    def only(self, index: int) -> "Schema":
        """The schema of a file that has just that column."""
        root = self._footer[File.SCHEMA][0] | {Element.CHILDREN: 1}
        types = self.arrow and arrow.only_column(self.arrow, index)
        return Schema(_tree([root, *self.columns[index].elements]), types, self.unit)

    def decode(
        self, pages: list[Any], groups: Sequence[thrift.Encoded], rows: int, start: int = 0, count: int | None = None
    ) -> pl.DataFrame:
        """Rows of a file that has these row groups, whose `pages` follow the magic. It empties `pages`."""
        data = b"".join([MAGIC, *pages, ending(self._footer, groups, rows)])
        pages.clear()
        frame = pl.scan_parquet(data, schema=self._told if self.unit == "us" else None).slice(start, count).collect()
        if self.old_timestamps and rows:
            self._check_old_timestamps(data, start, count)
        if not self._with_uuids:
            return frame
        columns = frame.get_columns()
        for index in self._with_uuids:
            columns[index] = uuids_as_text(columns[index], map(_is_uuid, self.columns[index].plain))
        return side_by_side(columns)

    def __getstate__(self) -> dict[str, Any]:
        return {"tree": self.tree, "arrow": self.arrow, "unit": self.unit}

    @cached_property
    def _footer(self) -> Struct:
        footer = thrift.read_struct(self.tree, 0)[0]
        if self.arrow:
            note = {1: _ARROW_NOTE, -1: thrift.BINARY, 2: base64.b64encode(self.arrow), -2: thrift.BINARY}
            footer |= {File.NOTES: [thrift.encode(note)], -File.NOTES: thrift.STRUCTS}
        return footer

    @cached_property
    def _with_uuids(self) -> list[int]:
        return [i for i, column in enumerate(self.columns) if any(map(_is_uuid, column.plain))]

    @cached_property
    def _told(self) -> dict[str, Any] | None:
        """The types for Polars, with INT96 in microseconds."""
        if not self.old_timestamps:
            return None
        told = dict(pl.read_parquet_schema(MAGIC + ending(self._footer, [], 0)))
        for column in (self.columns[index] for index in self.old_timestamps):
            pairs = zip(column.plain, leaf_types(told[column.name]), strict=True)
            types = (pl.Datetime("us") if _is_int96(element) else dtype for element, dtype in pairs)
            told[column.name] = with_leaf_types(told[column.name], types)
        return told

    def _check_old_timestamps(self, data: bytes, start: int, count: int | None) -> None:
        """Raise UnitError unless this schema's unit holds every moment."""
        columns = [self.columns[index] for index in self.old_timestamps]
        chosen = [pl.nth(index) for index in self.old_timestamps]
        fine, coarse = (
            pl.scan_parquet(data, schema=told).slice(start, count).select(chosen).collect()
            for told in (None, self._told)
        )
        for column, *both in zip(columns, fine, coarse, strict=True):
            for element, nanoseconds, microseconds in zip(column.plain, *map(leaves, both), strict=True):
                if _is_int96(element):
                    far = ~microseconds.to_physical().is_between(-_NANOSECOND_YEARS, _NANOSECOND_YEARS - 1)
                    if (far if self.unit == "ns" else ~far & (nanoseconds.to_physical() % 1000 != 0)).any():
                        raise UnitError(column.name)


class UnitError(Exception):
    """The column of this name has a moment that the unit chosen for INT96 cannot hold."""


@lru_cache(8)
def _shared(schema: Schema) -> Schema:
    """One object for the equal schemas of a table's files, so that what it works out is worked out once."""
    return schema


def in_nanoseconds(schema: Schema) -> Schema:
    return _shared(replace(schema, unit="ns"))


def _tree(elements: list[Struct]) -> bytes:
    return thrift.encode(
        {File.VERSION: 1, -File.VERSION: thrift.I32, File.SCHEMA: elements, -File.SCHEMA: thrift.STRUCTS}
    )


def _arrow_types(note: bytes, file: InputFile) -> bytes:
    message = base64.b64decode(note)
    # Before 2019, a message began with its size alone.
    return arrow.readable(message if message.startswith(b"\xff" * 4) else b"\xff" * 4 + message, file, decimal_bits=256)


def _subtree(elements: Iterator[Struct]) -> Iterator[Struct]:
    for element in elements:
        yield element
        for _ in range(element.get(Element.CHILDREN, 0)):
            yield from _subtree(elements)
        return
    raise ValueError("the schema is cut")


def _check(columns: Sequence[Column], file: InputFile) -> None:
    check_columns(len(columns))
    arrow.check_distinct([column.name for column in columns], file)
    for column in columns:
        for element in column.plain:
            if element.get(Element.CONVERTED_TYPE) == _OLD_INTERVAL:
                raise unsupported(file, column.name, "the type INTERVAL")
            if decimal := element.get(Element.LOGICAL_TYPE, {}).get(_DECIMAL):
                arrow.check_decimal(decimal[2], decimal[1], column.name, file)
            elif element.get(Element.CONVERTED_TYPE) == _OLD_DECIMAL:
                arrow.check_decimal(element[Element.PRECISION], element.get(Element.SCALE, 0), column.name, file)


def _is_int96(element: Struct) -> bool:
    return bool(element[Element.TYPE] == Physical.INT96)


def is_time(element: Struct) -> bool:
    return _TIME in element.get(Element.LOGICAL_TYPE, {}) or element.get(Element.CONVERTED_TYPE) in _OLD_TIMES


def _is_uuid(element: Struct) -> bool:
    return _UUID in element.get(Element.LOGICAL_TYPE, {})
