"""JSON Lines as a Source. Polars does not read it, since it drops fields that first appear late and rounds numbers."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import msgspec
import numpy as np

from blindalign.errors import InputError
from blindalign.kernels.vectors import WIDTH
from blindalign.options import ReadOptions
from blindalign.storage import InputFile
from blindalign.tables.formats.fetching import fetched, is_distant
from blindalign.tables.formats.jsonl import scanning
from blindalign.tables.formats.jsonl.rows import ColumnType, Fields, JsonRows, fields_of
from blindalign.tables.formats.text import TOO_LONG, bad_bytes, batched, without_ctrl_z, without_ending
from blindalign.tables.headers import is_among, partition_names
from blindalign.tables.limits import ROW_BYTES, check_columns
from blindalign.tables.rows.numbering import Numbering, Origin, RowError, Span
from blindalign.tables.rows.shared import PerColumn
from blindalign.tables.source import Piece, Source, labels
from blindalign.tables.streams import TextFile, last_line_end, valid_prefix, whole_rows

#: Checks that a line is an object, without building its values.
_ANY_OBJECT = msgspec.json.Decoder(msgspec.defstruct("AnyObject", []))
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_NOT_AN_OBJECT = "is not one whole JSON object.", "JSON Lines has one object on each line, with no array around them."
_DECIMAL_DIGITS = 38
_SMALL_FILE = 1 << 19


class JsonSource(Source):
    """Opening reads the whole table once, since any line may bring a new field or another type."""

    def __init__(self, files: Sequence[InputFile], read: ReadOptions, wanted: Sequence[str]) -> None:
        self._files, self._encoding = files, read.encoding
        columns: dict[str, _Column] = {}
        numbering = Numbering()
        for _, origin, text in self._blocks(1 << 20):
            lines, span = _split(text, origin)
            try:
                _observe(lines, span, columns, read.encoding)
            except RowError as error:
                numbering.add(error)
            numbering.add(span)
        if not columns:
            raise InputError(f"{files[0]} is empty.", "Give a table with one JSON object on each line.")
        self._partitions = partition_names(files, list(columns))
        columns |= {name: _Column() for name in self._partitions}
        self._types = PerColumn(column.type(is_among(name, wanted)) for name, column in columns.items())
        super().__init__(list(columns), files)

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[Piece]:
        names = PerColumn(self.names)
        pieces = (
            JsonPiece(text, origin, names, self._types, {name: file.partitions[name] for name in self._partitions})
            for file, origin, text in self._blocks(block_bytes)
        )
        return batched(pieces, block_bytes)

    def _blocks(self, size: int) -> Iterator[tuple[InputFile, Origin, bytes]]:
        def opened(file: InputFile) -> Iterable[bytes]:
            text = TextFile(file, self._encoding)
            # A small file is read at once, so that several can be on their way from an object store.
            return list(text.chunks(size)) if text.plain and file.size <= _SMALL_FILE else text.chunks(size)

        contents = fetched(opened, self._files, is_distant(self._files))
        for file, label, content in zip(self._files, labels(self._files), contents, strict=True):
            chunks = without_ending(content, size, without_ctrl_z)
            for index, text in enumerate(whole_rows(chunks, last_line_end)):
                yield file, Origin(label, None if index else 0), bytes(text)


@dataclass(frozen=True, repr=False)
class JsonPiece:
    text: bytes
    origin: Origin
    names: Sequence[str]
    types: Sequence[ColumnType]
    #: Fields that the file's folders give each line.
    partitions: dict[str, str | None]

    @property
    def nbytes(self) -> int:
        return len(self.text)

    def load(self) -> JsonRows:
        lines, span = _split(self.text, self.origin)
        if self.partitions:
            added = msgspec.json.encode(self.partitions)
            ending = b"," + added[1:]
            lines = [line[:-1] + ending if b'"' in line else added for line in lines]
        rows = JsonRows(*_joined(lines), self.names, self.types)
        rows.span = span
        return rows


@dataclass
class _Column:
    """What one field has held so far, as `scanning` describes it."""

    kinds: int = 0
    digits: int = 0
    scale: int = 0
    #: Whether a float gives back the value of each of its numbers.
    fits_floats: bool = True

    def type(self, is_key: bool) -> ColumnType:
        kinds = self.kinds
        if kinds == scanning.BOOLEAN:
            return ColumnType("Boolean")
        if kinds & ~scanning.LONG == scanning.WHOLE:
            return ColumnType("Int64")
        if not kinds or kinds & (scanning.TEXT | scanning.BOOLEAN | scanning.NESTED):
            return ColumnType("String", nan_is_null=True)
        # As a float, the key 250 beside 250.1 would be spelled 250.0, and 0.50 would be 0.5.
        if is_key and (kinds & (scanning.WHOLE | scanning.PADDED) or not self.fits_floats):
            return ColumnType("String", nan_is_null=True)
        fixed = not kinds & (scanning.EXPONENT | scanning.NAN | scanning.INFINITE)
        fixed = fixed and bool(kinds & scanning.REAL) and self.digits + self.scale <= _DECIMAL_DIGITS
        if self.fits_floats and not (fixed and kinds & scanning.PADDED):
            return ColumnType("Float64")
        return ColumnType("Decimal", self.scale) if fixed else ColumnType("String")


def _split(text: bytes, origin: Origin) -> tuple[list[bytes], Span]:
    lines = list(map(bytes.strip, text.splitlines()))
    blank = np.array([] if all(lines) else [i for i, line in enumerate(lines) if not line], np.int64)
    return list(filter(None, lines)), Span(origin, len(lines) - len(blank), blank - np.arange(len(blank)))


def _joined(lines: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(lines) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, lines), np.int64, len(lines)) + 1, out=offsets[1:])
    return np.frombuffer(b"\n".join([*lines, bytes(WIDTH)]), np.uint8), offsets


def _observe(lines: list[bytes], span: Span, columns: dict[str, _Column], encoding: str | None) -> None:
    """Check the lines, and add what their fields hold to `columns`."""
    data, offsets = _joined(lines)
    text = data.tobytes()
    if (fault := _first_fault(lines, text, encoding)) is not None:
        raise RowError(span.origin, span.shown(fault[0]), *fault[1])
    fields = fields_of(data, offsets)
    if fields.repeating is not None:
        raise RowError(span.origin, span.shown(fields.repeating), "has one field twice.", "Rename one of them.")
    facts = fields.facts[:, [scanning.KINDS, scanning.DIGITS, scanning.SCALE]].tolist()
    for name, (kinds, digits, scale) in zip(fields.names, facts, strict=True):
        column = columns.get(name) or columns.setdefault(name, _Column())
        column.kinds |= kinds
        column.digits, column.scale = max(column.digits, digits), max(column.scale, scale)
    check_columns(len(columns))
    _try_as_floats(text, fields, [columns[name] for name in fields.names])


def _try_as_floats(text: bytes, fields: Fields, columns: list[_Column]) -> None:
    """Any 15 digits survive a float. Longer numbers do only if they were printed from one."""
    kinds, names = fields.values[:, scanning.KIND], fields.values[:, scanning.NAME]
    long = kinds & (scanning.LONG | scanning.EXPONENT) != 0
    for name in np.unique(names[long & (kinds & scanning.REAL == 0)]).tolist():
        columns[name].fits_floats = False
    values = fields.values[long & np.array([column.fits_floats for column in columns], bool)[names]]
    written = [text[start:end] for start, end in values[:, scanning.START : scanning.END + 1].tolist()]
    shortest = msgspec.json.encode(list(map(float, written)))[1:-1].split(b",")
    if not written or written == shortest:
        return
    for name, old, new in zip(values[:, scanning.NAME].tolist(), written, shortest, strict=True):
        if old != new and (new == b"null" or Decimal(old.decode()) != Decimal(new.decode())):
            columns[name].fits_floats = False


def _first_fault(lines: list[bytes], text: bytes, encoding: str | None) -> tuple[int, tuple[str, str]] | None:
    if max(map(len, lines), default=0) <= ROW_BYTES and valid_prefix(text) == len(text):
        with suppress(*_UNREADABLE):
            list(map(_ANY_OBJECT.decode, lines))
            return None
    for index, line in enumerate(lines):
        if len(line) > ROW_BYTES:
            return index, TOO_LONG
        if valid_prefix(line) < len(line):
            return index, bad_bytes(encoding)
        if not _is_object(line):
            return index, _NOT_AN_OBJECT
    return None


def _is_object(line: bytes) -> bool:
    """Also takes NaN and Infinity, which are not JSON, but which Python writes."""
    with suppress(*_UNREADABLE):
        _ANY_OBJECT.decode(line)
        return True
    with suppress(*_UNREADABLE):
        record = json.loads(line.decode())
        # Unlike msgspec, the standard library lets half a surrogate pair through.
        json.dumps(record, ensure_ascii=False).encode()
        return isinstance(record, dict)
    return False
