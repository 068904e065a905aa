"""Pooled means and spreads, from sums that each party can mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from blindalign.crypto.masks import wide_limit
from blindalign.errors import InputError, PeerError

MOST_ROWS = 2**53
UNCANCELLED = "The guests' masks did not cancel. Check that every party runs the same version."
#: A smaller spread is the rounding of the fixed-point sums.
_LEAST_SPREAD = 2.0**-60


@dataclass(frozen=True)
class Scaling:
    """The pooled number of rows, and each column's mean and standard deviation, which is 0 for a constant."""

    rows: int
    means: np.ndarray
    spreads: np.ndarray

    @property
    def factors(self) -> np.ndarray:
        """What brings a centred column to a spread of 1, and a constant one to 0."""
        return np.divide(1, self.spreads, out=np.zeros_like(self.spreads), where=self.spreads > 0)


def local_sums(blocks: Sequence[np.ndarray], names: Sequence[str], parties: int) -> list[Fraction]:
    """Each column's sum, then each one's sum of squares, over blocks of rows by columns.

    Floats only ever hold distances from a centre among the column's values, so a large offset costs no precision.
    """
    rows = sum(map(len, blocks))
    with np.errstate(all="ignore"):
        origin = blocks[0][0].astype(np.float64)
        centre = origin + (blocks[0] - origin).mean(axis=0)
        firsts, seconds = np.zeros((2, len(names)))
        for block in blocks:
            distances = block - centre
            firsts += distances.sum(axis=0)
            seconds += np.einsum("ij,ij->j", distances, distances)
    sums, squares = [], []
    for name, *numbers in zip(names, centre.tolist(), firsts.tolist(), seconds.tolist(), strict=True):
        if np.isfinite(numbers).all():
            middle, first, second = map(Fraction, numbers)
            sums.append(rows * middle + first)
            squares.append(rows * middle**2 + 2 * middle * first + second)
            if squares[-1] < wide_limit(parties):
                continue
        raise InputError(
            f"Column {name!r} holds values so large that their squares could overflow the masked sum. "
            "Give it in a larger unit at every party, or leave it out with --ignore."
        )
    return sums + squares


def pool(totals: Sequence[Fraction], parties: int) -> Scaling:
    """From the sum over the parties of the row count followed by `local_sums`."""
    rows, columns = totals[0], len(totals) // 2
    if rows.denominator != 1 or not parties <= rows <= MOST_ROWS:
        raise PeerError(UNCANCELLED)
    exact_means = [total / rows for total in totals[1 : 1 + columns]]
    variances = [max(total / rows - mean**2, 0) for total, mean in zip(totals[1 + columns :], exact_means, strict=True)]
    means, spreads = np.array(exact_means, float), np.sqrt(np.array(variances, float))
    # A column that varies only in its floats' last bits is constant too.
    spreads[spreads <= np.maximum(_LEAST_SPREAD, 2.0**-50 * np.abs(means))] = 0
    return Scaling(int(rows), means, spreads)


def is_plausible(means: np.ndarray, spreads: np.ndarray) -> bool:
    """Whether `pool` could have made these."""
    proper = (spreads == 0) | ((spreads > _LEAST_SPREAD) & (spreads < 2.0**64))
    return bool(proper.all() and (np.abs(means) < 2.0**64).all())
