"""The built-in models, as a Learner at the guests and a Strategy at the coordinator.

The parameters are one vector: a weight for each scaled feature, then the intercept. The label is the last column of
every block and of the Scaling. A linear model's label is scaled too, so that its unit does not matter either.
"""

import math

import numpy as np

from blindalign.training.by_row.scaling import Scaling
from blindalign.training.by_row.strategies import QuasiNewton
from blindalign.training.models.model import Kind, probability

#: Least squares has no penalty. This trace of one leaves alone directions where features differ only by rounding.
_RIDGE = 1e-13


class Regression:
    """Trains by one gradient step of unit size, whose weighted mean over the parties is the step on the pooled rows."""

    def __init__(self, kind: Kind, blocks: list[np.ndarray]) -> None:
        self.rows = sum(map(len, blocks))
        self._kind, self._blocks = kind, blocks
        self._weights = np.zeros(blocks[0].shape[1])

    def set_scaling(self, scaling: Scaling) -> None:
        means, factors = scaling.means.copy(), scaling.factors
        if self._kind == "logistic":
            means[-1], factors[-1] = 0, 1
        for block in self._blocks:
            block -= means
            block *= factors

    def get_parameters(self) -> list[np.ndarray]:
        return [self._weights]

    def set_parameters(self, parameters: list[np.ndarray]) -> None:
        (self._weights,) = parameters

    def train(self) -> float:
        gradient, loss = np.zeros_like(self._weights), 0.0
        # Block by block, so that the second product finds the rows in the cache.
        for block in self._blocks:
            features, labels = block[:, :-1], block[:, -1]
            scores = features @ self._weights[:-1] + self._weights[-1]
            if self._kind == "logistic":
                errors = probability(scores) - labels
                loss += np.logaddexp(0, scores * (1 - 2 * labels)).sum()
            else:
                errors = scores - labels
                loss += errors @ errors / 2
            gradient[:-1] += errors @ features
            gradient[-1] += errors.sum()
        self._weights = self._weights - gradient / self.rows
        return float(loss / self.rows)


def solver(kind: Kind, scaling: Scaling, base: np.ndarray | None) -> QuasiNewton:
    """Minimises what scikit-learn's LogisticRegression or LinearRegression does, from a base in the table's units."""
    start = np.zeros_like(scaling.means)
    if base is not None:
        centre, spread = _label_units(kind, scaling)
        with np.errstate(all="ignore"):
            start[:-1] = base[:-1] * scaling.spreads[:-1]
            start[-1] = base[-1] + base[:-1] @ scaling.means[:-1] - centre
            start *= spread and 1 / spread
    elif kind == "logistic":
        start[-1] = np.log(scaling.means[-1] / (1 - scaling.means[-1]))
    penalised = np.append(np.ones(len(start) - 1), 0)
    if kind == "logistic":
        return QuasiNewton(start, penalised / scaling.rows, tolerance=1e-6, flatness=0.9)
    # A secant finds the bottom of a parabola at once, so here a close search pays.
    return QuasiNewton(start, penalised * _RIDGE, tolerance=1e-9, flatness=0.1)


def unscale(kind: Kind, scaling: Scaling, weights: np.ndarray) -> tuple[list[float], float]:
    """The coefficients and the intercept in the table's own units, to the same bits on every machine."""
    centre, spread = _label_units(kind, scaling)
    coef = weights[:-1] * scaling.factors[:-1] * spread + 0.0
    return coef.tolist(), math.fsum([centre, weights[-1] * spread, *(-coef * scaling.means[:-1])])


def loss_unit(kind: Kind, scaling: Scaling) -> float:
    """What turns a linear model's loss into the mean squared error of its label."""
    return 1.0 if kind == "logistic" else 2 * float(scaling.spreads[-1]) ** 2


def _label_units(kind: Kind, scaling: Scaling) -> tuple[float, float]:
    return (0.0, 1.0) if kind == "logistic" else (float(scaling.means[-1]), float(scaling.spreads[-1]))
