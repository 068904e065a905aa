"""Quasi-Newton steps for weights that are split between two parties, from inner products alone.

Every step is a combination of the gradients seen so far. So L-BFGS can run on the coefficients of such combinations,
given the gradients' inner products, and each party applies the coefficients to its own part of the gradients.
"""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Proposal:
    #: The part of the last step to keep.
    kept: float
    #: The next step from there, as a coefficient for each gradient so far.
    direction: np.ndarray
    #: Twice the fall in the mean loss that may be left.
    gain: float
    #: The length of the gradient that remains.
    slope: float


class Optimiser:
    """L-BFGS that forgets nothing. The loss is never computed, so lines are searched by the slope at both ends."""

    def __init__(self, curvature: float, most_passes: int) -> None:
        self._scale = 1 / curvature
        self._inner = np.zeros((most_passes, most_passes))
        self._count, self._flattest = 0, curvature
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []
        self._gradient = self._direction = np.zeros(most_passes)

    def propose(self, inner: np.ndarray, length: float, most_kept: float) -> Proposal:
        """Take the newest gradient's inner products with every gradient, itself last.

        That gradient is the one at `length` times the last proposal's direction. That step is then shortened, or
        stretched up to `most_kept` times, to where the slope along it should be zero.
        """
        newest, self._count = self._count, self._count + 1
        self._inner[newest, : self._count] = self._inner[: self._count, newest] = inner
        gradient = np.eye(1, len(self._inner), newest)[0]
        kept = min(self._search(length * self._direction, gradient - self._gradient), most_kept) if newest else 1.0
        self._gradient = self._gradient + kept * (gradient - self._gradient)
        self._direction = -self._divide_by_hessian(self._gradient)
        square = max(self._dot(self._gradient, self._gradient), 0)
        # L-BFGS expects too little where the parties' columns are alike, and the flattest line so far too much.
        expected, most = max(-self._dot(self._direction, self._gradient), 0), square / self._flattest
        return Proposal(kept, self._direction[: self._count], math.sqrt(expected * most), math.sqrt(square))

    def _search(self, step: np.ndarray, change: np.ndarray) -> float:
        """Learn from a step, and return where along it the slope is zero, if the gradient changes evenly."""
        bend, length, size = self._dot(step, change), self._dot(step, step), self._dot(change, change)
        if min(bend, length, size) <= 0:  # The loss is convex, so this is rounding.
            return 1.0
        self._pairs.append((step, change))
        self._scale, self._flattest = bend / size, min(self._flattest, bend / length)
        return max(-self._dot(step, self._gradient) / bend, 0)

    def _divide_by_hessian(self, vector: np.ndarray) -> np.ndarray:
        """The two loops of L-BFGS."""
        parts = []
        for step, change in reversed(self._pairs):
            parts.append(self._dot(step, vector) / self._dot(step, change))
            vector = vector - parts[-1] * change
        vector = self._scale * vector
        for step, change in self._pairs:
            vector = vector + (parts.pop() - self._dot(change, vector) / self._dot(step, change)) * step
        return vector

    def _dot(self, left: np.ndarray, right: np.ndarray) -> float:
        return float(left @ self._inner @ right)
