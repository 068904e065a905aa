"""What every output format does: tasks render blocks of rows into chunks, and one thread writes those in order."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from blindalign.errors import InputError
from blindalign.storage import PendingFile
from blindalign.tables import formats
from blindalign.tables.rows import SAMPLE_INDEX, Rows

if TYPE_CHECKING:
    import polars as pl

#: Forms of a format that are read but never written: with macros, and without an index.
_ONLY_READ = (".xlsm", ".arrows")


@dataclass(frozen=True)
class Writer(ABC):
    """Writes one format. Get one from `writer_for`. It can be pickled, for a cluster's workers."""

    format: formats.Format
    compression: str | None = None

    def check_size(self, rows: int, columns: int) -> None:  # noqa: B027
        """Refuse a result that the format cannot hold, before the work of writing it."""

    def render(self, rows: Rows, numbers: np.ndarray | None) -> Any:
        """A block as `write` takes it. `numbers` become the first column. Runs in tasks, several at once."""
        return numbered_frame(rows, numbers)

    @abstractmethod
    def write(self, file: PendingFile, columns: Sequence[str], chunks: Iterable[Any]) -> None:
        """Write and sync the whole file. There is at least one chunk, which gives a typed format its schema."""


class TextWriter(Writer):
    """A format of one line a row, whose chunks are bytes and may be compressed."""

    @abstractmethod
    def header(self, columns: Sequence[str]) -> bytes:
        """What stands above the first row."""

    @abstractmethod
    def lines(self, frame: "pl.DataFrame") -> np.ndarray:
        """A frame's rows as bytes."""

    def render(self, rows: Rows, numbers: np.ndarray | None) -> np.ndarray:
        lines = rows.verbatim(self.format.name, numbers)
        return self.lines(numbered_frame(rows, numbers)) if lines is None else lines

    def write(self, file: PendingFile, columns: Sequence[str], chunks: Iterable[Any]) -> None:
        for chunk in self._compressed(chain([self.header(columns)], chunks)):
            file.write(chunk)
            file.start_sync()
        file.sync()

    def _compressed(self, chunks: Iterable[Any]) -> Iterable[Any]:
        if not self.compression:
            yield from chunks
            return
        import zstandard

        gzip = self.compression == "gzip"
        compressor: Any = zlib.compressobj(1, wbits=31) if gzip else zstandard.ZstdCompressor().compressobj()
        yield from map(compressor.compress, chunks)
        yield compressor.flush()


def writer_for(output: object) -> Writer:
    """The writer that an output's path or URL asks for by its ending."""
    name = PurePath(str(output).lower())
    format, compression = formats.by_name(name.name), formats.COMPRESSIONS.get(name.suffix)
    if format is None or format.writer is None or name.suffix in _ONLY_READ or (compression and not format.text):
        *endings, last = (format.extensions[0] for format in formats.FORMATS if format.writer)
        raise InputError(
            f"The name {output} does not say which format to write.",
            f"End it in {', '.join(endings)} or {last}; for a folder of parts, write it as 'aligned/*.parquet'.",
        )
    writer: Writer = resolve_name(f"{formats.__name__}.{format.writer}")(format, compression)
    return writer


def numbered_frame(rows: Rows, numbers: np.ndarray | None) -> "pl.DataFrame":
    """The rows as a frame, after a column of their sample indices if those are given."""
    from blindalign.tables.formats.frame_writers import with_numbers

    return with_numbers(rows.frame(), SAMPLE_INDEX, numbers)


class Format:
    """The former name, until targets.py has moved to `writer_for`."""

    def __init__(self, writer: Writer) -> None:
        self.kind, self.render, self.write = writer.format.name, writer.render, writer.write

    @classmethod
    def of(cls, path: object) -> "Format":
        return cls(writer_for(path))
