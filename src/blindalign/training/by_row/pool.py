"""The pool of all guests' rows: every statistic is a masked sum, which the coordinator adds up and announces.

The coordinator takes the same steps as a guest, as a party without rows. A guest never checks a total against its own
share, or a coordinator could find that share by seeing which totals make it stop.
"""

import os
from collections.abc import Callable, Sequence

import numpy as np

from blindalign.crypto.masks import WIDE_BYTES, fits_narrow, wide_limit
from blindalign.errors import PeerError
from blindalign.training.by_row import naming
from blindalign.training.by_row.sums import MOST_ROWS, Adder, Uploader, uncancelled
from blindalign.training.columns.pooling import LEAST_SPREAD, STEP_BITS, Pool, Scaling, Sums, scaling_of

#: The noise in a sum of values, and in a sum of squares or of losses, relative to its size.
FIRST_NOISE, SECOND_NOISE = 2.0**-44, 2.0**-40
#: Shares of `derive` travel in steps of 2^-46: fine enough for whitening, and still above a float's last bits.
_MAGNIFIED = 2.0**6


def blurred(sums: Sequence[int], deviations: np.ndarray) -> list[int]:
    """Sums in steps, each plus secret normal noise that fills every lower bit. The deviations are not in steps.

    An exact sum of floats is a sum of multiples of each party's row count, and its low bits give those counts away.
    """
    radii, turns = (np.frombuffer(os.urandom(16 * len(sums)), np.uint64).reshape(2, -1) >> 11) * 2.0**-53
    steps, low_bits = np.ldexp(deviations, STEP_BITS), os.urandom(WIDE_BYTES * len(sums))
    # The Box-Muller transform, so that the system's secret bytes are the only source.
    noises = steps * np.sqrt(-2 * np.log1p(-radii)) * np.cos(2 * np.pi * turns)
    fills = (int.from_bytes(low_bits[start : start + WIDE_BYTES]) for start in range(0, len(low_bits), WIDE_BYTES))
    return [
        total + round(noise) + fill % (1 + int(span))
        for total, noise, fill, span in zip(sums, noises.tolist(), fills, (steps * 2.0**-30).tolist(), strict=True)
    ]


class MaskedPool(Pool):
    def __init__(self, sums: Uploader | Adder) -> None:
        self._sums, self._session = sums, sums.session
        self._parties = len(self._session.guests)

    def count(self, counts: np.ndarray) -> np.ndarray:
        total = self._sums.words(counts)
        if total is not None and (total > MOST_ROWS).any():
            raise uncancelled()
        heard = self._sums.announce("counts", total, len(counts))
        self._require(((heard >= 0) & (heard <= MOST_ROWS) & (heard % 1 == 0)).all())
        return heard.astype(np.int64)

    def any(self, flags: np.ndarray) -> np.ndarray:
        # A sum of random words tells nothing of how many parties gave one.
        total = self._sums.words(np.frombuffer(os.urandom(8 * flags.size), np.uint64) * flags.ravel())
        return self._sums.announce("flags", None if total is None else total != 0, flags.size).reshape(flags.shape) > 0

    def union(self, names: list[list[str]]) -> list[list[str]]:
        (bound,) = self.count(np.array([naming.bound(names)]))
        self._require(bound <= naming.MOST_NAMED * self._parties)
        return naming.union(self._sums, names, int(bound))

    def moments(self, sums: Sums) -> tuple[Scaling, np.ndarray]:
        """One sum gives rough means. The next is of distances from those, so its noise is small beside the spread."""
        totals = self.count(np.append(sums.rows, sums.counts))
        rows, counts, size = int(totals[0]), totals[1:], len(sums.names)
        self._require(rows > 0 and (counts <= rows).all())
        if (large := sums.squares_about(np.zeros(size)) >= wide_limit(self._parties) / 2 ** (STEP_BITS + 1)).any():
            raise sums.too_large(int(large.argmax()))
        rough = self._sums.wide(_shares(sums, np.zeros(size), counts)[:size])
        means = None if rough is None else np.ldexp(np.array(rough, float), -STEP_BITS) / np.maximum(counts, 1)
        origins = self._sums.announce("means", means, size)
        self._require((np.abs(origins) < 2.0**64).all())
        found = None
        if (close := self._sums.wide(_shares(sums, origins, counts))) is not None:
            scaling = scaling_of(rows, counts, origins, close[:size], close[size:])
            found = np.concatenate([scaling.means, scaling.spreads])
        means, spreads = np.split(self._sums.announce("scaling", found, 2 * size), 2)
        proper = (spreads == 0) | ((spreads > LEAST_SPREAD) & (spreads < 2.0**64))
        self._require(proper.all() and (np.abs(means) < 2.0**64).all())
        return Scaling(rows, means, spreads), counts

    def derive(self, share: np.ndarray, compute: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
        # Only false statistics can make a share too large. It is sent all the same, as stopping would tell of the rows.
        share = share * _MAGNIFIED
        total = self._sums.narrow(share if fits_narrow(share, self._parties) else np.zeros_like(share), 1)
        return self._sums.announce("axes", None if total is None else compute(total / _MAGNIFIED), size)

    def _require(self, plausible: object) -> None:
        if plausible:
            return
        if self._session.is_centre:
            raise uncancelled()
        centre = self._session.centre
        raise PeerError(f"{centre} sent pooled statistics that cannot be true.", party=centre)


def _shares(sums: Sums, origins: np.ndarray, counts: np.ndarray) -> list[int]:
    """This party's sums of distances, then of their squares.

    Each party's noise has a variance in proportion to its rows, so that of the total does not tell their split.
    """
    if not sums.rows:
        return [0] * 2 * len(origins)
    (firsts, seconds), squares = sums.about(origins), sums.squares_about(origins)
    # A false total must not turn the noise down.
    rows = np.maximum(counts, sums.counts)
    deviations = FIRST_NOISE * np.sqrt(squares * rows), SECOND_NOISE * squares * np.sqrt(rows / sums.counts.clip(1))
    return blurred(firsts + seconds, np.concatenate(deviations))
