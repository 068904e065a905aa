"""Where rows are written: one file, or a folder of ordered parts."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from blindalign.errors import InputError
from blindalign.storage import PendingFile, PendingFolder
from blindalign.tables.rows import Rows
from blindalign.tables.writers import Format

_PART_NAMES = r"part-\d{6}\.(csv|txt|tsv|tab|parquet|pq|arrow|feather|ipc|jsonl|ndjson|json)(\.gz|\.zstd?)?"


@dataclass(frozen=True)
class Renderer:
    """What a task does with its rows: render them for the driver, or write them as a part of `folder`."""

    format: Format
    columns: Sequence[str]
    folder: Path | None = None
    #: The output as the user wrote it, such as aligned/*.csv.
    shown: Path = Path()

    def __call__(self, index: int, rows: Rows, numbers: np.ndarray | None) -> Any:
        chunk = self.format.render(rows, numbers)
        if not self.folder:
            return chunk
        self.require_folder()
        # Whole or absent, and replaced by the same rows if the task runs again.
        name = f"part-{index:06}{self.shown.name[1:].lower()}"
        with PendingFile(self.folder / name, force=True, shown=self.shown) as part:
            self.format.write(part, self.columns, [chunk])
            part.publish()
        return None

    def require_folder(self) -> None:
        if self.folder and not self.folder.is_dir():
            raise InputError(
                f"Cannot write parts in {self.folder.parent}: a worker does not see the folder that was made there.\n"
                "With --engine ray, give a path that every node shares, or name one file, which the driver writes."
            )


class Target:
    def __init__(self, path: Path, columns: Sequence[str], force: bool) -> None:
        self.format = Format.of(path)
        self.pending: PendingFile | PendingFolder
        if self.format.kind == "excel":
            self.check_size(0, len(columns))
        if not is_folder(path):
            self.pending = PendingFile(path, force)
            self.renderer = Renderer(self.format, columns)
        elif self.format.kind == "excel":
            raise InputError("A folder of parts cannot hold workbooks. Write 'aligned/*.csv' or one .xlsx file.")
        else:
            self.pending = PendingFolder(path.parent, force, only=_PART_NAMES)
            self.renderer = Renderer(self.format, columns, self.pending.folder, path)

    def check_size(self, rows: int, columns: int = 1) -> None:
        if self.format.kind == "excel":
            from blindalign.tables.formats.excel.writer import check_size

            check_size(rows, columns)

    def write(self, chunks: Iterable[Any]) -> None:
        if isinstance(self.pending, PendingFile):
            self.format.write(self.pending, self.renderer.columns, chunks)
        else:
            for _ in chunks:
                pass
            # A worker that was lost while it wrote leaves its part under a hidden name.
            for stray in self.pending.folder.glob(".*"):
                stray.unlink(missing_ok=True)


def is_folder(path: Path) -> bool:
    """Whether the path has the form FOLDER/*.csv."""
    return path.name.startswith("*.")


def overlap(output: Path, other: Path) -> bool:
    """Whether writing `output` would touch `other`, under any name."""
    ours, theirs = (Path(os.path.realpath(path.parent if is_folder(path) else path)) for path in (output, other))
    same = os.path.exists(ours) and os.path.exists(theirs) and ours.samefile(theirs)
    return same or theirs.is_relative_to(ours) or ours.is_relative_to(theirs)
