"""Puts the marked rows of a table into the common order, a few blocks' worth at a time.

Tasks scatter groups of blocks into ranges of the digest's leading bits. A range that comes out too large is
scattered again, so the number of parts stays proportional to the table, however the digests lie.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindalign.engines import Engine, Ref
from blindalign.kernels.sorting import partition, sort_order
from blindalign.tables.rows import Rows, concatenate

#: Blocks' worth of bytes that one task takes.
_TASK_BLOCKS = 4
#: A scatter makes at most 2**bits parts. On a cluster each part costs the driver more.
_LOCAL_BITS, _REMOTE_BITS = 8, 6
_TOP = 2**64 - 1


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


def set_bits(bitmap: np.ndarray) -> np.ndarray:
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
    numbers = key_numbers(in_order([Part(part.records, None) for part in parts]).records, 0)
    return int(numbers[-1]) + 1 if len(numbers) else 0


def key_numbers(records: np.ndarray, first: int) -> np.ndarray:
    """For sorted records, the number of each one's digest, counting from `first`."""
    numbers = np.full(len(records), first, np.int64)
    numbers[1:] += np.cumsum((records[1:, 0] != records[:-1, 0]) | (records[1:, 1] != records[:-1, 1]))
    return numbers


def ranges(engine: Engine, selections: deque[Selection], size: int) -> Iterator[list[Ref[Part]]]:
    """The parts of each range in turn, at least one range. `size` guesses the bytes; `selections` is used up."""
    bits, batch = _bits(engine, size), engine.batch_for(len(selections))

    def tasks() -> Iterator[tuple[Any, ...]]:
        while selections:
            group = [selections.popleft() for _ in range(min(batch, len(selections)))]
            rows = [item.rows for item in group if item.rows]
            marks = tuple((item.start, item.bits) for item in group)
            yield _scatter_blocks, [item.digests for item in group], rows, marks

    return _scattered(engine, tasks(), 0, bits)


def _scattered(engine: Engine, tasks: Iterator[tuple[Any, ...]], shift: int, bits: int) -> Iterator[list[Ref[Part]]]:
    """Run scatters by the `bits` after the first `shift`. Each returns its parts, then their (bytes, least, most)."""

    def lane(task: tuple[Any, ...]) -> tuple[list[Ref[Part]], np.ndarray]:
        *parts, facts = engine.split(2**bits + 1, *task, shift, bits, spill=True)
        return parts, np.array(engine.get(facts), np.uint64)

    found: deque[list[tuple[Ref[Part], int]]] = deque([] for _ in range(2**bits))
    least, most = np.full(2**bits, _TOP, np.uint64), np.zeros(2**bits, np.uint64)
    empty = None
    for parts, facts in engine.each(lane, tasks):
        least, most = np.minimum(least, facts[:, 1]), np.maximum(most, facts[:, 2])
        for index in np.flatnonzero(facts[:, 0]).tolist():
            found[index].append((parts[index], int(facts[index, 0])))
        empty = None if any(found) else parts[0]
        del parts
    if empty:
        yield [empty]
    for low, high in zip(least.tolist(), most.tolist(), strict=True):
        held = found.popleft()
        size = sum(size for _, size in held)
        # Rows of one key cannot be told apart by their digest, so they stay together.
        if size > 1.5 * _TASK_BLOCKS * engine.block_bytes and low < high:
            shared = 64 - (low ^ high).bit_length()
            yield from _scattered(engine, _regrouped(engine, held), shared, _bits(engine, size))
        elif held:
            yield [part for part, _ in held]


def _regrouped(engine: Engine, held: list[tuple[Ref[Part], int]]) -> Iterator[tuple[Any, ...]]:
    while held:
        group, size = [], 0
        while held and size < _TASK_BLOCKS * engine.block_bytes // 2:
            part, part_size = held.pop()
            group.append(part)
            size += part_size
        yield _scatter, group


def _bits(engine: Engine, size: int) -> int:
    """Enough ranges that each fits a task; and for a small table, enough to share among the workers."""
    count = max(-(-size // (_TASK_BLOCKS * engine.block_bytes)), min(4 * engine.workers, size // engine.block_bytes), 1)
    return min((count - 1).bit_length(), _REMOTE_BITS if engine.remote else _LOCAL_BITS)


def _scatter_blocks(
    digests: list[np.ndarray], rows: list[Rows], marks: tuple[tuple[int, np.ndarray], ...], shift: int, bits: int
) -> list[Any]:
    parts = [_selected(digests[i], rows[i] if rows else None, *marks[i]) for i in range(len(marks))]
    return _scatter(parts, shift, bits)


def _scatter(parts: list[Part], shift: int, bits: int) -> list[Any]:
    whole = _joined(parts)
    order, bounds = partition(whole.records[:, :1] << np.uint64(shift), 0, bits)
    scattered = [whole.take(order[bounds[i] : bounds[i + 1]]).compact() for i in range(2**bits)]
    facts = [
        (part.nbytes, int(hi.min()), int(hi.max())) if len(hi := part.records[:, 0]) else (0, _TOP, 0)
        for part in scattered
    ]
    return [*scattered, facts]


def _joined(parts: Sequence[Part]) -> Part:
    rows = [part.rows for part in parts if part.rows is not None]
    return Part(np.concatenate([part.records for part in parts]), concatenate(rows) if rows else None)
