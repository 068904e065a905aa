"""Writes Arrow IPC files."""

import io
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from blindalign.errors import InputError
from blindalign.storage import OutputFile
from blindalign.tables.formats.columnar import unwritable
from blindalign.tables.rows.frames import frame_bytes
from blindalign.tables.writers import Writer

#: Polars counts a batch in rows, and holds several. The rows are few, since later cells may be larger than the first.
_BATCH_ROWS, _BATCH_BYTES = 2048, 8 << 20


class IpcWriter(Writer):
    def assemble(self, file: OutputFile, columns: Sequence[str], parts: Iterator[pl.DataFrame]) -> None:
        """Polars pulls frames from a queue in a thread of its own, so that this one still sees errors and signals."""
        first = next(parts)
        batch_rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES * len(first) // (frame_bytes(first) + 1) or _BATCH_ROWS))
        waiting: queue.Queue[pl.DataFrame | None] = queue.Queue(1)
        target = _Target(file)

        def pull(*_: Any) -> Iterator[pl.DataFrame]:
            while (frame := waiting.get()) is not None:
                yield frame

        def sink() -> None:
            scan = register_io_source(pull, schema=first.schema)
            scan.sink_ipc(target, compat_level=pl.CompatLevel.oldest(), record_batch_size=batch_rows)

        with ThreadPoolExecutor(1, "sink") as pool:
            sinking = pool.submit(sink)

            def push(frame: pl.DataFrame | None) -> None:
                while not sinking.done():
                    with suppress(queue.Full):
                        return waiting.put(frame, timeout=0.1)

            try:
                for frame in chain([first], parts):
                    if target.failure or sinking.done():
                        break
                    push(frame)
            finally:
                push(None)
        if target.failure:
            raise target.failure
        if sinking.exception():
            raise InputError(*unwritable(file))


class _Target(io.BytesIO):
    """Keeps a failure to write for our own thread, since Polars would reword it."""

    def __init__(self, file: OutputFile) -> None:
        self._file = file
        self.failure: InputError | None = None

    def write(self, data: Any) -> int:
        try:
            if not self.failure:
                self._file.write(data)
        except InputError as error:
            self.failure = error
        return len(data)
