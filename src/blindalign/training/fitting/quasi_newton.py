"""L-BFGS as an object that is fed one gradient at a time, so that the gradients may come over a network."""

from collections import deque
from collections.abc import Callable

import numpy as np


class QuasiNewton:
    """L-BFGS on a convex loss plus `sum(penalties * model**2) / 2`.

    Take one gradient step of unit size from `proposal`, pass the result to `update`, and repeat. The mean of several
    parties' steps is the step on their pooled rows, however those are split. `model` is the best proposal so far.
    """

    #: Rounds cost more than arithmetic here, so far more steps are remembered than is usual.
    MEMORY = 300

    def __init__(
        self, base: np.ndarray, penalties: np.ndarray, is_done: Callable[[np.ndarray, float], bool], flatness: float
    ) -> None:
        """`is_done` judges a gradient and a loss. A step is accepted once its slope has fallen by `flatness`."""
        self.proposal = self.model = self._origin = base
        self.loss = self._origin_loss = np.inf
        self._penalties, self._is_done, self._flatness = penalties, is_done, flatness
        self._history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=self.MEMORY)
        self._gradient = self._direction = np.zeros_like(base)
        self._search: _LineSearch | None = None

    def update(self, mean: np.ndarray, loss: float) -> bool:
        """Take the step's result and the loss at the proposal. Returns whether training has converged."""
        pull = self._penalties * self.proposal
        gradient, loss = self.proposal - mean + pull, loss + float(pull @ self.proposal) / 2
        converged = self._is_done(gradient, loss)
        # A step that the search refuses may still be the best model so far, should the rounds run out.
        if converged or loss < self.loss:
            self.model, self.loss = self.proposal, loss
        # Near the end the losses differ by less than their noise, and only the slope can tell.
        lower = loss <= self._origin_loss + 1e-10 * abs(self._origin_loss) + 1e-18
        if converged or self._search is None or self._search.accepts(float(gradient @ self._direction), lower):
            self._move(gradient, loss)
        assert self._search is not None
        self.proposal = self._origin + self._search.step * self._direction
        return converged

    def _move(self, gradient: np.ndarray, loss: float) -> None:
        step, change = self.proposal - self._origin, gradient - self._gradient
        if (curvature := float(step @ change)) > 0:
            self._history.append((step, change, curvature))
        self._origin, self._origin_loss, self._gradient = self.proposal, loss, gradient
        self._direction = -self._inverse_hessian_times(gradient)
        # Along a nearly flat direction a full step could leave the range of the fixed-point numbers.
        reach = 100 * (1 + np.abs(self._origin).max())
        self._direction *= reach / max(reach, np.abs(self._direction).max())
        self._search = _LineSearch(float(gradient @ self._direction), self._flatness)

    def _inverse_hessian_times(self, gradient: np.ndarray) -> np.ndarray:
        """The two-loop recursion."""
        vector, weights = gradient.copy(), []
        for step, change, curvature in reversed(self._history):
            weights.append(step @ vector / curvature)
            vector -= weights[-1] * change
        if self._history:
            _, change, curvature = self._history[-1]
            vector *= curvature / (change @ change)
        for step, change, curvature in self._history:
            vector += (weights.pop() - change @ vector / curvature) * step
        return vector


class _LineSearch:
    """Finds where the slope along a direction is nearly flat, by secants. Convexity makes the slope rise."""

    #: Rounding can hide where the slope is flat, so after this many trials any step downhill will do.
    PATIENCE = 10

    def __init__(self, slope: float, flatness: float) -> None:
        self.step = 1.0
        self._trials = 0
        self._flat = flatness * abs(slope)
        self._short = (0.0, slope)
        self._long: tuple[float, float] | None = None

    def accepts(self, slope: float, lower: bool) -> bool:
        """Judge `step` by the slope there and whether the loss is lower. If it is refused, `step` changes."""
        self._trials += 1
        if (abs(slope) <= self._flat or self._trials > self.PATIENCE) and (lower or slope <= 0):
            return True
        here = (self.step, slope)
        if slope > 0:
            self._long = here
        (near, near_slope), (far, far_slope) = self._short, here
        if slope <= 0:
            self._short = here
        if self._long is None:
            least, most = 1.01, 100.0
        else:
            (near, near_slope), (far, far_slope) = self._short, self._long
            least, most = 0.02, 0.98
        share = near_slope / (near_slope - far_slope) if far_slope > near_slope else most
        self.step = near + (far - near) * min(max(share, least), most)
        return False
