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
from blindalign.alignment.rows.ordering import Part, Range, Selection
from blindalign.alignment.rows.pass_order import PassOrder
from blindalign.engines import Engine
from blindalign.errors import InputError, spell
from blindalign.keysets.matches import bits_of, unpacked
from blindalign.options import OutputOptions
from blindalign.progress import Progress
from blindalign.storage import overlap
from blindalign.tables.rows import SAMPLE_INDEX, Rows, concatenate
from blindalign.tables.source import Source
from blindalign.tables.targets import Renderer, Target

MATCHED_BY = "matched_by"

#: The digest and the position, which travel with each row.
_RECORD_BYTES = 24


@dataclass(frozen=True, repr=False)
class Positions:
    """Where the aligned rows stand in the input, in the common order."""

    rows: np.ndarray
    #: Where repeats are kept, the place of each row's key in the common order.
    sample_index: np.ndarray | None = None


class Aligned:
    """The aligned rows in the type that was passed (Polars for a path), and their positions in the input."""

    def __init__(self, table: Any, rows: np.ndarray, unmatched: Callable[[], Any] | None) -> None:
        self.table, self.rows, self._unmatched = table, rows, unmatched

    @cached_property
    def unmatched(self) -> Any:
        """The other rows of a table in memory, in their order. None for a file, which is not kept."""
        return self._unmatched() if self._unmatched else None


@dataclass(frozen=True)
class _Wanted:
    """What a task is to make of a range."""

    renderer: Renderer | None = None
    #: For a caller who keeps the result.
    positions: bool = False
    rows: bool = False
    #: The added first column, if there is one: the keys' numbers, or the passes'.
    sample_index: bool = False
    order: PassOrder | None = None


@dataclass(frozen=True)
class _Finished:
    chunk: Any
    count: int
    #: For a caller who keeps the result: the positions, the added column and the rows.
    kept: tuple[np.ndarray, np.ndarray | None, Rows | None] | None = None


class Outputs:
    """A party's output files. It makes every check when constructed, and nothing has a name until it is published."""

    def __init__(
        self,
        options: OutputOptions,
        source: Source,
        *,
        sample_index: bool = False,
        matched_by: bool = False,
        hashed: bool = False,
    ) -> None:
        self._source, self._sample_index = source, sample_index
        self._added = [SAMPLE_INDEX] * sample_index + [MATCHED_BY] * matched_by
        out, unmatched = options.out, options.unmatched
        for name in set(self._added) & set(source.names):
            adder = spell("duplicates", "keep") if sample_index else "Matching in several passes"
            raise InputError(f"{adder} adds a column {name}, but the table has one.", "Rename that one.")
        for path in filter(None, (out, unmatched)):
            if any(overlap(path, given) for given in source.paths):
                raise InputError(
                    f"{path} is the input, or holds it, and the input is never replaced.", "Choose another."
                )
        if out and unmatched and overlap(out, unmatched):
            raise InputError(f"{spell('out')} and {spell('unmatched')} name the same place.", "Give each its own.")
        with ExitStack() as stack:
            self._out = Target(out, self._added + source.columns, options.force, hashed) if out else None
            if self._out:
                stack.enter_context(self._out.pending)
            self._unmatched = Target(unmatched, source.columns, options.force, hashed) if unmatched else None
            if self._unmatched:
                stack.enter_context(self._unmatched.pending)
            self._stack = stack.pop_all()

    @property
    def targets(self) -> list[Target]:
        """In the order of publishing: the aligned rows last, so that whoever waits for them finds the rest too."""
        return [target for target in (self._unmatched, self._out) if target]

    def check_reach(self, engine: Engine) -> None:
        """Workers write the parts of a folder, and the end of a long run is too late to learn that they cannot."""
        for target in self.targets:
            if target.renderer.folder:
                engine.everywhere(target.renderer.require_folder)

    def write(
        self,
        engine: Engine,
        table: Table,
        marks: np.ndarray,
        progress: Progress,
        keep: bool,
        order: PassOrder | None = None,
    ) -> Aligned | None:
        """Write and sync the outputs. Bit p % 8 of marks[p // 8] says that position p is aligned.

        This empties `table.blocks`, so that each block is freed once its rows have moved on.
        """
        common = int(np.bitwise_count(marks).sum())
        aligned, rest = common if self._out or keep else 0, table.rows - common if self._unmatched else 0
        for target, count in ((self._out, aligned), (self._unmatched, rest)):
            if target:
                target.check_size(count)
        progress.phase("writing", aligned + rest, "rows")
        if self._unmatched:
            self._unmatched.write(_chunks(_rest(engine, table, marks, self._unmatched.renderer), progress, []))
        if not self._out and not keep:
            return None
        # The caller's own object is indexed directly, so its rows need not travel.
        keep_rows = keep and not self._source.in_memory
        wanted = _Wanted(self._out.renderer if self._out else None, keep, keep_rows, self._sample_index, order)
        kept: list[Any] = []
        chunks = _chunks(_common(engine, table, marks, wanted), progress, kept)
        if self._out:
            self._out.write(chunks)
        else:
            deque(chunks, 0)
        return self._aligned(kept, marks, table.rows) if keep else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _aligned(self, kept: Sequence[Any], marks: np.ndarray, count: int) -> Aligned:
        from blindalign.tables.objects import with_first_column
        from blindalign.tables.rows.frames import with_numbers

        source = self._source
        positions, numbers, blocks = zip(*kept, strict=True)
        rows = np.concatenate(positions)
        name, added = (self._added[0], np.concatenate(numbers)) if self._added else ("", None)
        if not source.in_memory:
            return Aligned(with_numbers(concatenate(blocks).frame(), name, added), rows, None)

        def unmatched() -> Any:
            return source.take(np.flatnonzero(~unpacked(marks, count)))

        table = source.take(rows)
        return Aligned(table if added is None else with_first_column(table, name, added), rows, unmatched)


def positions_in_order(engine: Engine, table: Table, marks: np.ndarray, sample_index: bool) -> Positions:
    """For a job that goes on with the aligned rows and writes none. This empties `table.blocks`."""
    results = _common(engine, table, marks, _Wanted(positions=True, sample_index=sample_index))
    positions, numbers, _ = zip(*(result.kept for result in results if result.kept), strict=True)
    return Positions(np.concatenate(positions), np.concatenate(numbers) if sample_index else None)


def _rest(engine: Engine, table: Table, marks: np.ndarray, renderer: Renderer) -> Iterator[_Finished]:
    others = ~marks

    def lane(index: int) -> _Finished:
        block = table.blocks[index]
        return engine.run(_finish_rest, block.rows, bits_of(others, block.start, block.count), renderer, index)

    return engine.each(lane, range(len(table.blocks)))


def _common(engine: Engine, table: Table, marks: np.ndarray, wanted: _Wanted) -> Iterator[_Finished]:
    moved = bool(wanted.renderer) or wanted.rows
    selections = deque(_selections(table, marks, moved))
    table.blocks.clear()
    ranges = ordering.ranges(engine, selections)
    numbered = _with_first_keys(engine, ranges) if wanted.sample_index else ((one, 0) for one in ranges)

    def lane(item: tuple[int, tuple[Range, int]]) -> _Finished:
        index, (one, first_key) = item
        return engine.run(_finish_range, one.parts, index, first_key, wanted)

    return engine.each(lane, enumerate(numbered))


def _selections(table: Table, marks: np.ndarray, moved: bool) -> Iterator[Selection]:
    for block in table.blocks:
        bits, nbytes = bits_of(marks, block.start, block.count), moved * block.nbytes + _RECORD_BYTES * block.count
        count = int(np.bitwise_count(bits).sum())
        yield Selection(block.rows if moved else None, block.digests, block.start, bits, count, block.count, nbytes)


def _with_first_keys(engine: Engine, ranges: Iterable[Range]) -> Iterator[tuple[Range, int]]:
    """Each range with the number of its first key."""
    first = 0
    for one, count in engine.each(lambda one: (one, engine.run(ordering.count_keys, one.parts)), ranges):
        first -= one.continues
        yield one, first
        first += count


def _chunks(results: Iterable[_Finished], progress: Progress, kept: list[Any]) -> Iterator[Any]:
    for result in results:
        kept.append(result.kept)
        yield result.chunk
        progress.advance(result.count)


def _finish_rest(rows: Rows, bits: np.ndarray, renderer: Renderer, index: int) -> _Finished:
    rest = rows.take(ordering.set_bits(bits))
    return _Finished(renderer(index, rest, None), len(rest))


def _finish_range(parts: list[Part], index: int, first_key: int, wanted: _Wanted) -> _Finished:
    part, numbers = ordering.in_order(parts), None
    if wanted.sample_index:
        numbers = ordering.key_numbers(part.records, first_key)
    elif wanted.order:
        numbers = wanted.order.numbers(part.records[:, 0])
    chunk = wanted.renderer(index, part.rows, numbers) if wanted.renderer and part.rows is not None else None
    kept = (part.records[:, 2].astype(np.int64), numbers, part.rows if wanted.rows else None)
    return _Finished(chunk, len(part.records), kept if wanted.positions else None)
