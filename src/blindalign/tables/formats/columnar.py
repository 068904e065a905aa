"""What the readers of Parquet and Arrow IPC share: files are lists of row groups, which are decoded a few at a time.

Polars does the decoding, but it wants a whole file, which it maps into memory, and it decodes all of each row group
that it touches. So each reader hands it small files in memory, made of byte ranges of the real one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from struct import error as StructError
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.storage import InputFile, OutputFile
from blindalign.tables.formats.fetching import fetched, is_distant
from blindalign.tables.headers import partition_names
from blindalign.tables.limits import check_columns, require_memory
from blindalign.tables.rows.frames import POLARS_FAILURES, FrameRows, LoadedPiece, side_by_side
from blindalign.tables.rows.numbering import Origin, Span
from blindalign.tables.rows.shared import WIDE
from blindalign.tables.source import Piece, Source, labels

T = TypeVar("T")

#: A row group of up to this many blocks is decoded whole.
BLOCKS_AT_ONCE = 6
#: On a cluster, each task that takes a slice of a row group reads all of it. A larger one is read by the driver.
_MOST_SLICES, _MOST_BLOCKS_SLICED = 16, 64
_DAMAGE = (*POLARS_FAILURES, OSError, LookupError, ArithmeticError, AttributeError, RecursionError, StructError)


@dataclass(frozen=True, repr=False)
class RowGroup(ABC):
    """Consecutive rows that a file stores together: a row group of Parquet, or a record batch of Arrow."""

    title: ClassVar[str]

    file: InputFile
    #: Groups whose form is equal can be decoded in one call, also those of different files.
    form: Any
    #: The number of the file's rows above it, and its own.
    first: int
    rows: int
    #: About the memory that it takes once decoded, and the most that `in_parts` holds at once.
    nbytes: int
    held: int

    @classmethod
    @abstractmethod
    def decode(cls, groups: Sequence[Self]) -> pl.DataFrame:
        """The rows of groups of one form."""

    @abstractmethod
    def in_parts(self, block_bytes: int, memory: int | None) -> Iterator[pl.DataFrame]:
        """The rows of a large group, in frames of a few blocks at most."""

    def sliced(self, start: int, count: int) -> pl.DataFrame:
        return self.decode([self]).slice(start, count)


class ColumnarSource(Source):
    """A subclass lists each file's row groups. Files may differ in their columns' order, but not in their types."""

    group: ClassVar[type[RowGroup]]
    #: How to write a file that can be read in parts.
    remedy: ClassVar[str]

    def __init__(self, files: Sequence[InputFile], read: ReadOptions, wanted: Sequence[str]) -> None:
        def listed(file: InputFile) -> tuple[dict[str, pl.DataType], list[Any]]:
            return unless_damaged(lambda: self.list_groups(file), file, self.group.title)

        schemas, groups = zip(*fetched(listed, files, is_distant(files)), strict=True)
        schema = _common_schema(files, schemas)
        added = partition_names(files, list(schema))
        super().__init__([*schema, *added], files)
        self._groups: list[RowGroup] = [group for some in groups for group in some if group.rows]
        self._shape = _Shape(schema, added, len(files) > 1)
        self._memory = read.memory
        if largest := max(self._groups, key=lambda group: group.held, default=None):
            self.held_bytes = largest.held
            require_memory(largest.held, read.memory, str(largest.file), self.remedy)

    @abstractmethod
    def list_groups(self, file: InputFile) -> tuple[dict[str, pl.DataType], list[Any]]:
        """A file's columns and row groups. Refuses a type that Polars lacks, before it can panic."""

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[Piece]:
        if not self._groups:
            rows = FrameRows(pl.DataFrame(schema=self._shape.schema | dict.fromkeys(self._shape.added, pl.String)))
            rows.span = Span(Origin(labels(self.files)[0], 0), 0)
            yield LoadedPiece(rows)
        for run in _runs(self._groups, block_bytes if remote else self._stride(block_bytes)):
            group, blocks = run[0], -(-run[0].nbytes // block_bytes)
            if remote and blocks <= 2:
                yield _Run(run, self._shape)
            elif remote and blocks <= _MOST_BLOCKS_SLICED:
                step = -(-group.rows // min(blocks, _MOST_SLICES))
                yield from (_Run(run, self._shape, start, step) for start in range(0, group.rows, step))
            else:
                yield from self._loaded(run, block_bytes)

    def _loaded(self, run: list[RowGroup], block_bytes: int) -> Iterator[LoadedPiece]:
        group, start = run[0], 0
        large = group.nbytes > BLOCKS_AT_ONCE * block_bytes
        frames = group.in_parts(self._stride(block_bytes), self._memory) if large else None
        while start < sum(group.rows for group in run):
            frame = unless_damaged(lambda: next(frames), group.file, group.title) if frames else _decoded(run)
            for rows in FrameRows(self._shape.completed(frame, run, start)).blocks(block_bytes):
                rows.span = self._shape.span(run, start, len(rows))
                start += len(rows)
                yield LoadedPiece(rows)

    def _stride(self, block_bytes: int) -> int:
        """How much to decode at once. Each call costs some time for each column."""
        return block_bytes * min(BLOCKS_AT_ONCE, 1 + len(self.columns) // WIDE)


def unless_damaged(read: Callable[[], T], file: InputFile, title: str) -> T:
    """What `read` gives, or an InputError if it stumbles over the file's bytes."""
    # The library's message may quote a cell, so it is not even kept as the context.
    with suppress(*_DAMAGE, StopIteration):
        return read()
    raise InputError(f"{file} is truncated, damaged or not {title}.", "Copy or export it again.")


def unsupported(file: InputFile, column: str, what: str) -> InputError:
    """The refusal of a sound file that has a column which cannot be read."""
    cure = "Export the table without that column, or with it cast to text."
    return InputError(f"In {file}, the column {column!r} has {what}, which is not supported.", cure)


def unwritable(file: OutputFile) -> tuple[str, str]:
    """The cause and cure when Polars refuses to write a frame."""
    return f"A column's type cannot be written to {file.shown}.", "Choose another format."


@dataclass(frozen=True)
class _Shape:
    """The table's columns: those in its files, and those that its folders add."""

    schema: dict[str, pl.DataType]
    added: list[str]
    several_files: bool

    def completed(self, frame: pl.DataFrame, run: Sequence[RowGroup], start: int) -> pl.DataFrame:
        """With the table's columns and types. `frame` holds the rows of these groups from `start` on."""
        if frame.columns != list(self.schema) or frame.dtypes != list(self.schema.values()):
            frame = side_by_side([frame.get_column(name).cast(dtype) for name, dtype in self.schema.items()])
        if not self.added:
            return frame
        groups, _, counts = zip(*_covered(run, start, len(frame)), strict=True)
        values = {name: [group.file.partitions[name] for group in groups] for name in self.added}
        owners = np.repeat(np.arange(len(counts)), counts)
        return frame.hstack(pl.DataFrame(values, dict.fromkeys(values, pl.String))[owners])

    def span(self, run: Sequence[RowGroup], start: int, count: int) -> Span:
        return Span.joined(
            [
                Span(Origin(group.file.label if self.several_files else None, group.first + first), rows)
                for group, first, rows in _covered(run, start, count)
            ]
        )


@dataclass(frozen=True, repr=False)
class _Run:
    """Small row groups, or a slice of one, that a task reads."""

    groups: Sequence[RowGroup]
    shape: _Shape
    start: int = 0
    count: int | None = None

    def load(self) -> FrameRows:
        group, count = self.groups[0], self.count
        if count is None:
            frame = _decoded(self.groups)
        else:
            frame = unless_damaged(lambda: group.sliced(self.start, count), group.file, group.title)
        rows = FrameRows(self.shape.completed(frame, self.groups, self.start))
        rows.span = self.shape.span(self.groups, self.start, len(rows))
        return rows


def _covered(run: Sequence[RowGroup], start: int, count: int) -> Iterator[tuple[RowGroup, int, int]]:
    """The groups that hold these rows of a run, each with its first such row and their number."""
    end = start + count
    for group in run:
        if (rows := min(end, group.rows) - max(start, 0)) > 0:
            yield group, max(start, 0), rows
        start, end = start - group.rows, end - group.rows


def _decoded(run: Sequence[RowGroup]) -> pl.DataFrame:
    def decode(groups: Sequence[RowGroup]) -> pl.DataFrame:
        frame = groups[0].decode(groups)
        if len(frame) != sum(group.rows for group in groups):
            raise ValueError("the rows differ from the file's own count")
        return frame

    with suppress(*_DAMAGE):
        return decode(run)
    # One by one, to name the file at fault.
    return pl.concat([unless_damaged(partial(decode, [group]), group.file, group.title) for group in run])


def _runs(groups: Iterable[RowGroup], block_bytes: int) -> Iterator[list[RowGroup]]:
    """Neighbours of one form that make at most a block together. A large group stands alone."""
    run: list[RowGroup] = []
    size = 0
    for group in groups:
        if run and (size + group.nbytes > block_bytes or group.form != run[0].form):
            yield run
            run, size = [], 0
        run.append(group)
        size += group.nbytes
    if run:
        yield run


def _common_schema(files: Sequence[InputFile], schemas: Sequence[dict[str, pl.DataType]]) -> dict[str, pl.DataType]:
    check_columns(len(schemas[0]))
    distinct: dict[int, tuple[InputFile, dict[str, pl.DataType]]] = {}
    for file, schema in zip(files, schemas, strict=True):
        distinct.setdefault(id(schema), (file, schema))
    # A part in which a column is all null may not know its type.
    known = {name: dtype for _, it in reversed(distinct.values()) for name, dtype in it.items() if dtype != pl.Null}
    common = {name: known.get(name, dtype) for name, dtype in schemas[0].items()}
    for file, schema in distinct.values():
        if set(schema) != set(common) or any(schema[name] not in (common[name], pl.Null) for name in common):
            raise InputError(f"{file} differs from the other files in its columns or their types.", "Make them alike.")
    return common
