"""Writes CSV and TSV: UTF-8, quotes as in RFC 4180, and LF at the end of each row."""

import csv
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from blindalign.tables.writers import TextWriter

if TYPE_CHECKING:
    import polars as pl


class CsvWriter(TextWriter):
    separator = ","

    def header(self, columns: Sequence[str]) -> bytes:
        line = io.StringIO()
        # Written with CRLF, which makes the library quote a name that holds either.
        csv.writer(line, delimiter=self.separator).writerow(columns)
        return line.getvalue()[:-2].encode() + b"\n"

    def lines(self, frame: "pl.DataFrame") -> np.ndarray:
        from blindalign.tables.formats.frame_writers import as_text

        return as_text(frame, self.format.name)


class TsvWriter(CsvWriter):
    separator = "\t"
