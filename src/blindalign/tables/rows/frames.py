"""Rows of a typed table, held by Polars, and how frames are cut into blocks."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.tables.rows import Rows, indices_of
from blindalign.tables.rows.nesting import leaf_types
from blindalign.tables.rows.numbering import Origin, Span
from blindalign.tables.rows.shared import WIDE, PerColumn

T = TypeVar("T")

#: All that Polars raises over data that it cannot take.
POLARS_FAILURES = (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
#: Each column's name, the bundle that holds it, and its place there. A column that is alone in its bundle has none.
Bundling = PerColumn[tuple[str, int, int | None]]


class FrameRows(Rows):
    """Holds a frame, or the same as bytes of Arrow IPC.

    Once its rows move, a wide frame's columns of one type are bundled into one column of arrays. A shuffle then costs
    the same for each cell, however many columns there are.
    """

    def __init__(
        self, content: pl.DataFrame | np.ndarray, shape: tuple[int, int] | None = None, bundling: Bundling | None = None
    ) -> None:
        # Polars locks a frame while it writes it, and then waits for the GIL. A thread that touches the same frame
        # meanwhile waits for that lock with the GIL held, for ever. So this object is never shared, only its columns.
        self._content = content if isinstance(content, np.ndarray) else content.clone()
        self._bundling = bundling
        self._shape = shape or content.shape

    def __len__(self) -> int:
        return self._shape[0]

    @property
    def width(self) -> int:
        return self._shape[1]

    @property
    def nbytes(self) -> int:
        return self._content.nbytes if isinstance(self._content, np.ndarray) else frame_bytes(self._content)

    def frame(self, columns: Sequence[int | str] | None = None) -> pl.DataFrame:
        frame = self._held()
        if self._bundling:
            names = [name for name, *_ in self._bundling]
            return _unbundled(frame, [self._bundling[i] for i in indices_of(columns, names)])
        if columns is None:
            return frame
        return side_by_side([frame.to_series(i) for i in indices_of(columns, frame.columns)])

    def take(self, indices: np.ndarray) -> Self:
        frame, bundling = self._movable()
        return type(self)(frame[indices], (len(indices), self.width), bundling)

    def blocks(self, block_bytes: int) -> Iterator[Self]:
        """Consecutive slices of about that size, at least one."""
        frame, bundling = self._movable()
        return (type(self)(block, (len(block), self.width), bundling) for block in blocks_of(frame, block_bytes))

    def followed_by(self, others: Sequence[Self]) -> Self:
        frames, bundlings = zip(*(rows._movable() for rows in (self, *others)), strict=True)
        frame = pl.concat(frames, rechunk=True)
        return type(self)(frame, (len(frame), self.width), bundlings[0])

    def compact(self) -> Self:
        # Gathered strings are views into their parent's buffers, which they would keep alive unaccounted.
        flat = isinstance(self._content, np.ndarray) or not any(map(_has_views, self._content.dtypes))
        return self if flat else type(self)(*self._packed())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._packed(), {"span": self.span} if hasattr(self, "span") else None

    def _held(self) -> pl.DataFrame:
        content = self._content
        return pl.read_ipc_stream(content.tobytes()) if isinstance(content, np.ndarray) else content.clone()

    def _movable(self) -> tuple[pl.DataFrame, Bundling | None]:
        return (self._held(), self._bundling) if self._bundling or self.width < WIDE else _bundled(self._held())

    def _packed(self) -> tuple[np.ndarray, tuple[int, int], Bundling | None]:
        if isinstance(self._content, np.ndarray):
            return self._content, self._shape, self._bundling
        frame, bundling = self._movable()
        stream = io.BytesIO()
        # Written as views, strings within lists would bring all their parent's bytes along.
        frame.write_ipc_stream(stream, compat_level=pl.CompatLevel.oldest())
        return np.frombuffer(stream.getvalue(), np.uint8), self._shape, bundling


@dataclass(frozen=True)
class LoadedPiece:
    """Rows that the driver has read already."""

    rows: Rows

    def load(self) -> Rows:
        return self.rows


def or_refuse(make: Callable[[], T], cause: str, cure: str = "") -> T:
    """What `make` gives, or an InputError in these words if Polars fails."""
    # A library's message may quote a cell, so it is not even kept as the context.
    with suppress(*POLARS_FAILURES):
        return make()
    raise InputError(cause, cure)


@lru_cache(256)
def is_known_zone(zone: str | None) -> bool:
    """Whether Polars takes this time zone. It knows no offset of a fraction of an hour, such as +05:30."""
    with suppress(*POLARS_FAILURES):
        pl.Series(dtype=pl.Datetime("us", zone or None))
        return True
    return False


def side_by_side(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """A frame of these columns. Given a list, Polars would rename one that has no name, as pandas' index has not."""
    return pl.DataFrame({column.name: column for column in columns})


def with_numbers(frame: pl.DataFrame, name: str, numbers: np.ndarray | None) -> pl.DataFrame:
    """The frame after a first column of `numbers`, if there are any."""
    return frame if numbers is None else side_by_side([pl.Series(name, numbers), *frame.get_columns()])


def frame_pieces(frames: Iterable[pl.DataFrame], origin: Origin, block_bytes: int) -> Iterator[LoadedPiece]:
    """Cut consecutive frames into pieces, at least one for each."""
    for frame in frames:
        for block in blocks_of(frame, block_bytes):
            rows = FrameRows(block)
            rows.span = Span(origin, len(block))
            yield LoadedPiece(rows)
            origin = Origin(origin.file)


def blocks_of(frame: pl.DataFrame, block_bytes: int) -> Iterator[pl.DataFrame]:
    """Slices of about that size, at least one, also where the size of the cells changes along the frame."""
    # Narrow rows count as wider, since each will get a digest.
    size = max(frame_bytes(frame), 16 * len(frame))
    if len(frame) < 2 or 2 * size <= 3 * block_bytes:
        yield frame
        return
    for part in frame.iter_slices(-(-len(frame) // -(-size // block_bytes))):
        yield from blocks_of(part, block_bytes)


def frame_bytes(frame: pl.DataFrame) -> int:
    """About the memory that a frame takes. Polars leaves the 16-byte view of each string out of its estimate."""
    dtypes = Counter(frame.dtypes).items()
    views = sum(count * getattr(dtype, "size", 1) for dtype, count in dtypes if _has_views(dtype))
    return int(frame.estimated_size()) + 16 * len(frame) * views


def _has_views(dtype: pl.DataType) -> bool:
    return any(isinstance(leaf, pl.String | pl.Binary) or leaf.is_extension() for leaf in leaf_types(dtype))


def _bundled(frame: pl.DataFrame) -> tuple[pl.DataFrame, Bundling]:
    groups, bundling = _plan(tuple(frame.columns), tuple(frame.dtypes))
    columns, bundles = frame.get_columns(), {}
    for number, group in enumerate(groups):
        bundle, count = columns[group[0]], len(group)
        if count > 1:
            order = np.arange(count * len(frame), dtype=np.uint32).reshape(count, len(frame)).T.ravel()
            bundle = pl.concat([columns[i] for i in group], rechunk=True).gather(order).reshape((-1, count))
        bundles[str(number)] = bundle
    return pl.DataFrame(bundles), bundling


@lru_cache(4)
def _plan(names: tuple[str, ...], dtypes: tuple[pl.DataType, ...]) -> tuple[list[list[int]], Bundling]:
    """Which columns make each bundle."""
    by_type: dict[object, list[int]] = {}
    for index, dtype in enumerate(dtypes):
        alone = dtype.is_nested() or dtype.is_extension() or isinstance(dtype, pl.Null | pl.Enum | pl.Categorical)
        by_type.setdefault(index if alone else (dtype,), []).append(index)
    groups = list(by_type.values())
    places = {
        index: (number, place if len(group) > 1 else None)
        for number, group in enumerate(groups)
        for place, index in enumerate(group)
    }
    return groups, PerColumn((name, *places[index]) for index, name in enumerate(names))


def _unbundled(bundles: pl.DataFrame, wanted: Sequence[tuple[str, int, int | None]]) -> pl.DataFrame:
    members: dict[int, list[tuple[str, int | None]]] = {}
    for name, number, place in wanted:
        members.setdefault(number, []).append((name, place))
    columns, rows = {}, len(bundles)
    for number, some in members.items():
        bundle = bundles.to_series(number)
        if isinstance(dtype := bundle.dtype, pl.Array) and some[0][1] is not None:
            places = np.array([place for _, place in some], np.uint32)[:, None]
            bundle = bundle.reshape((-1,)).gather((places + np.arange(rows, dtype=np.uint32) * dtype.size).ravel())
        columns.update({name: bundle.slice(i * rows, rows).alias(name) for i, (name, _) in enumerate(some)})
    return side_by_side([columns[name] for name, *_ in wanted])
