"""What every output format does: tasks render blocks of rows into chunks, and one thread writes those in order."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any

import numpy as np

from blindalign.errors import InputError
from blindalign.storage import OutputFile
from blindalign.tables import formats
from blindalign.tables.rows import SAMPLE_INDEX, Rows

#: Forms of a format that are read but never written: with macros, and without an index.
_ONLY_READ = (".xlsm", ".arrows")
#: A cell takes some tens of bytes while it is converted, even an empty one.
_CELLS_AT_ONCE, _CELLS_A_TASK = 500_000, 2_000_000
#: Each conversion also costs some time for each column, which this many rows outweigh.
_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class _Postponed:
    """Rows that would swell too much if rendered whole, as sparse JSON does. They are rendered as they are written."""

    rows: Rows
    numbers: np.ndarray | None
    name: str


@dataclass(frozen=True)
class Writer(ABC):
    """Writes one format, for which a subclass gives `convert` and `assemble`. Get one from `writer_for`."""

    format: formats.Format
    compression: str | None = None

    def check_size(self, rows: int, columns: int) -> None:  # noqa: B027
        """Refuse a result that the format cannot hold, before the work of writing it."""

    def render(self, rows: Rows, numbers: np.ndarray | None, name: str = SAMPLE_INDEX) -> Any:
        """A block as a chunk for `write`. `numbers` become a first column `name`. Runs in tasks, several at once."""
        if rows.held_as == self.format.name:
            return [self.convert(rows, numbers, name)]
        if len(rows) * rows.width > _CELLS_A_TASK:
            return _Postponed(rows, numbers, name)
        return list(self._converted(rows, numbers, name))

    def write(self, file: OutputFile, columns: Sequence[str], chunks: Iterable[Any]) -> None:
        """Write and sync the whole file. There is at least one chunk, which gives a typed format its schema."""
        ready = (self._converted(it.rows, it.numbers, it.name) if isinstance(it, _Postponed) else it for it in chunks)
        self.assemble(file, columns, chain.from_iterable(ready))
        file.sync()

    def convert(self, rows: Rows, numbers: np.ndarray | None, name: str) -> Any:
        """Some rows as `assemble` takes them: here, as a frame."""
        from blindalign.tables.rows.frames import with_numbers

        return with_numbers(rows.frame(), name, numbers)

    @abstractmethod
    def assemble(self, file: OutputFile, columns: Sequence[str], parts: Iterator[Any]) -> None:
        """Write the file from start to end, out of what `convert` gave."""

    def _converted(self, rows: Rows, numbers: np.ndarray | None, name: str) -> Iterator[Any]:
        step = max(1, _CELLS_AT_ONCE // rows.width, min(_ROWS_AT_ONCE, _CELLS_A_TASK // rows.width))
        if len(rows) <= step * 5 // 4:
            yield self.convert(rows, numbers, name)
            return
        for start in range(0, len(rows), step):
            some = np.arange(start, min(start + step, len(rows)))
            yield self.convert(rows.take(some), None if numbers is None else numbers[some], name)


class TextWriter(Writer):
    """A format of one line a row, which `convert` gives as bytes, and which may be compressed."""

    def header(self, columns: Sequence[str]) -> bytes:
        """What stands above the first row."""
        return b""

    def assemble(self, file: OutputFile, columns: Sequence[str], parts: Iterator[Any]) -> None:
        for part in self._compressed(chain([self.header(columns)], parts)):
            file.write(part)
            file.start_sync()

    def _compressed(self, parts: Iterable[Any]) -> Iterable[Any]:
        if not self.compression:
            yield from parts
            return
        import zstandard

        gzip = self.compression == "gzip"
        compressor: Any = zlib.compressobj(1, wbits=31) if gzip else zstandard.ZstdCompressor().compressobj()
        yield from map(compressor.compress, parts)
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
