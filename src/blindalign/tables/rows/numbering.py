"""Row numbers as a spreadsheet shows them, for blocks that are parsed out of order.

A task knows only its own block, so it reports a Span, or raises a RowError. The driver hands either to one
Numbering, in the blocks' order:

    try: span = engine.get(...)          # the task returned rows.span
    except RowError as error: span = error
    ...
    numbering.add(span)                  # raises the InputError with its row number
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from blindalign.errors import InputError


@dataclass(frozen=True)
class Origin:
    """Where a piece begins."""

    #: The file's name, if the table has several.
    file: str | None = None
    #: The rows above the piece, if it is the first of its file. Otherwise it goes on from the piece before.
    above: int | None = None


@dataclass(frozen=True)
class Span:
    """The rows that one piece covers."""

    origin: Origin
    count: int
    #: For each blank row that was skipped, the number of this piece's data rows above it.
    blanks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    #: If the piece covers several files, the span of each.
    parts: tuple["Span", ...] = ()

    @staticmethod
    def joined(spans: Sequence["Span"]) -> "Span":
        """The span of a piece that is made of these, in this order."""
        if len(spans) == 1:
            return spans[0]
        return Span(spans[0].origin, sum(span.count for span in spans), parts=tuple(spans))

    def shown(self, index: int) -> int:
        """A data row's index once the blank rows are counted too."""
        return index + int(np.searchsorted(self.blanks, index, "right"))


class RowError(InputError):
    """A row that cannot be read. `index` counts from the start of its piece, blank rows included."""

    def __init__(self, origin: Origin, index: int, problem: str, cure: str = "") -> None:
        super().__init__(f"A row {problem}", cure)
        self.origin, self.index, self.problem = origin, index, problem
        #: What was read before it by the same task, where that took several pieces.
        self.after: Sequence[Span] = ()

    def __reduce__(self) -> tuple[object, ...]:
        return RowError, (self.origin, self.index, self.problem, self.cure), {"after": self.after}


class Numbering:
    """Turns a position among the data rows into the row number that its user would look for."""

    def __init__(self) -> None:
        #: The data rows so far, which is the position of the next block's first row.
        self.rows = 0
        self._above = 0
        self._starts: list[int] = []
        self._spans: list[tuple[Span, int]] = []

    def add(self, span: Span | RowError) -> None:
        for part in span.parts if isinstance(span, Span) else span.after:
            self.add(part)
        if isinstance(span, Span) and span.parts:
            return
        if span.origin.above is not None:
            self._above = span.origin.above
        if isinstance(span, RowError):
            place = _place(span.origin, self._above + span.index + 1)
            raise InputError(f"R{place[1:]} {span.problem}", span.cure) from None
        self._starts.append(self.rows)
        self._spans.append((span, self._above))
        self.rows += span.count
        self._above += span.count + len(span.blanks)

    def where(self, position: int) -> str:
        """Such as `row 7` or `row 7 of part-2.csv`, for a data row that has been added."""
        block = bisect_right(self._starts, position) - 1
        span, above = self._spans[block]
        return _place(span.origin, above + span.shown(int(position) - self._starts[block]) + 1)


def _place(origin: Origin, number: int) -> str:
    return f"row {number} of {origin.file}" if origin.file else f"row {number}"
