"""Arrow IPC files and streams as a Source. Polars is given short streams: the schema, dictionaries and batches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from struct import pack, unpack
from typing import BinaryIO, NamedTuple, Self

import polars as pl

from blindalign.errors import InputError
from blindalign.storage import InputFile
from blindalign.tables.formats.columnar import ColumnarSource, RowGroup
from blindalign.tables.formats.ipc.flatbuffers import Table, schema_message
from blindalign.tables.formats.ipc.schema import (
    BODY_LENGTH,
    FIELDS,
    HEADER,
    KIND,
    VERSION,
    readable,
    schema_of,
    uuid_marks,
)
from blindalign.tables.formats.ipc.slicing import BUFFERS, COMPRESSION, LENGTH, NODES, BatchSlice, TooLargeError
from blindalign.tables.rows.frames import side_by_side
from blindalign.tables.rows.nesting import uuids_as_text

_MAGIC, _CONTINUATION = b"ARROW1", b"\xff\xff\xff\xff"
_END = _CONTINUATION + bytes(4)
_DICTIONARY_BATCH = 2
#: The slots of a Footer and of a DictionaryBatch.
_SCHEMA, _DICTIONARIES, _BATCHES = range(1, 4)
_ID, _DATA, _IS_DELTA = range(3)
#: Polars adds a view of 16 bytes to each text, and widens some numbers.
_BYTES_A_VALUE = 12


class _Message(NamedTuple):
    """Where a message lies in its file: its metadata with the prefix, and then its body."""

    start: int
    metadata: int
    body: int


class _Form(NamedTuple):
    schema: bytes
    #: The dictionaries in force, which belong to one file.
    dictionaries: tuple[tuple[InputFile, _Message], ...]


@dataclass(frozen=True, repr=False)
class _Batch(RowGroup):
    title = "Arrow IPC"

    form: _Form
    message: _Message
    compressed: bool

    @classmethod
    def decode(cls, groups: Sequence[Self]) -> pl.DataFrame:
        return _frame(groups[0].form, _read([(group.file, group.message) for group in groups]))

    def in_parts(self, block_bytes: int, memory: int | None) -> Iterator[pl.DataFrame]:
        if self.compressed:
            yield self.decode([self])
            return
        start, step = 0, max(1, self.rows * block_bytes // self.nbytes)
        count = step
        while start < self.rows:
            try:
                frame = self.sliced(start, count, 2 * block_bytes if count > 1 else math.inf)
            except TooLargeError:
                count = -(-count // 4)
                continue
            yield frame
            start, count = start + len(frame), min(step, 2 * count)

    def sliced(self, start: int, count: int, most_bytes: float = math.inf) -> pl.DataFrame:
        if self.compressed:
            return super().sliced(start, count)
        place, stop = self.message, min(start + count, self.rows)
        metadata = self.file.read(place.start, place.metadata)
        part = BatchSlice(self.file, self.form.schema, metadata, place.start + place.metadata, start, stop, most_bytes)
        return _frame(self.form, [part.message])


class IpcSource(ColumnarSource):
    group = _Batch
    remedy = "write it uncompressed, or in smaller record batches"

    def list_groups(self, file: InputFile) -> tuple[dict[str, pl.DataType], list[_Batch]]:
        with file.open() as stream:
            schema, starts = _from_footer(file) if file.start.startswith(_MAGIC) else _from_stream(stream, file)
            form = _Form(readable(schema, file), ())
            dictionaries: dict[int, tuple[_Message, int]] = {}
            batches, first = [], 0
            for start in starts:
                message, root = _message_at(stream, start, file)
                header = root.table(HEADER)
                if root.number(KIND, "B") == _DICTIONARY_BATCH:
                    if header.number(_IS_DELTA, "B"):
                        cause = f"{file} has dictionaries that grow along the file, which is not supported."
                        raise InputError(cause, "Write it without dictionary deltas.")
                    dictionaries[header.number(_ID, "q")] = (
                        message,
                        _decoded_bytes(stream, message, header.table(_DATA)),
                    )
                    form = _Form(form.schema, tuple((file, message) for message, _ in dictionaries.values()))
                    continue
                rows, size = header.number(LENGTH, "q"), _decoded_bytes(stream, message, header)
                held = 3 * sum(size for _, size in dictionaries.values())
                held += (2 * message.body + 3 * size // 2) * header.has(COMPRESSION)
                batches.append(_Batch(file, form, first, rows, size, held, message, header.has(COMPRESSION)))
                first += rows
        return _columns(form.schema), batches


def _from_footer(file: InputFile) -> tuple[bytes, list[int]]:
    """A file's schema as a message, and where its other messages start, the dictionaries first."""
    size, magic = unpack("<I6s", file.read(max(0, file.size - 10), 10))
    if magic != _MAGIC or size > file.size - 10:
        raise ValueError("there is no footer")
    footer = Table.root(file.read(file.size - 10 - size, size))
    starts = [start for slot in (_DICTIONARIES, _BATCHES) for start in footer.longs(slot, 3)[:, 0].tolist()]
    return schema_message(footer.table(_SCHEMA), footer.number(VERSION, "h")), starts


def _from_stream(stream: BinaryIO, file: InputFile) -> tuple[bytes, Iterator[int]]:
    """The same for a stream, which has no index."""

    def following(message: _Message) -> Iterator[int]:
        while (start := sum(message)) < file.size:
            stream.seek(start)
            if stream.read(8) == _END:
                if start + 8 < file.size:
                    raise InputError(
                        f"{file} goes on after the end of its stream.", "Keep each stream in its own file."
                    )
                return
            message, _ = _message_at(stream, start, file)
            yield start

    first, root = _message_at(stream, 0, file)
    return bytes(root.data), following(first)


def _message_at(stream: BinaryIO, start: int, file: InputFile) -> tuple[_Message, Table]:
    stream.seek(start)
    mark, size = unpack("<4sI", stream.read(8))
    if mark != _CONTINUATION or start + 8 + size > file.size:
        raise ValueError("there is no message")
    root = Table.root(pack("<4sI", mark, size) + stream.read(size), 8)
    message = _Message(start, 8 + size, root.number(BODY_LENGTH, "q"))
    if message.body < 0 or sum(message) > file.size:
        raise ValueError("a message is cut")
    return message, root


def _decoded_bytes(stream: BinaryIO, message: _Message, batch: Table) -> int:
    size = message.body
    if batch.has(COMPRESSION):
        # Each buffer starts with its unpacked size, or with -1 if it is not packed.
        size = 0
        for offset, length in batch.longs(BUFFERS, 2).tolist():
            stream.seek(message.start + message.metadata + offset)
            size += length and max(length, *unpack("<q", stream.read(8)))
    return size + _BYTES_A_VALUE * int(batch.longs(NODES, 2)[:, 0].sum()) + 1


def _read(messages: Sequence[tuple[InputFile, _Message]]) -> list[bytes]:
    """Neighbours are read as one range."""
    ranges: list[tuple[InputFile, int, int]] = []
    for file, message in messages:
        joins = ranges and ranges[-1][0] is file and ranges[-1][2] == message.start
        ranges.append((file, ranges.pop()[1] if joins else message.start, sum(message)))
    return [file.read(start, end - start) for file, start, end in ranges]


def _frame(form: _Form, batches: list[bytes]) -> pl.DataFrame:
    stream = b"".join([form.schema, *_read(form.dictionaries), *batches, _END])
    batches.clear()
    frame = pl.read_ipc_stream(stream)
    if b"arrow.uuid" not in form.schema:
        return frame
    return side_by_side(list(map(uuids_as_text, frame, map(uuid_marks, schema_of(form.schema).tables(FIELDS)))))


@lru_cache(8)
def _columns(schema: bytes) -> dict[str, pl.DataType]:
    return dict(_frame(_Form(schema, ()), []).schema)
