"""Rows held as lines of text in one array, which makes moving and writing them plain copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from blindalign.kernels.vectors import WIDTH
from blindalign.tables.rows import SAMPLE_INDEX, Rows, indices_of
from blindalign.tables.rows.line_kernels import column_cells, gather, number_lines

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
    def width(self) -> int:
        return len(self.names)

    @property
    def text(self) -> np.ndarray:
        return self.data[: self.offsets[-1]]

    def take(self, indices: np.ndarray) -> Self:
        starts = self.offsets[:-1].take(indices)
        data, offsets = gathered(self.data, starts, self.offsets[1:].take(indices) - starts)
        return replace(self, data=data, offsets=offsets)

    def with_ending(self, ending: bytes) -> Self:
        """Each line with `ending` in place of its LF."""
        starts, sizes = np.full((2, len(self), 2), [[[self.offsets[-1]]], [[len(ending)]]], np.int64)
        starts[:, 0], sizes[:, 0] = self.offsets[:-1], np.diff(self.offsets) - 1
        source = np.concatenate([self.text, np.frombuffer(ending, np.uint8), padded(0)])
        data, offsets = gathered(source, starts.ravel(), sizes.ravel())
        return replace(self, data=data, offsets=offsets[::2].copy())

    def followed_by(self, others: Sequence[Self]) -> Self:
        offsets, end = [self.offsets], self.offsets[-1]
        for other in others:
            offsets.append(other.offsets[1:] + end)
            end += other.offsets[-1]
        data = np.concatenate([self.text, *(other.text for other in others), padded(0)])
        return replace(self, data=data, offsets=np.concatenate(offsets))


class TextRows(LineRows):
    """Lines of CSV as in RFC 4180, with commas and a final LF."""

    held_as = "csv"

    def text_column(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        cells, ends = padded(self.offsets[-1]), np.empty(len(self.offsets), np.int64)
        column_cells(self.data, self.offsets, range(len(self.names))[column], cells, ends)
        return cells[: ends[-1]], ends

    def frame(self, columns: Sequence[int | str] | None = None) -> "pl.DataFrame":
        import polars as pl

        chosen = indices_of(columns, self.names)
        return parsed(self.text, self.width, {i: (self.names[i], pl.String) for i in chosen})

    def verbatim(self, format: str, numbers: np.ndarray | None, name: str = SAMPLE_INDEX) -> np.ndarray | None:
        if format != "csv":
            return None
        if numbers is None:
            return self.text
        assert len(numbers) == len(self)
        text = padded(self.offsets[-1] + 20 * len(self))
        return text[: number_lines(self.data, self.offsets, numbers, text)]


def parsed(lines: np.ndarray, width: int, columns: Mapping[int, tuple[str, Any]]) -> "pl.DataFrame":
    """Some columns of checked CSV lines, by position, each with that name and type."""
    import polars as pl

    schema = {f"c{i}": columns[i][1] if i in columns else pl.String for i in range(width)}
    # Under a header of ours, Polars cannot take the first cell for a byte-order mark or a compressed stream.
    scan = pl.scan_csv(b"\n".join([",".join(schema).encode(), lines.data]), schema=schema)
    frame = (scan if list(columns) == list(range(width)) else scan.select(f"c{i}" for i in columns)).collect()
    frame.columns = [name for name, _ in columns.values()]
    return frame


def gathered(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These stretches of padded `data` one after another, padded too, and their offsets."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    target = padded(offsets[-1])
    gather(data, starts, offsets, target)
    return target, offsets


def padded(size: int) -> np.ndarray:
    """Room for that many bytes, followed by the padding that kernels need."""
    data = np.empty(size + WIDTH, np.uint8)
    data[size:] = 0
    return data
