"""Rows held as lines of text in one array, which makes moving and writing them plain copies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from blindalign.kernels.vectors import WIDTH
from blindalign.tables.formats.csv.scanning import column_cells, gather, number_lines
from blindalign.tables.rows import Rows, indices_of

if TYPE_CHECKING:
    import polars as pl


@dataclass(eq=False, repr=False)
class LineRows(Rows):
    """Line r is data[offsets[r]:offsets[r + 1]], and ends in LF. WIDTH bytes of padding follow the last."""

    data: np.ndarray
    offsets: np.ndarray
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.offsets.nbytes

    @property
    def text(self) -> np.ndarray:
        return self.data[: self.offsets[-1]]

    def take(self, indices: np.ndarray) -> Self:
        starts = self.offsets[:-1].take(indices)
        offsets = np.zeros(len(starts) + 1, np.int64)
        np.cumsum(self.offsets[1:].take(indices) - starts, out=offsets[1:])
        data = padded(offsets[-1])
        gather(self.data, starts, offsets, data)
        return replace(self, data=data, offsets=offsets)

    def followed_by(self, others: Sequence[Self]) -> Self:
        offsets, end = [self.offsets], self.offsets[-1]
        for other in others:
            offsets.append(other.offsets[1:] + end)
            end += other.offsets[-1]
        data = np.concatenate([self.text, *(other.text for other in others), padded(0)])
        return replace(self, data=data, offsets=np.concatenate(offsets))


class TextRows(LineRows):
    """Canonical CSV lines."""

    def text_column(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        cells, ends = padded(self.offsets[-1]), np.empty(len(self.offsets), np.int64)
        column_cells(self.data, self.offsets, range(len(self.names))[column], cells, ends)
        return cells[: ends[-1]], ends

    def frame(self, columns: Sequence[int | str] | None = None) -> "pl.DataFrame":
        import polars as pl

        chosen = indices_of(columns, self.names)
        # Under a header of ours, Polars cannot take the first cell for a byte-order mark or a compressed stream.
        header = ",".join(f"c{i}" for i in range(len(self.names))).encode()
        scan = pl.scan_csv(b"\n".join([header, self.text.data]), infer_schema=False)
        frame = scan.select(f"c{i}" for i in chosen).collect()
        frame.columns = [self.names[i] for i in chosen]
        return frame

    def verbatim(self, kind: str, numbers: np.ndarray | None) -> np.ndarray | None:
        if kind != "csv":
            return None
        if numbers is None:
            return self.text
        assert len(numbers) == len(self)
        text = padded(self.offsets[-1] + 20 * len(self))
        return text[: number_lines(self.data, self.offsets, numbers, text)]


def padded(size: int) -> np.ndarray:
    data = np.empty(size + WIDTH, np.uint8)
    data[size:] = 0
    return data
