"""Writes JSON Lines. Lines that came as JSON Lines are repeated exactly."""

import numpy as np

from blindalign.tables.rows import Rows
from blindalign.tables.writers import TextWriter


class JsonWriter(TextWriter):
    def convert(self, rows: Rows, numbers: np.ndarray | None, name: str) -> np.ndarray:
        if (lines := rows.verbatim(self.format.name, numbers, name)) is not None:
            return lines
        from blindalign.tables.formats.spelling import json_lines

        return json_lines(super().convert(rows, numbers, name))
