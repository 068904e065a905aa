"""What the coordinator does with each round's mean: which model to send next, and when to stop.

`Averaging` serves a learner of the user's own, and `fitting.quasi_newton.QuasiNewton` the built-in models.
"""

from typing import Protocol

import numpy as np

from blindalign.crypto.masks import NARROW_STEP

#: The noise that guests add to their uploads moves each parameter by less than this, even when nothing else does.
_NOISE = 32 * NARROW_STEP


class Strategy(Protocol):
    #: What the guests train from in the next round.
    proposal: np.ndarray
    #: The result if the run ended now, and the loss to show for the last round.
    model: np.ndarray
    loss: float

    def update(self, mean: np.ndarray, loss: float) -> bool:
        """Take the means of the guests' trained parameters and of their losses. Returns whether it has converged."""


class Averaging:
    """The mean is the next model, until it moves by no more than `tolerance` times its own length."""

    def __init__(self, base: np.ndarray, tolerance: float) -> None:
        self.proposal = self.model = base
        self.loss = np.inf
        self._tolerance = tolerance

    def update(self, mean: np.ndarray, loss: float) -> bool:
        moved = np.linalg.norm(mean - self.model)
        self.proposal = self.model = mean
        self.loss = loss
        return bool(moved <= max(self._tolerance * np.linalg.norm(mean), _NOISE * len(mean) ** 0.5))
