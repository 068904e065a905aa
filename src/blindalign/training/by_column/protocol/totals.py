"""For a scorecard: the partner learns, with noise, how many rows of each of its bins are positive.

The label holder encrypts the labels, and the partner multiplies them by its bins' indicators. A total needs only half
of a sum's bits, so each sum carries two.
"""

from collections.abc import Sequence

import numpy as np

from blindalign.training.by_column.protocol import guards
from blindalign.training.by_column.protocol.products import Columns, Given, Layout, Products

# Noise can take a total below zero, though never this far.
_MARGIN = 1024


def give_totals(products: Products, labels: np.ndarray, bins: int) -> None:
    """The label holder's side, for a partner with so many bins in all."""
    layout, base = _plan(len(labels), bins)
    low, high = guards.bin_noise(2 * layout.vectors).reshape(2, -1)
    whole = labels.astype(np.int64)
    products.compute(lambda field: field.sums(Given(layout, lambda rows: whole[rows], low + high * base), None))


def learn_totals(products: Products, places: Sequence[np.ndarray], counts: Sequence[int]) -> list[np.ndarray]:
    """The partner's side. For each column, `places` has each row's bin or -1, and `counts` its number of bins."""
    firsts = np.cumsum([0, *counts])
    layout, base = _plan(len(places[0]), int(firsts[-1]))

    def indicators(rows: slice) -> np.ndarray:
        block = np.zeros((layout.vectors, rows.stop - rows.start), np.int64)
        for first, column in zip(firsts, places, strict=False):
            (binned,) = np.nonzero(column[rows] >= 0)
            pair, upper = np.divmod(first + column[rows][binned], 2)
            block[pair, binned] += np.where(upper, base, 1)
        return block

    sums = products.compute(lambda field: field.sums(None, Columns(layout, indicators)))
    high, low = np.divmod(sums + _MARGIN, base)
    totals = np.column_stack([low - _MARGIN, high]).reshape(-1)[: firsts[-1]]
    return np.split(totals.astype(np.float64), firsts[1:-1])


def _plan(rows: int, bins: int) -> tuple[Layout, int]:
    """The layout of the sums, and the factor on the second total in each."""
    return Layout.for_sums(rows, -(-bins // 2)), rows + 2 * _MARGIN
