"""Writes CSV and TSV: UTF-8, quotes as in RFC 4180, and LF at the end of each row."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from blindalign.tables.rows import Rows
from blindalign.tables.writers import TextWriter


class CsvWriter(TextWriter):
    separator = ","

    def header(self, columns: Sequence[str]) -> bytes:
        line = io.StringIO()
        # Written with CRLF, which makes the library quote a name that holds either.
        csv.writer(line, delimiter=self.separator).writerow(columns)
        return line.getvalue()[:-2].encode() + b"\n"

    def convert(self, rows: Rows, numbers: np.ndarray | None, name: str) -> np.ndarray:
        if (lines := rows.verbatim(self.format.name, numbers, name)) is not None:
            return lines
        from blindalign.tables.formats.spelling import delimited
        from blindalign.tables.rows.frames import with_numbers

        return delimited(with_numbers(rows.as_written(), name, numbers), self.separator)


class TsvWriter(CsvWriter):
    separator = "\t"
