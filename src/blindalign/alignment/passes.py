"""A table's side of the matching: which keys it offers in each pass, and which of its rows have matched.

`passes_for` indexes a table that has been read. A run then calls `next_keys` and `record` for each pass, and `finish`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from blindalign.alignment.rows.blocks import Table
from blindalign.alignment.rows.pass_order import PassOrder
from blindalign.engines import Engine, Ref
from blindalign.errors import InputError
from blindalign.keys.digests import Compared
from blindalign.keys.refusals import repeats_refusal
from blindalign.keys.spec import Pass, duplicates_policy
from blindalign.keysets.distinct import Distinct, distinct_keys
from blindalign.keysets.matches import Overlap, bits_of, mark_repeats, mark_rows, unpacked
from blindalign.keysets.shards import KeySet, Part, records_of
from blindalign.keysets.unshared import COPY, TAKEN, Unshared, unshared_keys

#: A subset of the key is too weak for a table where more than this share of the rows, and this number, share a value.
WEAK_SHARE, WEAK_ROWS = 0.002, 10

#: A row's state is the number of the pass that matched it, or 0, with these flags.
_NUMBER, _REMOVED, _COPY = (1 << 14) - 1, 1 << 14, 1 << 15


class Passes(ABC):
    """What one pass and several have in common: the repeats of the whole key, and the marks of the matched rows."""

    #: The size that the other parties are told.
    declared: int

    def __init__(self, table: Table, engine: Engine) -> None:
        self.table, self._engine = table, engine
        self._policy = duplicates_policy(table.recipe.options)
        blocks = [(block.digests, block.start, block.count) for block in table.blocks]
        self.distinct: Distinct = distinct_keys(engine, blocks, self._policy == "last", drop=self._policy == "drop")
        #: Bit p % 8 of byte p // 8 is set once row p has matched.
        self.marks = np.zeros(-(-table.rows // 8), np.uint8)
        #: The numbers of the passes in which this party offered nothing, since they are too weak for its table.
        self.weak: list[int] = []
        #: With several passes, how many keys it offered in each.
        self.offered: list[int] = []

    @property
    def refusal(self) -> InputError | None:
        if self.distinct.duplicate_rows and self._policy == "refuse":
            return repeats_refusal(self.distinct.duplicate_rows, self.distinct.examples, self.table.where)
        return None

    def repeated_rows(self) -> np.ndarray:
        """The bitmap of the rows that have a key but do not stand for it."""
        return mark_repeats(self._engine, self.table.rows, self.distinct.repeats)

    @abstractmethod
    def next_keys(self) -> KeySet:
        """This party's keys for the next pass."""

    @abstractmethod
    def record(self, found: Overlap) -> None:
        """Note the matches of the pass whose keys were asked for last."""

    def finish(self) -> PassOrder | None:
        """Leave in each block's digests what its matched rows are ordered by. None where that is the digest itself."""
        return None


def passes_for(table: Table, engine: Engine) -> Passes:
    return (OnePass if len(table.recipe.passes) == 1 else SeveralPasses)(table, engine)


class OnePass(Passes):
    def __init__(self, table: Table, engine: Engine) -> None:
        super().__init__(table, engine)
        self.declared = self.distinct.keys.size

    def next_keys(self) -> KeySet:
        return self.distinct.keys

    def record(self, found: Overlap) -> None:
        repeats = self.distinct.repeats if self._policy == "keep" else []
        self.marks = mark_rows(self._engine, found, self.table.rows, repeats)


class SeveralPasses(Passes):
    """Declares its rows, so that no size tells how many of them have a value in some pass, or share one."""

    def __init__(self, table: Table, engine: Engine) -> None:
        super().__init__(table, engine)
        self.declared = table.rows
        self.distinct.keys.shards.clear()
        self._counts: list[int] = []
        self._states: list[Ref[np.ndarray]] = [
            engine.put(np.zeros(block.count, np.uint16), spill=True) for block in table.blocks
        ]
        if self._policy in ("first", "last") and self.distinct.duplicate_rows:
            self._flag(self.repeated_rows(), _REMOVED)
        if any(one.subset for one in table.recipe.passes):
            self._flag_copies()

    def next_keys(self) -> KeySet:
        number = len(self._counts) + 1
        found, is_weak = self.look_at(number)
        self.weak += [number] * is_weak
        self.offered.append(0 if is_weak else found.keys.size)
        return KeySet([], 0) if is_weak else found.keys

    def look_at(self, number: int) -> tuple[Unshared, bool]:
        """The unmatched rows that could take part in a pass, and whether it is too weak for this table."""
        one = self.table.recipe.passes[number - 1]
        parts = [
            Part(block.count, _pass_records, (block.compared, state, block.start, number, one))
            for block, state in zip(self.table.blocks, self._states, strict=True)
        ]
        found = unshared_keys(self._engine, parts)
        return found, one.subset and found.sharing > max(WEAK_ROWS, WEAK_SHARE * self.table.rows)

    def record(self, found: Overlap) -> None:
        self._counts.append(found.receipt.count)
        if found.receipt.count:
            marks = mark_rows(self._engine, found, self.table.rows, [])
            self.marks |= marks
            self._flag(marks, len(self._counts))

    def finish(self) -> PassOrder:
        order, blocks = PassOrder.of(self._counts), self.table.blocks
        digests = self._each_block(_order_words, self.table.recipe.passes, order)
        nothing = self._engine.put(Compared())
        blocks[:] = [replace(b, digests=words, compared=nothing) for b, words in zip(blocks, digests, strict=True)]
        self._states.clear()
        return order

    def _flag_copies(self) -> None:
        """Rows that repeat all the columns of the first key say nothing about how weak a subset of them is."""
        digests, blocks = self._each_block(_key_digests), self.table.blocks
        parts = [(some, block.start, block.count) for some, block in zip(digests, blocks, strict=True)]
        if repeats := distinct_keys(self._engine, parts).repeats:
            self._flag(mark_repeats(self._engine, self.table.rows, repeats), _COPY)

    def _flag(self, marks: np.ndarray, value: int) -> None:
        for index, block in enumerate(self.table.blocks):
            if (bits := bits_of(marks, block.start, block.count)).any():
                (self._states[index],) = self._engine.split(1, _flagged, self._states[index], bits, value, spill=True)

    def _each_block(self, task: Callable[..., list[np.ndarray]], *args: Any) -> list[Ref[np.ndarray]]:
        pairs = zip(self.table.blocks, self._states, strict=True)
        return [self._engine.split(1, task, block.compared, state, *args, spill=True)[0] for block, state in pairs]


def _flagged(state: np.ndarray, bits: np.ndarray, value: int) -> list[np.ndarray]:
    return [state | unpacked(bits, len(state)) * np.uint16(value)]


def _key_digests(compared: Compared, state: np.ndarray) -> list[np.ndarray]:
    return [compared.keys[1][0] * (state & _REMOVED == 0)[:, None]]


def _pass_records(compared: Compared, state: np.ndarray, start: int, number: int, one: Pass) -> np.ndarray:
    """Matched rows are among them, since a value that a matched row has too still identifies nobody."""
    rows = np.arange(start, start + len(state), dtype=np.uint64)
    rows |= (state & _NUMBER != 0) * TAKEN | (state >= _COPY) * COPY
    digests = compared.digests(number, one)
    digests[np.flatnonzero(state & _REMOVED)] = 0
    return records_of(digests, rows)


def _order_words(compared: Compared, state: np.ndarray, passes: Sequence[Pass], order: PassOrder) -> list[np.ndarray]:
    numbers, words = state & _NUMBER, np.zeros((len(state), 2), np.uint64)
    for number in (np.flatnonzero(np.bincount(numbers)[1:]) + 1).tolist():
        rows = np.flatnonzero(numbers == number)
        words[rows] = order.words(number, compared.digests(number, passes[number - 1], rows))
    return [words]
