"""Writes a party's aligned rows in the common order, and its other rows in the order that they came."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from blindalign.alignment.rows import ordering
from blindalign.alignment.rows.blocks import Table
from blindalign.alignment.rows.ordering import Part, Selection
from blindalign.engines import Engine, Ref
from blindalign.errors import InputError
from blindalign.options import OutputOptions
from blindalign.progress import Progress
from blindalign.storage import publish_together
from blindalign.tables.rows import SAMPLE_INDEX, Rows, concatenate
from blindalign.tables.source import Source
from blindalign.tables.targets import Renderer, Target, overlap

#: Offsets, digest and position, which travel with each row.
_ROW_OVERHEAD = 32


class Aligned:
    """The aligned rows in the type that was passed (Polars for a path), and their positions in the input."""

    def __init__(self, table: Any, rows: np.ndarray, unmatched: Callable[[], Any] | None, index: np.ndarray | None):
        self.table, self.rows, self._unmatched = table, rows, unmatched
        #: Under --duplicates keep, the place of each row's key in the common order.
        self.sample_index = index

    @cached_property
    def unmatched(self) -> Any:
        """The other rows of a table in memory, in their order. None for a file, which is not kept."""
        return self._unmatched() if self._unmatched else None


@dataclass(frozen=True)
class _Finished:
    chunk: Any
    count: int
    #: For a caller who keeps the result: the positions, the sample indices and the rows.
    kept: tuple[np.ndarray, np.ndarray | None, Rows | None] | None = None


class Outputs:
    """Makes every check when constructed. Nothing has a name until `publish`."""

    def __init__(self, options: OutputOptions, source: Source, *, sample_index: bool = False) -> None:
        self._source, self._sample_index = source, sample_index
        out, unmatched = options.out, options.unmatched
        if sample_index and SAMPLE_INDEX in source.names:
            raise InputError(f"--duplicates keep adds a column {SAMPLE_INDEX}, but the table has one. Rename that one.")
        for path in filter(None, (out, unmatched)):
            if any(overlap(path, given) for given in source.paths):
                raise InputError(f"{path} is the input, or holds it, and the input is never replaced. Choose another.")
        if out and unmatched and overlap(out, unmatched):
            raise InputError("--out and --unmatched name the same place. Give each its own.")
        with ExitStack() as stack:
            self._out = Target(out, [SAMPLE_INDEX] * sample_index + source.columns, options.force) if out else None
            if self._out:
                stack.enter_context(self._out.pending)
            self._unmatched = Target(unmatched, source.columns, options.force) if unmatched else None
            if self._unmatched:
                stack.enter_context(self._unmatched.pending)
            self._stack = stack.pop_all()

    def check_reach(self, engine: Engine) -> None:
        """Workers write the parts of a folder, and the end of a long run is too late to learn that they cannot."""
        for target in filter(None, (self._out, self._unmatched)):
            if target.renderer.folder:
                engine.everywhere(target.renderer.require_folder)

    def write(self, engine: Engine, table: Table, marks: np.ndarray, progress: Progress, keep: bool) -> Aligned | None:
        """Write and sync the outputs. Bit p % 8 of marks[p // 8] sends position p to --out.

        This empties `table.blocks`, so that each block is freed once its rows have moved on.
        """
        common = int(np.bitwise_count(marks).sum())
        wanted, rest = common if self._out or keep else 0, table.rows - common if self._unmatched else 0
        for target, count in ((self._out, wanted), (self._unmatched, rest)):
            if target:
                target.check_size(count)
        progress.phase("writing", wanted + rest, "rows")
        if self._unmatched:
            self._unmatched.write(_chunks(self._rest(engine, table, marks, self._unmatched.renderer), progress, []))
        if not self._out and not keep:
            return None
        kept: list[Any] = []
        chunks = _chunks(self._common(engine, table, marks, common, keep), progress, kept)
        if self._out:
            self._out.write(chunks)
        else:
            deque(chunks, 0)
        return self._aligned(kept, marks, table.rows) if keep else None

    def publish(self) -> None:
        publish_together([target.pending for target in (self._unmatched, self._out) if target])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _rest(self, engine: Engine, table: Table, marks: np.ndarray, renderer: Renderer) -> Iterator[_Finished]:
        def lane(index: int) -> _Finished:
            block = table.blocks[index]
            return engine.run(_finish_rest, block.rows, _bitmap(marks, block.start, block.count, 0), renderer, index)

        return engine.each(lane, range(len(table.blocks)))

    def _common(self, engine: Engine, table: Table, marks: np.ndarray, common: int, keep: bool) -> Iterator[_Finished]:
        renderer = self._out.renderer if self._out else None
        # The caller's own object is indexed directly, so its rows need not travel.
        keep_rows = keep and not self._source.in_memory
        moved = bool(renderer) or keep_rows
        selections = deque(
            Selection(
                block.rows if moved else None, block.digests, block.start, _bitmap(marks, block.start, block.count, 1)
            )
            for block in table.blocks
        )
        row_bytes = _ROW_OVERHEAD + moved * len(table.blocks) * engine.block_bytes / max(table.rows, 1)
        table.blocks.clear()
        ranges = ordering.ranges(engine, selections, int(common * row_bytes))
        numbered = _with_first_keys(engine, ranges) if self._sample_index else ((parts, None) for parts in ranges)

        def lane(item: tuple[int, tuple[list[Ref[Part]], int | None]]) -> _Finished:
            index, (parts, first_key) = item
            return engine.run(_finish_range, parts, first_key, renderer, index, keep, keep_rows)

        return engine.each(lane, enumerate(numbered))

    def _aligned(self, kept: Sequence[Any], marks: np.ndarray, count: int) -> Aligned:
        from blindalign.tables.formats.frame_writers import with_numbers
        from blindalign.tables.objects import with_first_column

        source = self._source
        positions, numbers, blocks = zip(*kept, strict=True)
        rows = np.concatenate(positions)
        index = np.concatenate(numbers) if self._sample_index else None
        if not source.in_memory:
            return Aligned(with_numbers(concatenate(blocks).frame(), SAMPLE_INDEX, index), rows, None, index)

        def unmatched() -> Any:
            return source.take(np.flatnonzero(np.unpackbits(marks, count=count, bitorder="little") == 0))

        table = source.take(rows)
        return Aligned(
            table if index is None else with_first_column(table, SAMPLE_INDEX, index), rows, unmatched, index
        )


def _bitmap(marks: np.ndarray, start: int, count: int, value: int) -> np.ndarray:
    """The bitmap of a block's rows whose mark is `value`."""
    bits = np.unpackbits(marks[start // 8 : (start + count + 7) // 8], bitorder="little")
    return np.packbits(bits[start % 8 :][:count] == value, bitorder="little")


def _with_first_keys(engine: Engine, ranges: Iterable[list[Ref[Part]]]) -> Iterator[tuple[list[Ref[Part]], int]]:
    first = 0
    for parts, count in engine.each(lambda parts: (parts, engine.run(ordering.count_keys, parts)), ranges):
        yield parts, first
        first += count


def _chunks(results: Iterable[_Finished], progress: Progress, kept: list[Any]) -> Iterator[Any]:
    for result in results:
        kept.append(result.kept)
        yield result.chunk
        progress.advance(result.count)


def _finish_rest(rows: Rows, bits: np.ndarray, renderer: Renderer, index: int) -> _Finished:
    rest = rows.take(ordering.set_bits(bits))
    return _Finished(renderer(index, rest, None), len(rest))


def _finish_range(
    parts: list[Part], first_key: int | None, renderer: Renderer | None, index: int, keep: bool, keep_rows: bool
) -> _Finished:
    part = ordering.in_order(parts)
    numbers = None if first_key is None else ordering.key_numbers(part.records, first_key)
    chunk = renderer(index, part.rows, numbers) if renderer and part.rows is not None else None
    kept = (part.records[:, 2].astype(np.int64), numbers, part.rows if keep_rows else None) if keep else None
    return _Finished(chunk, len(part.records), kept)
