"""Arrow's description of a table's columns, which Parquet files also carry. It is checked before Polars sees it."""

from collections.abc import Iterator
from enum import IntEnum
from struct import pack_into

from blindalign.errors import InputError
from blindalign.storage import InputFile
from blindalign.tables.formats.columnar import unsupported
from blindalign.tables.formats.ipc.flatbuffers import Table
from blindalign.tables.limits import check_columns
from blindalign.tables.rows.frames import is_known_zone

#: The slots of a Message, of a Schema and of a Field.
VERSION, KIND, HEADER, BODY_LENGTH = range(4)
_BIG_ENDIAN, FIELDS, _METADATA = range(3)
NAME, _, TYPE_ID, TYPE, DICTIONARY, CHILDREN, _FIELD_METADATA = range(7)
_DECIMAL_DIGITS, _EXTENSION = 38, "ARROW:extension:name"

Type = IntEnum(
    "Type",
    "NULL INT FLOAT BINARY UTF8 BOOL DECIMAL DATE TIME TIMESTAMP INTERVAL LIST STRUCT UNION FIXED_BINARY FIXED_LIST "
    "MAP DURATION LARGE_BINARY LARGE_UTF8 LARGE_LIST RUN_END_ENCODED BINARY_VIEW UTF8_VIEW "
    "LIST_VIEW LARGE_LIST_VIEW",
)
_UNSUPPORTED = {Type.INTERVAL, Type.UNION, Type.RUN_END_ENCODED, Type.LIST_VIEW, Type.LARGE_LIST_VIEW}


def schema_of(message: bytes | bytearray) -> Table:
    """The schema in a message that still has its 8 bytes of prefix."""
    return Table.root(message, 8).table(HEADER)


def readable(message: bytes, file: InputFile, decimal_bits: int = 128) -> bytes:
    """A schema's message as Polars can take it, or the refusal of a type that it lacks.

    A zone that Polars does not know, such as +05:30, becomes UTC, which changes no moment. Notes on the whole table are
    blanked, since pandas writes other ones into each part.
    """
    patched = bytearray(message)
    schema = schema_of(patched)
    columns = schema.tables(FIELDS)
    check_columns(len(columns))
    if schema.number(_BIG_ENDIAN, "h"):
        raise InputError(f"{file} is big-endian, which is not supported.", "Export it as Parquet or CSV.")
    check_distinct([column.text(NAME) for column in columns], file)
    for column in columns:
        for field in _within(column):
            kind, details = Type(field.number(TYPE_ID, "B")), field.table(TYPE)
            if kind in _UNSUPPORTED:
                raise unsupported(file, column.text(NAME), f"the type {kind.name.lower().replace('_', ' ')}")
            if kind == Type.DECIMAL:
                check_decimal(details.number(0, "i"), details.number(1, "i"), column.text(NAME), file)
                if details.number(2, "i", 128) > decimal_bits:
                    raise unsupported(file, column.text(NAME), "the type decimal256")
            if kind == Type.TIMESTAMP and not is_known_zone(details.text(1)):
                pack_into("<I4s", patched, details.vector(1)[0] - 4, 3, b"UTC")
    for note in schema.tables(_METADATA):
        start, size = note.vector(1)
        patched[start : start + size] = b" " * size
    return bytes(patched)


def uuid_marks(column: Table) -> Iterator[bool]:
    """For each plain type within a column, whether it is Arrow's UUID."""
    for field in _within(column):
        if field.number(TYPE_ID, "B") != Type.STRUCT and not field.vector(CHILDREN)[1]:
            yield any(
                note.text(1) == "arrow.uuid" for note in field.tables(_FIELD_METADATA) if note.text(0) == _EXTENSION
            )


def only_column(message: bytes, index: int) -> bytes:
    """The message of a schema that has just that one of these columns."""
    patched = bytearray(message)
    start, _ = schema_of(message).vector(FIELDS)
    pack_into("<II", patched, start - 4, 1, Table.root(message, start + 4 * index).at - start)
    return bytes(patched)


def check_decimal(precision: int, scale: int, column: str, file: InputFile) -> None:
    if not 0 <= scale <= precision <= _DECIMAL_DIGITS:
        raise unsupported(file, column, f"the type decimal({precision}, {scale})")


def check_distinct(names: list[str], file: InputFile) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"{file} has two columns named {name!r}, which is not supported.", "Rename one of them.")
        seen.add(name)


def _within(field: Table) -> Iterator[Table]:
    yield field
    for child in field.tables(CHILDREN):
        yield from _within(child)
