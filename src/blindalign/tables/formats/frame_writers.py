"""Writes Polars frames as text, Parquet or Arrow IPC."""

import io
import queue
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from blindalign.errors import InputError
from blindalign.storage import PendingFile
from blindalign.tables.rows.frames import or_refuse, rows_in

_ROW_GROUP_BYTES = 16 << 20
UNSPELLABLE = "A value, such as an infinite date, cannot be written as text. Write .parquet or .arrow instead."


def with_numbers(frame: pl.DataFrame, name: str, numbers: np.ndarray | None) -> pl.DataFrame:
    return frame if numbers is None else pl.DataFrame([pl.Series(name, numbers), *frame.get_columns()])


def as_text(frame: pl.DataFrame, kind: str) -> np.ndarray:
    return or_refuse(lambda: _as_text(frame, kind), UNSPELLABLE)


def _as_text(frame: pl.DataFrame, kind: str) -> np.ndarray:
    text = io.BytesIO()
    if kind == "jsonl":
        pl.DataFrame([_for_json(column) for column in frame]).write_ndjson(text)
    else:
        # A lone null would be a blank line, which readers skip.
        null = '""' if frame.width == 1 else ""
        flat = pl.DataFrame([flattened(column) for column in frame])
        flat.write_csv(text, include_header=False, separator="\t" if kind == "tsv" else ",", null_value=null)
    return np.frombuffer(text.getvalue(), np.uint8)


def flattened(column: pl.Series) -> pl.Series:
    """Values that a cell cannot hold become text: bytes in hex, durations as ISO 8601, and nested values as JSON."""
    column = _for_json(column)
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if not column.dtype.is_nested():
        return column
    wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None).alias(column.name)


def _for_json(column: pl.Series) -> pl.Series:
    """JSON has no bytes and none of Arrow's extension types, at any depth."""
    dtype = column.dtype
    if dtype.is_extension():
        return _for_json(column.ext.storage())
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if not dtype.is_nested() or not re.search("Binary|Extension", repr(dtype)):
        return column
    if dtype == pl.Map:
        return _for_json(column.map.entries())
    if isinstance(dtype, pl.Struct):
        fields = pl.DataFrame([_for_json(field) for field in column.struct.unnest()]).to_struct()
        return pl.select(pl.when(column.is_not_null()).then(fields)).to_series().alias(column.name)
    lists = column.arr.to_list() if dtype == pl.Array else column
    inner = _for_json(pl.Series(dtype=lists.dtype.inner)).dtype  # type: ignore[attr-defined]
    return pl.Series(column.name, [item if item is None else _for_json(item) for item in lists], pl.List(inner))


def write_columnar(file: PendingFile, kind: str, frames: Iterable[pl.DataFrame]) -> None:
    """Polars pulls frames from a queue in a thread of its own, so that this thread still sees errors and signals."""
    frames = iter(frames)
    first = next(frames)
    waiting: queue.Queue[pl.DataFrame | None] = queue.Queue(1)
    target = _Target(file)

    def pull(*_: Any) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            yield frame

    def sink() -> None:
        scan = register_io_source(pull, schema=first.schema)
        if kind == "parquet":
            scan.sink_parquet(target, row_group_size=min(1 << 17, rows_in(_ROW_GROUP_BYTES, first)))
        else:
            scan.sink_ipc(target, compat_level=pl.CompatLevel.oldest())

    with ThreadPoolExecutor(1, "sink") as pool:
        sinking = pool.submit(sink)

        def push(frame: pl.DataFrame | None) -> None:
            while not sinking.done():
                with suppress(queue.Full):
                    return waiting.put(frame, timeout=0.1)

        try:
            for frame in chain([first], frames):
                if target.failure or sinking.done():
                    break
                push(frame)
        finally:
            push(None)
    if target.failure:
        raise target.failure
    if sinking.exception():
        raise InputError(f"A column's type cannot be written to {file.shown}. Choose another format.")


class _Target(io.BytesIO):
    """Keeps a failure to write for our own thread, since Polars would reword it."""

    def __init__(self, file: PendingFile) -> None:
        self._file = file
        self.failure: InputError | None = None

    def write(self, data: Any) -> int:
        try:
            if not self.failure:
                self._file.write(data)
        except InputError as error:
            self.failure = error
        return len(data)
