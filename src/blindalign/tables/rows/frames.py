"""Rows of a typed table, held by Polars."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.tables.rows import Rows, indices_of
from blindalign.tables.rows.numbering import Origin, Span

T = TypeVar("T")


class FrameRows(Rows):
    """Holds a frame, or the same as bytes of Arrow IPC."""

    def __init__(self, content: pl.DataFrame | np.ndarray, count: int | None = None) -> None:
        self._content = content
        self._count = len(content) if count is None else count

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._content.nbytes if isinstance(self._content, np.ndarray) else frame_bytes(self._content)

    def frame(self, columns: Sequence[int | str] | None = None) -> pl.DataFrame:
        content = self._content
        frame = pl.read_ipc_stream(content.tobytes()) if isinstance(content, np.ndarray) else content
        return (
            frame if columns is None else pl.DataFrame([frame.to_series(i) for i in indices_of(columns, frame.columns)])
        )

    def take(self, indices: np.ndarray) -> "FrameRows":
        return FrameRows(self.frame()[indices])

    def followed_by(self, others: Sequence[Rows]) -> "FrameRows":
        return FrameRows(pl.concat([rows.frame() for rows in (self, *others)], rechunk=True))

    def compact(self) -> "FrameRows":
        # Gathered strings are views into their parent's buffers, which they would keep alive unaccounted.
        flat = isinstance(self._content, np.ndarray) or not any(map(_has_views, self._content.dtypes))
        return self if flat else FrameRows(self._packed(), self._count)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameRows, (self._packed(), self._count), {"span": self.span} if hasattr(self, "span") else None

    def _packed(self) -> np.ndarray:
        if isinstance(self._content, np.ndarray):
            return self._content
        stream = io.BytesIO()
        self._content.write_ipc_stream(stream)
        return np.frombuffer(stream.getvalue(), np.uint8)


@dataclass(frozen=True)
class LoadedPiece:
    """Rows that the driver has read already."""

    rows: Rows

    def load(self) -> Rows:
        return self.rows


def or_refuse(make: Callable[[], T], refusal: str) -> T:
    # A library's message may quote a cell, so it is not even kept as the context.
    with suppress(TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return make()
    raise InputError(refusal)


def spanning(frame: pl.DataFrame, origin: Origin) -> FrameRows:
    rows = FrameRows(frame)
    rows.span = Span(origin, len(frame))
    return rows


def frame_pieces(frames: Iterable[pl.DataFrame], origin: Origin, block_bytes: int) -> Iterator[LoadedPiece]:
    """Cut consecutive frames into pieces, at least one for each."""
    for frame in frames:
        step = rows_in(block_bytes, frame)
        for start in range(0, max(len(frame), 1), step):
            yield LoadedPiece(spanning(frame.slice(start, step), origin))
            origin = Origin(origin.file)


def rows_in(block_bytes: int, sample: pl.DataFrame) -> int:
    """How many rows like these make a block. Narrow rows count as wider, since each will get a digest."""
    return max(1, block_bytes // max(16, frame_bytes(sample) // max(len(sample), 1)))


def frame_bytes(frame: pl.DataFrame) -> int:
    """Polars leaves the 16-byte view of each string out of its estimate."""
    return int(frame.estimated_size()) + 16 * len(frame) * sum(map(_has_views, frame.dtypes))


def _has_views(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Binary) or dtype.is_nested()
