"""Where rows are written: one file, or a folder of ordered parts, on this machine or in a bucket."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindalign.errors import InputError
from blindalign.storage import Location, OutputFile, Place, create_file, names_parts
from blindalign.storage.access import create_folder
from blindalign.storage.outputs import OutputFolder, Parts
from blindalign.storage.records import folder_record
from blindalign.tables.formats import COMPRESSIONS, FORMATS
from blindalign.tables.rows import Rows
from blindalign.tables.writers import Writer, writer_for

_ENDINGS = [ending for format in FORMATS if format.writer and format.in_parts for ending in format.extensions]
_PART_NAMES = rf"part-\d{{6}}({'|'.join(map(re.escape, _ENDINGS))})({'|'.join(map(re.escape, COMPRESSIONS))})?"


@dataclass(frozen=True)
class Renderer:
    """What a task does with its rows: render them for the driver, or write them as a part of `folder`."""

    writer: Writer
    columns: Sequence[str]
    #: The output as the user wrote it, such as aligned/*.csv.
    output: Location
    folder: Parts | None = None
    hashed: bool = False

    def __call__(self, index: int, rows: Rows, numbers: np.ndarray | None) -> Any:
        """What `Target.write` takes for the block of that index."""
        chunk = self.writer.render(rows, numbers, self.columns[0])
        if not self.folder:
            return chunk
        name = f"part-{index:06}{self.output.name[1:].lower()}"
        with self.folder.create(name, self.output, self.hashed) as part:
            self.writer.write(part, self.columns, [chunk])
            part.publish()
        return {**record, "name": name} if (record := part.record()) else None

    def require_folder(self) -> None:
        """Run it on every worker at the start, to learn early of one that cannot write parts."""
        if self.folder:
            self.folder.require()


class Target:
    """One output. Making it checks its name; enter `pending`, `write` once, and publish `pending` after the commit."""

    def __init__(self, place: Place, columns: Sequence[str], force: bool, hashed: bool = False) -> None:
        output = Location.of(place)
        writer = writer_for(output)
        writer.check_size(0, len(columns))
        self.pending: OutputFile | OutputFolder
        if not names_parts(output):
            self.pending = create_file(output, force, hashed=hashed)
            self.renderer = Renderer(writer, columns, output)
        elif writer.format.in_parts:
            self.pending = create_folder(output.parent, force, only=_PART_NAMES)
            self.renderer = Renderer(writer, columns, output, self.pending.parts, hashed)
        else:
            raise InputError("A folder of parts cannot hold workbooks.", "Write 'aligned/*.csv' or one .xlsx file.")

    def check_size(self, rows: int) -> None:
        """Refuse a number of rows that the format cannot hold."""
        self.renderer.writer.check_size(rows, len(self.renderer.columns))

    def write(self, chunks: Iterable[Any]) -> None:
        """Write and sync all that the renderer gave, in order."""
        if isinstance(self.pending, OutputFile):
            self.renderer.writer.write(self.pending, self.renderer.columns, chunks)
        else:
            parts = list(chunks)
            self.pending.sync()
            if self.renderer.hashed:
                self.pending.summary = folder_record(str(self.renderer.output), parts)
