"""Each party learns sums over its own columns. These guards keep such sums from leading back to single rows.

They are always on. Those that shape the encoded columns are applied in `by_column.encoding`.
"""

import random
import secrets
from collections.abc import Callable

import numpy as np

from blindalign.training.by_column.protocol.design import Design

#: Above this leverage, a combination of a party's columns is mostly one row.
MOST_LEVERAGE = 0.5
MOST_BLANKED_SHARE = 0.05
#: Numbers are clipped at these tails.
TAIL = 0.001
#: A numeric column becomes an indicator if fewer rows than this, and under half, differ from its commonest value.
LEAST_UNUSUAL_ROWS = 200
#: A party's indicators and bins cover this many rows for each of the other party's encoded columns.
ROWS_FOR_EACH_OTHER_COLUMN = 3
#: The deviation of the noise on each of the partner's bin totals.
BIN_NOISE = 3.0
#: The deviation of the noise on each label, and on a sum of all labels where the label holder has no columns.
LABEL_NOISE, BARE_SUM_NOISE = 2.0**-10, 0.5
MOST_VARIANCE_IN_A_ROW = 0.1

_LEAST_ROWS, _RARER_ROWS_A_COLUMN, _LINEAR_ROWS_A_COLUMN = 50, 5, 10
_MOST_ROUNDS = 100
# Nine tenths of a linear model's squared errors must lie in so many rows, and so many for each partner's column.
_BULK, _LEAST_BULK_ROWS, _BULK_ROWS_A_COLUMN = 0.9, 20, 3


def least_labels(has_classes: bool, partner_width: int) -> int:
    """The training rows needed in the rarer class, or in all for a linear model. Few labels can be solved for."""
    return max(_LEAST_ROWS, partner_width * (_RARER_ROWS_A_COLUMN if has_classes else _LINEAR_ROWS_A_COLUMN))


def blank_lone_rows(matrix: np.ndarray, check: Callable[[], None] = lambda: None) -> tuple[Design, int] | None:
    """Give the other rows' means to each row that the columns single out, in place, until none is left.

    A sum along such a row would show its label or the other party's part of its score. Returns the design and the
    number of rows blanked, or None if too many would be.
    """
    blanked = np.zeros(len(matrix), bool)
    for _ in range(_MOST_ROUNDS):
        design = Design(matrix, check)
        lone = design.leverages() > MOST_LEVERAGE
        if not lone.any():
            return design, int(blanked.sum())
        blanked |= lone
        if blanked.mean() > MOST_BLANKED_SHARE:
            break
        for column in matrix.T:
            others = column[~blanked]
            # The clip keeps a constant column exactly constant.
            column[blanked] = np.clip(others.mean(), others.min(), others.max())
    return None


def spread_labels(design: Design, labels: np.ndarray, partner_width: int) -> np.ndarray | None:
    """A linear model's labels, clipped so that the partner's sums are never mostly those of a few rows.

    Those sums are over what the label holder's own columns leave unexplained, so that is clipped as well as the labels.
    None if it still lies in few rows, as for amounts that are nearly all zero.
    """
    targets = clip(labels, MOST_VARIANCE_IN_A_ROW)
    for _ in range(_MOST_ROUNDS):
        if targets is None:
            break
        rest = targets - design.fitted(targets)
        if np.abs(rest).max() < LABEL_NOISE * targets.std():
            return targets
        if np.square(rest).max() <= MOST_VARIANCE_IN_A_ROW * 1.01 * (rest @ rest):
            squares = np.cumsum(np.sort(np.square(rest - np.median(rest)))[::-1])
            bulk = squares.searchsorted(_BULK * squares[-1]) + 1
            return targets if bulk >= max(_LEAST_BULK_ROWS, _BULK_ROWS_A_COLUMN * partner_width) else None
        clipped = clip(rest, MOST_VARIANCE_IN_A_ROW)
        targets = None if clipped is None else targets - rest + clipped
    return None


def clip(values: np.ndarray, share: float) -> np.ndarray | None:
    """The values clipped until no row holds over this share of their variance. None if no variance is then left."""
    centre = np.median(values)
    offsets = values - centre
    reach = np.abs(offsets).max()
    # A bound at the nearest unusual value is the last that can help: below it, the shares no longer change.
    nearest = np.abs(offsets[offsets != 0]).min(initial=reach)
    while reach:
        clipped = np.clip(offsets, -reach, reach)
        squares = np.square((clipped - clipped.mean()) / reach)
        if squares.max() <= share * squares.sum():
            return clipped + centre
        if reach == nearest:
            break
        reach = max(0.9 * reach * np.sqrt(share * squares.sum() / squares.max()), nearest)
    return None


def blur_labels(labels: np.ndarray, bare: bool) -> np.ndarray:
    """Labels with secret noise, far less than that of sampling, which covers the low bits of the partner's sums.

    The label holder's own scores cover them too. If it is `bare` of columns, the sums would be exact sums of labels,
    and the one fraction in a column of whole numbers, such as a mean in an empty cell, would show its row's label.
    """
    deviation = max(LABEL_NOISE, bare * BARE_SUM_NOISE / np.sqrt(len(labels)))
    noise = np.random.default_rng(secrets.randbits(128)).normal(0, deviation, len(labels))
    return labels + noise - noise.mean()


def unusual_rows(scores: np.ndarray) -> int:
    """How many scores differ from the usual one by enough to show in a sum. Few such rows could be solved for."""
    offsets = np.abs(scores - np.median(scores))
    return int((offsets > 1e-3 * offsets.max()).sum())


def bin_noise(count: int) -> np.ndarray:
    """Secret whole numbers to add to bin totals. From exact totals, a linear program finds a small table's labels."""
    source = random.SystemRandom()
    return np.array([round(source.normalvariate(0, BIN_NOISE)) for _ in range(count)], np.int64)
