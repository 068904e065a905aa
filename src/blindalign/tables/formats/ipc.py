"""Reads and writes Ipc."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from blindalign.options import ReadOptions
from blindalign.storage import PendingFile
from blindalign.tables.formats.columnar import ColumnarSource
from blindalign.tables.formats.frame_writers import write_columnar
from blindalign.tables.writers import Writer


class IpcSource(ColumnarSource):
    def __init__(self, paths: Sequence[Path], read: ReadOptions, wanted: Sequence[str], root: Path) -> None:
        super().__init__(paths, "ipc", root)


class IpcWriter(Writer):
    def write(self, file: PendingFile, columns: Sequence[str], chunks: Iterable[Any]) -> None:
        write_columnar(file, "ipc", chunks)
        file.sync()
