"""JSON Lines as a Source. Lines are kept as they came, so JSON Lines out repeats them exactly."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.kernels.vectors import WIDTH
from blindalign.options import ReadOptions
from blindalign.tables.formats.frame_writers import as_text
from blindalign.tables.headers import is_among
from blindalign.tables.limits import ROW_BYTES, check_columns
from blindalign.tables.rows import SAMPLE_INDEX, indices_of
from blindalign.tables.rows.lines import LineRows
from blindalign.tables.rows.numbering import Numbering, Origin, RowError, Span
from blindalign.tables.rows.values import Kinds, typed_series
from blindalign.tables.source import Source, labels
from blindalign.tables.streams import TOO_LONG, TextFile, last_line_end, valid_prefix, whole_rows
from blindalign.tables.writers import TextWriter

_OBJECT = msgspec.json.Decoder(dict)
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
#: Where a line has fewer than one in this many fields, asking every line for every field would be slow.
_SPARSE = 20


@dataclass(eq=False, repr=False)
class JsonRows(LineRows):
    dtypes: Sequence[Any]

    def frame(self, columns: Sequence[int | str] | None = None) -> pl.DataFrame:
        try:
            records = _OBJECT.decode_lines(self.text.data)
        except _UNREADABLE:
            records = list(map(_record, self.text.tobytes().splitlines()))
        chosen = [(self.names[i], self.dtypes[i]) for i in indices_of(columns, self.names)]
        return pl.DataFrame([typed_series(name, _field(records, name), dtype) for name, dtype in chosen])

    def verbatim(self, kind: str, numbers: np.ndarray | None) -> np.ndarray | None:
        if kind != "jsonl":
            return None
        if numbers is None:
            return self.text
        # A row with a key has a field, so a comma may follow the new one.
        lines = zip(numbers.tolist(), self.text.tobytes().splitlines(), strict=True)
        field = SAMPLE_INDEX.encode()
        return np.frombuffer(b"".join(b'{"%s":%d,%s\n' % (field, number, line[1:]) for number, line in lines), np.uint8)


class JsonSource(Source):
    """Opening reads the whole table once, since any line may bring a new field or another type."""

    def __init__(self, paths: Sequence[Path], read: ReadOptions, wanted: Sequence[str], root: object = None) -> None:
        self._files = [TextFile(path, read.encoding) for path in paths]
        kinds: dict[str, Kinds] = {}
        numbering = Numbering()
        for file, origin, text in self._blocks(1 << 20):
            lines, span = _split(text, origin)
            parsed = _parsed(lines, span, file)
            numbering.add(parsed if isinstance(parsed, RowError) else span)
            assert isinstance(parsed, list)
            _observe(parsed, kinds, wanted)
        if not kinds:
            raise InputError(f"{paths[0]} is empty. Give a table with one JSON object on each line.")
        self._dtypes = [kind.dtype for kind in kinds.values()]
        super().__init__(list(kinds), paths)

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator["JsonPiece"]:
        return (JsonPiece(text, origin, self.names, self._dtypes) for _, origin, text in self._blocks(block_bytes))

    def _blocks(self, size: int) -> Iterator[tuple[TextFile, Origin, bytes]]:
        for file, label in zip(self._files, labels([file.path for file in self._files]), strict=True):
            for index, text in enumerate(whole_rows(file.chunks(size), last_line_end)):
                yield file, Origin(label, None if index else 0), bytes(text)


@dataclass(frozen=True, repr=False)
class JsonPiece:
    text: bytes
    origin: Origin
    names: Sequence[str]
    dtypes: Sequence[Any]

    def load(self) -> JsonRows:
        lines, span = _split(self.text, self.origin)
        offsets = np.zeros(len(lines) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, lines), np.int64, len(lines)) + 1, out=offsets[1:])
        rows = JsonRows(np.frombuffer(b"\n".join([*lines, bytes(WIDTH)]), np.uint8), offsets, self.names, self.dtypes)
        rows.span = span
        return rows


class JsonWriter(TextWriter):
    def header(self, columns: Sequence[str]) -> bytes:
        return b""

    def lines(self, frame: pl.DataFrame) -> np.ndarray:
        return as_text(frame, "jsonl")


def _split(text: bytes, origin: Origin) -> tuple[list[bytes], Span]:
    lines = list(map(bytes.strip, text.splitlines()))
    blank = np.array([] if all(lines) else [i for i, line in enumerate(lines) if not line], np.int64)
    return list(filter(None, lines)), Span(origin, len(lines) - len(blank), blank - np.arange(len(blank)))


def _field(records: list[dict[str, Any]], name: str) -> list[Any]:
    return list(map(dict.get, records, repeat(name)))


def _observe(records: list[dict[str, Any]], kinds: dict[str, Kinds], wanted: Sequence[str]) -> None:
    names = dict.fromkeys(chain.from_iterable(records))
    check_columns(len(kinds.keys() | names.keys()))
    kinds.update({name: Kinds(is_among(name, wanted)) for name in names if name not in kinds})
    if len(names) * len(records) <= _SPARSE * sum(map(len, records)):
        for name in names:
            kinds[name].observe(_field(records, name))
    else:
        for name, value in chain.from_iterable(map(dict.items, records)):
            kinds[name].observe([value])


def _record(line: bytes) -> dict[str, Any]:
    """Also takes NaN and Infinity, which are not JSON, but which Python writes."""
    try:
        return _OBJECT.decode(line)
    except msgspec.DecodeError:
        record = json.loads(line.decode())
    # Unlike msgspec, the standard library lets half a surrogate pair through.
    json.dumps(record, ensure_ascii=False).encode()
    return msgspec.convert(record, dict)


def _parsed(lines: list[bytes], span: Span, file: TextFile) -> list[dict[str, Any]] | RowError:
    if max(map(len, lines), default=0) <= ROW_BYTES:
        with suppress(*_UNREADABLE):
            return list(map(_OBJECT.decode, lines))
    records: list[dict[str, Any]] = []
    with suppress(*_UNREADABLE):
        for line in takewhile(lambda line: len(line) <= ROW_BYTES, lines):
            records.append(_record(line))
    if len(records) == len(lines):
        return records
    line = lines[len(records)]
    problem = "is not one whole JSON object.\nJSON Lines has one object on each line, with no array around them."
    problem = TOO_LONG if len(line) > ROW_BYTES else file.bad_bytes if valid_prefix(line) < len(line) else problem
    return RowError(span.origin, span.shown(len(records)), problem)
