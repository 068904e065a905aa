"""Parquet and Arrow IPC files as a Source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import polars as pl

from blindalign.errors import InputError
from blindalign.tables.rows.frames import FrameRows, frame_pieces, rows_in, spanning
from blindalign.tables.rows.numbering import Origin
from blindalign.tables.source import Piece, Source, labels, reading

T = TypeVar("T")

#: A slice decodes all of each row group that it touches, so a local one spans many blocks.
_BLOCKS_A_READ = 12
_SAMPLE_ROWS = 256


class ColumnarSource(Source):
    def __init__(self, paths: Sequence[Path], kind: str, root: Path) -> None:
        self._files = [_File(path.absolute(), kind, _partitions(path, root)) for path in paths]
        schemas = [file.query(pl.LazyFrame.collect_schema) for file in self._files]
        # A part in which a column is all null may not know its type.
        known = {name: dtype for schema in schemas[::-1] for name, dtype in schema.items() if dtype != pl.Null}
        self._schema = {name: known.get(name, dtype) for name, dtype in schemas[0].items()}
        for path, schema in zip(paths, schemas, strict=True):
            if set(schema) != set(self._schema) or any(schema[name] not in (known[name], pl.Null) for name in known):
                raise InputError(f"{path} differs from the other files in its columns or their types. Make them alike.")
        super().__init__(list(self._schema), paths)

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[Piece]:
        step = 0
        for file, label in zip(self._files, labels(self.paths), strict=True):
            whole = _Slice(file, self._schema, Origin(label, 0), 0, None)
            if file.is_stream():
                yield from frame_pieces([whole.read()], whole.origin, block_bytes)
                continue
            count = file.query(lambda scan: scan.select(pl.len()).collect().item())
            if count and not step:
                step = rows_in(block_bytes, replace(whole, count=_SAMPLE_ROWS).read())
                step *= 1 if remote else _BLOCKS_A_READ
            for start in range(0, max(count, 1), step or 1):
                part = replace(whole, origin=Origin(label) if start else whole.origin, start=start, count=step)
                yield from [part] if remote else frame_pieces([part.read()], part.origin, block_bytes)


@dataclass(frozen=True)
class _File:
    path: Path
    kind: str
    #: Columns that the names of its folders give, as in year=2024.
    partitions: dict[str, str | None]

    def is_stream(self) -> bool:
        """Whether this is IPC's streaming form, which has no index and is read whole."""
        with reading(self.path), self.path.open("rb") as file:
            return file.read(4) == b"\xff\xff\xff\xff"

    def query(self, ask: Callable[[pl.LazyFrame], T]) -> T:
        stream = self.is_stream()
        try:
            if stream:
                scan = pl.read_ipc_stream(self.path.read_bytes()).lazy()
            else:
                scanner = pl.scan_parquet if self.kind == "parquet" else pl.scan_ipc
                scan = scanner(self.path, glob=False, hive_partitioning=False)
            absent = {name: value for name, value in self.partitions.items() if name not in scan.collect_schema()}
            return ask(scan.with_columns(pl.lit(value, pl.String).alias(name) for name, value in absent.items()))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            # The library's message may quote a cell, so it is not even kept as the context.
            pass
        name = "Parquet" if self.kind == "parquet" else "Arrow IPC"
        raise InputError(f"{self.path} is truncated, damaged or not {name}. Copy or export it again.")


@dataclass(frozen=True)
class _Slice:
    file: _File
    schema: dict[str, pl.DataType]
    origin: Origin
    start: int
    count: int | None

    def read(self) -> pl.DataFrame:
        frame = self.file.query(lambda scan: scan.slice(self.start, self.count).collect())
        return pl.DataFrame([frame.get_column(name).cast(dtype) for name, dtype in self.schema.items()])

    def load(self) -> FrameRows:
        return spanning(self.read(), self.origin)


def _partitions(path: Path, root: Path) -> dict[str, str | None]:
    """Values stay text, since the folder's name does not say whether 007 is a number."""
    shared = max((len(folder.parts) for folder in path.parents if root.expanduser().is_relative_to(folder)), default=0)
    pairs = [map(unquote, folder.split("=", 1)) for folder in path.parts[shared:-1] if "=" in folder[1:]]
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}
