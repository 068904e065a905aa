"""The shared encoder, narrowed so that sums over its columns single out no row."""

import math

import numpy as np

from blindalign.training.by_column.protocol import guards
from blindalign.training.columns.cells import Cells
from blindalign.training.columns.encoder import Column, Encoder, Flag, Number
from blindalign.training.columns.fitting import LEAST_INDICATOR_ROWS, fit_encoder
from blindalign.training.columns.names import listed


def guarded_encoder(cells: Cells, binned: bool, their_width: int = 0) -> tuple[Encoder, list[str]]:
    """The encoder for these training rows, and notes for the user.

    `their_width` is the other party's number of encoded columns, whose sums could name the rows of a small group.
    """
    least = max(LEAST_INDICATOR_ROWS, guards.ROWS_FOR_EACH_OTHER_COLUMN * their_width)
    fitted = fit_encoder(cells, binned, least)
    made = {
        column.name: _guarded(column, cells.numbers_of(column.name), least) if isinstance(column, Number) else column
        for column in fitted.encoder.columns
    }
    notes = fitted.notes
    if dropped := [name for name, column in made.items() if column is None]:
        notes.append(f"Left out, as fewer than {least:,} rows differ from the rest: {listed(dropped)}.")
    if reduced := [name for name, column in made.items() if _is_reduced(column)]:
        notes.append(
            f"Used only as usual or not, since sums over so few other values could name their rows: {listed(reduced)}."
        )
    return Encoder([column for column in made.values() if column is not None]), notes


def _guarded(column: Number, values: np.ndarray, least: int) -> Column | None:
    """The column clipped at its tails or, where few rows leave its commonest value, as an indicator of those."""
    filled = np.sort(values[~np.isnan(values)])
    tail = math.ceil(guards.TAIL * (len(filled) - 1))
    low, high = float(filled[tail]), float(filled[-1 - tail])
    clipped = np.clip(filled, low, high)
    usual, rows, distinct = _commonest(clipped)
    unusual = len(filled) - rows
    if distinct > 2 and unusual >= min(max(guards.LEAST_UNUSUAL_ROWS, least), len(values) / 2):
        return Number(column.name, float(clipped.mean()), column.marks_empty, low, high)

    # An indicator has no tails, and clipping would wipe out a rare one.
    usual, rows, distinct = _commonest(filled)
    if min(rows, len(filled) - rows) < least:
        return Number(column.name, usual, True, usual, usual) if column.marks_empty else None
    if distinct == 2:
        return Number(column.name, column.mean, column.marks_empty, float(filled[0]), float(filled[-1]))
    return Flag(column.name, usual, 1 - rows / len(filled), column.marks_empty)


def _commonest(ordered: np.ndarray) -> tuple[float, int, int]:
    """The commonest of sorted values, how often it occurs, and the number of different values."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    counts = np.diff(starts, append=len(ordered))
    return float(ordered[starts[counts.argmax()]]), int(counts.max()), len(starts)


def _is_reduced(column: Column | None) -> bool:
    return isinstance(column, Flag) or (isinstance(column, Number) and column.low == column.high)
