"""Puts the marked rows of a table into the common order, a few blocks' worth at a time.

Tasks scatter groups of blocks into ranges of the digest's leading bits. A range that comes out too large is
scattered again, so the number of parts stays proportional to the table, however the digests lie. The rows of one key
stay in the order that they came, so a key that fills many tasks needs no sorting.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from blindalign.engines import Engine, Ref
from blindalign.kernels.sorting import partition, sort_order
from blindalign.tables.rows import Rows, concatenate

#: Blocks' worth of bytes that one task takes.
_TASK_BLOCKS = 4
#: A scatter makes at most 2**bits parts. On a cluster each part costs the driver more.
_LOCAL_BITS, _REMOTE_BITS = 8, 6

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """Rows, if they are wanted, and their (n, 3) uint64 records: hi, lo, position."""

    records: np.ndarray
    rows: Rows | None

    @property
    def nbytes(self) -> int:
        return self.records.nbytes + (0 if self.rows is None else self.rows.nbytes)

    def take(self, order: np.ndarray) -> "Part":
        return Part(self.records.take(order, axis=0), None if self.rows is None else self.rows.take(order))

    def compact(self) -> "Part":
        return Part(self.records, None if self.rows is None else self.rows.compact())


@dataclass(frozen=True)
class Selection:
    """One block's wanted rows. `bits` is their bitmap, from the block's first row on."""

    rows: Ref[Rows] | None
    digests: Ref[np.ndarray]
    start: int
    bits: np.ndarray
    #: How many are wanted, among how many, and the bytes that a task loads for all of those.
    count: int
    among: int
    nbytes: int


@dataclass(frozen=True)
class Range:
    """The parts that one task sorts and writes."""

    parts: list[Ref[Part]]
    #: Whether these are more rows of the key that the range before ended with.
    continues: bool = False


class _Facts(NamedTuple):
    """What the driver knows of a part: its rows, its bytes, and bounds on its digests as 128-bit numbers."""

    rows: int
    nbytes: int
    least: int
    most: int


def set_bits(bitmap: np.ndarray) -> np.ndarray:
    """The places of a bitmap's ones."""
    return np.flatnonzero(np.unpackbits(bitmap, bitorder="little").view(np.bool_))


def _selected(digests: np.ndarray, rows: Rows | None, start: int, bits: np.ndarray) -> Part:
    indices = set_bits(bits)
    records = np.empty((len(indices), 3), np.uint64)
    records[:, :2] = digests.take(indices, axis=0)
    records[:, 2] = indices + start
    return Part(records, None if rows is None else rows.take(indices))


def in_order(parts: Sequence[Part]) -> Part:
    """A range's rows by digest, and those of one digest by position."""
    whole = _joined(parts)
    return whole.take(sort_order(whole.records, 0))


def count_keys(parts: Sequence[Part]) -> int:
    """How many distinct digests a range has."""
    numbers = key_numbers(in_order([Part(part.records, None) for part in parts]).records, 0)
    return int(numbers[-1]) + 1 if len(numbers) else 0


def key_numbers(records: np.ndarray, first: int) -> np.ndarray:
    """For sorted records, the number of each one's digest, counting from `first`."""
    numbers = np.full(len(records), first, np.int64)
    numbers[1:] += np.cumsum((records[1:, 0] != records[:-1, 0]) | (records[1:, 1] != records[:-1, 1]))
    return numbers


def ranges(engine: Engine, selections: deque[Selection]) -> Iterator[Range]:
    """Each range in turn, at least one. `selections` is used up."""
    return _Scatter(engine).of_blocks(selections)


class _Scatter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._task_bytes = _TASK_BLOCKS * engine.block_bytes

    def of_blocks(self, selections: deque[Selection]) -> Iterator[Range]:
        size = sum(item.nbytes * item.count // max(item.among, 1) for item in selections)
        most = self._engine.batch_for(len(selections)) * self._engine.block_bytes

        def tasks() -> Iterator[tuple[Any, ...]]:
            for group in _groups(selections, lambda item: item.nbytes, most):
                rows = [item.rows for item in group if item.rows]
                marks = tuple((item.start, item.bits) for item in group)
                yield _scatter_blocks, [item.digests for item in group], rows, marks

        return self._run(tasks(), 0, size)

    def _run(self, tasks: Iterator[tuple[Any, ...]], shift: int, size: int) -> Iterator[Range]:
        """Run scatters by the bits after the first `shift`. Each returns its parts, and then their facts."""
        engine, bits = self._engine, self._bits(size)

        def lane(task: tuple[Any, ...]) -> tuple[list[Ref[Part]], list[_Facts]]:
            *parts, facts = engine.split(2**bits + 1, *task, shift, bits, spill=True)
            return parts, engine.get(facts)

        found: deque[deque[tuple[Ref[Part], _Facts]]] = deque(deque() for _ in range(2**bits))
        empty = None
        for parts, facts in engine.each(lane, tasks):
            for index in (index for index, fact in enumerate(facts) if fact.rows):
                found[index].append((parts[index], facts[index]))
            empty = None if any(found) else parts[0]
            del parts
        if empty:
            yield Range([empty])
        while found:
            if held := found.popleft():
                yield from self._within_limit(held)

    def _within_limit(self, held: deque[tuple[Ref[Part], _Facts]]) -> Iterator[Range]:
        """One range's parts, which are in the order of their rows, as ranges that each fit a task."""
        size = sum(facts.nbytes for _, facts in held)
        groups = _groups(held, lambda item: item[1].nbytes, self._task_bytes)
        least, most = min(facts.least for _, facts in held), max(facts.most for _, facts in held)
        if size > 1.5 * self._task_bytes and least == most:
            for number, group in enumerate(groups):
                yield Range([part for part, _ in group], continues=number > 0)
        elif size > 1.5 * self._task_bytes and (differing := (least ^ most) >> 64):
            tasks = ((_scatter, [part for part, _ in group]) for group in groups)
            yield from self._run(tasks, 64 - differing.bit_length(), size)
        else:
            yield Range([part for part, _ in held])

    def _bits(self, size: int) -> int:
        """Enough ranges that each fits a task; and for a small table, enough to share among the workers."""
        engine = self._engine
        count = max(-(-size // self._task_bytes), min(4 * engine.workers, size // engine.block_bytes), 1)
        return min((count - 1).bit_length(), _REMOTE_BITS if engine.remote else _LOCAL_BITS)


def _groups(items: deque[T], size_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Use the items up, in order, in groups of at least one and otherwise of about `most` bytes."""
    while items:
        group = [items.popleft()]
        size = size_of(group[0])
        while items and size + size_of(items[0]) // 2 <= most:
            size += size_of(items[0])
            group.append(items.popleft())
        yield group


def _scatter_blocks(
    digests: list[np.ndarray], rows: list[Rows], marks: tuple[tuple[int, np.ndarray], ...], shift: int, bits: int
) -> list[Any]:
    parts = [_selected(digests[i], rows[i] if rows else None, *marks[i]) for i in range(len(marks))]
    return _scatter(parts, shift, bits)


def _scatter(parts: list[Part], shift: int, bits: int) -> list[Any]:
    whole = _joined(parts)
    order, bounds = partition(whole.records[:, :1] << np.uint64(shift), 0, bits)
    scattered = [whole.take(order[bounds[i] : bounds[i + 1]]).compact() for i in range(2**bits)]
    return [*scattered, list(map(_facts_of, scattered))]


def _facts_of(part: Part) -> _Facts:
    if not len(part.records):
        return _Facts(0, 0, 0, 0)
    hi, lo = part.records[:, 0], part.records[:, 1]
    least, most = int(hi.min()), int(hi.max())
    # The second word matters only where the first cannot tell rows apart.
    below, above = (int(lo.min()), int(lo.max())) if least == most else (0, 2**64 - 1)
    return _Facts(len(hi), part.nbytes, least << 64 | below, most << 64 | above)


def _joined(parts: Sequence[Part]) -> Part:
    rows = [part.rows for part in parts if part.rows is not None]
    return Part(np.concatenate([part.records for part in parts]), concatenate(rows) if rows else None)
