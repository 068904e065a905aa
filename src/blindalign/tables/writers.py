"""Output formats. A task renders rows into a chunk; a writer appends chunks to a file, in order."""

import csv
import io
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from blindalign.errors import InputError
from blindalign.storage import PendingFile
from blindalign.tables.formats import format_of
from blindalign.tables.rows import SAMPLE_INDEX, Rows


@dataclass(frozen=True)
class Format:
    kind: str
    compression: str | None = None

    @classmethod
    def of(cls, path: Path) -> "Format":
        kind, compression = format_of(path)
        unfit = path.suffix.lower() in (".xlsm", ".arrows") or (compression and kind not in ("csv", "tsv", "jsonl"))
        if kind is None or unfit:
            raise InputError(
                f"The name {path} does not say which format to write. End it in .csv, .tsv, .parquet, .arrow, .jsonl "
                "or .xlsx; for a folder of parts, write it as 'aligned/*.parquet'."
            )
        return cls(kind, compression)

    def render(self, rows: Rows, numbers: np.ndarray | None) -> Any:
        """Bytes for a text format, and otherwise a frame. `numbers` become the first column."""
        if (lines := rows.verbatim(self.kind, numbers)) is not None:
            return lines
        from blindalign.tables.formats import frame_writers

        frame = frame_writers.with_numbers(rows.frame(), SAMPLE_INDEX, numbers)
        return frame_writers.as_text(frame, self.kind) if self.kind in ("csv", "tsv", "jsonl") else frame

    def write(self, file: PendingFile, columns: Sequence[str], chunks: Iterable[Any]) -> None:
        """There is at least one chunk, which gives a typed format its schema."""
        if self.kind == "excel":
            from blindalign.tables.formats.excel.writer import write_workbook

            write_workbook(file, columns, chunks)
        elif self.kind in ("parquet", "ipc"):
            from blindalign.tables.formats.frame_writers import write_columnar

            write_columnar(file, self.kind, chunks)
        else:
            for chunk in self._compressed(chain([self._header(columns)], chunks)):
                file.write(chunk)
                file.start_sync()
        file.sync()

    def _header(self, columns: Sequence[str]) -> bytes:
        if self.kind == "jsonl":
            return b""
        line = io.StringIO()
        # Written with CRLF, which makes the library quote a name that holds either.
        csv.writer(line, delimiter="\t" if self.kind == "tsv" else ",").writerow(columns)
        return line.getvalue()[:-2].encode() + b"\n"

    def _compressed(self, chunks: Iterable[Any]) -> Iterable[Any]:
        if not self.compression:
            yield from chunks
            return
        import zstandard

        gzip = self.compression == "gzip"
        compressor: Any = zlib.compressobj(1, wbits=31) if gzip else zstandard.ZstdCompressor().compressobj()
        yield from map(compressor.compress, chunks)
        yield compressor.flush()
