"""Reads and writes Parquet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from blindalign.options import ReadOptions
from blindalign.storage import PendingFile
from blindalign.tables.formats.columnar import ColumnarSource
from blindalign.tables.formats.frame_writers import write_columnar
from blindalign.tables.writers import Writer


class ParquetSource(ColumnarSource):
    def __init__(self, paths: Sequence[Path], read: ReadOptions, wanted: Sequence[str], root: Path) -> None:
        super().__init__(paths, "parquet", root)


class ParquetWriter(Writer):
    def write(self, file: PendingFile, columns: Sequence[str], chunks: Iterable[Any]) -> None:
        write_columnar(file, "parquet", chunks)
        file.sync()
