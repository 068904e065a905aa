"""Statistics over all training rows, wherever those rows are.

Fitting code asks a `Pool` for totals and never looks at another party's rows. The class here serves one party alone.
Training by row passes one whose totals are masked sums, and every party then runs the same code on its own rows.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.errors import InputError, spell

#: A smaller spread is the rounding of fixed-point sums.
LEAST_SPREAD = 2.0**-60
#: Sums are whole numbers of steps of 2^-128, so that adding them up rounds nothing.
STEP_BITS = 128


def in_steps(value: float, bits: int = STEP_BITS) -> int:
    """A finite float as a whole number of steps of 2^-bits, rounded down."""
    numerator, denominator = value.as_integer_ratio()
    return (numerator << bits) // denominator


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

    def followed_by(self, other: "Scaling") -> "Scaling":
        return Scaling(self.rows, np.append(self.means, other.means), np.append(self.spreads, other.spreads))


class Sums:
    """One party's count, sum and sum of squares of each column, without its empty cells.

    Floats only ever hold distances from a centre among the column's values, so a large offset costs no precision.
    """

    def __init__(self, blocks: Iterable[np.ndarray], names: Sequence[str]) -> None:
        """`blocks` are rows by columns, with NaN for an empty cell. `names` serve in messages."""
        self.names, self.rows, self.counts = names, 0, np.zeros(len(names), np.int64)
        self._centres, self._firsts, self._seconds = np.zeros((3, len(names)))
        with np.errstate(all="ignore"):
            for block in blocks:
                self._add(block)
        if not (finite := np.isfinite(self._firsts) & np.isfinite(self._seconds)).all():
            raise self.too_large(int(finite.argmin()))

    def about(self, origins: np.ndarray) -> tuple[list[int], list[int]]:
        """Each column's sum of distances from its origin, and of their squares, in steps."""
        # Finer steps until the end, or the sum of a column of tiny values would be a multiple of its count.
        fine, firsts, seconds = 2 * STEP_BITS, [], []
        arrays = (self.counts, origins, self._centres, self._firsts, self._seconds)
        for count, origin, centre, first, second in zip(*(array.tolist() for array in arrays), strict=True):
            shift, near = in_steps(centre, fine) - in_steps(origin, fine), in_steps(first, fine)
            far = near + count * shift
            firsts.append(far >> STEP_BITS)
            seconds.append(in_steps(second) + (shift * (near + far) >> fine + STEP_BITS))
        return firsts, seconds

    def squares_about(self, origins: np.ndarray) -> np.ndarray:
        """The second of those sums as floats, which show its size even where that is less than a step."""
        with np.errstate(over="ignore"):
            shifts = self._centres - origins
            return np.maximum(self._seconds + shifts * (2 * self._firsts + self.counts * shifts), 0)

    def too_large(self, place: int) -> InputError:
        return InputError(
            f"Column {self.names[place]!r} holds values so large that the sum of their squares could overflow.",
            f"Give it in a larger unit, or leave it out with {spell('ignore')}.",
        )

    def _add(self, block: np.ndarray) -> None:
        if not len(block):
            return
        if len(new := np.flatnonzero(self.counts == 0)):
            values = block[:, new].astype(np.float64)
            filled = ~np.isnan(values)
            origin = values[filled.argmax(axis=0), np.arange(len(new))]
            self._centres[new] = np.nan_to_num(origin + np.nansum(values - origin, axis=0) / filled.sum(axis=0))
        distances = block - self._centres
        firsts = distances.sum(axis=0)
        if np.isnan(firsts).any():
            empty = np.isnan(distances)
            distances[empty] = 0
            firsts = distances.sum(axis=0)
            self.counts -= empty.sum(axis=0)
        self.rows += len(block)
        self.counts += len(block)
        self._firsts += firsts
        self._seconds += np.einsum("ij,ij->j", distances, distances)


class Pool:
    """Totals over the rows of one party alone. All parties of a pool make the same calls, and get the same answers."""

    def count(self, counts: np.ndarray) -> np.ndarray:
        """The totals of an array of counts of rows."""
        return counts

    def any(self, flags: np.ndarray) -> np.ndarray:
        """Which flags some party has set."""
        return flags

    def union(self, names: list[list[str]]) -> list[list[str]]:
        """For each list, the texts that some party has in it, sorted."""
        return [sorted(texts) for texts in names]

    def moments(self, sums: Sums) -> tuple[Scaling, np.ndarray]:
        """The columns' means and spreads, and how many cells of each are filled."""
        origins = np.zeros(len(sums.names))
        return scaling_of(sums.rows, sums.counts, origins, *sums.about(origins)), sums.counts

    def derive(self, share: np.ndarray, compute: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
        """`compute` of the total of every party's `share`, whose entries are at most 1 in size. It gives `size` floats.

        One party computes it for all, so it may use arithmetic whose last bits differ between machines.
        """
        return compute(share)


def scaling_of(
    rows: int, counts: np.ndarray, origins: np.ndarray, firsts: Sequence[int], seconds: Sequence[int]
) -> Scaling:
    """The means and spreads that go with the totals of `Sums.about(origins)`."""
    means, spreads = np.zeros((2, len(counts)))
    for place in np.flatnonzero(counts).tolist():
        count, first = int(counts[place]), firsts[place]
        unit = count << STEP_BITS
        means[place] = (in_steps(origins[place]) * count + first) / unit
        spreads[place] = (max(seconds[place] * unit - first * first, 0) / (unit * unit)) ** 0.5
    # A column that varies only in its floats' last bits is constant too.
    spreads[spreads <= np.maximum(LEAST_SPREAD, 2.0**-50 * np.abs(means))] = 0
    return Scaling(rows, means, spreads)
