"""One party's encoded training columns, scaled and whitened so that quasi-Newton steps converge in few passes."""

from collections.abc import Callable, Iterator

import numpy as np

_BLOCK = 16_384
# Directions with less variance than this are rounding. They get no weight, and no sum is taken along them.
_FLAT = 1e-10


class Design:
    """`matrix` is (rows, columns), in the table's own units. It is seen through the columns' means and spreads.

    `check` is called for each block of rows, and may raise to end the work.
    """

    def __init__(self, matrix: np.ndarray, check: Callable[[], None]) -> None:
        self._matrix, self._check = matrix, check
        self.rows, self.width = matrix.shape
        self.means, self.factors = matrix.mean(axis=0), np.zeros(self.width)
        for index, column in enumerate(matrix.T):
            if extent := np.ptp(column):
                self.factors[index] = 1 / (extent * np.std(column / extent))
        correlations = sum(block.T @ block for _, block in self.blocks()) / self.rows
        variances, directions = np.linalg.eigh(correlations)
        #: Orthonormal directions in which the scaled rows vary, as (columns, rank), and by how much.
        self.directions, self.variances = directions[:, variances > _FLAT], variances[variances > _FLAT]

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows, with each column at a mean of 0 and a variance of 1."""
        for start in range(0, self.rows, _BLOCK):
            self._check()
            rows = slice(start, start + _BLOCK)
            yield rows, (self._matrix[rows] - self.means) * self.factors

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """The least-squares fit of a value for each row, by these columns and an intercept."""
        sums = sum(values[rows] @ block for rows, block in self.blocks())
        weights = self.directions @ (sums @ self.directions / (self.variances * self.rows))
        return np.concatenate([block @ weights for _, block in self.blocks()]) + values.mean()

    def leverages(self) -> np.ndarray:
        """For each row, from 0 to 1, how nearly some combination of the columns picks it out from all others."""
        whiten = self.directions / np.sqrt(self.variances)
        return np.concatenate([1 + np.square(block @ whiten).sum(axis=1) for _, block in self.blocks()]) / self.rows


class Part:
    """One party's part of the model while it is fitted, as a `point` with a coordinate for each whitened column.

    `curvatures` holds the loss's second derivative at each row, or one guess for all rows. The objective is the sum
    of the rows' losses, plus `penalty` times half the squared weights of the scaled columns.
    """

    def __init__(self, design: Design, curvatures: np.ndarray | float, penalty: float, *, intercept: bool) -> None:
        self._means, self._factors, self._rows = design.means, design.factors, design.rows
        width, rank = design.directions.shape
        # A last column of ones serves the intercept. The partner leaves that direction out.
        span = np.block([[design.directions, np.zeros((width, 1))], [np.zeros((1, rank)), 1]])[:, : rank + intercept]
        curvatures = np.broadcast_to(curvatures, design.rows)
        self._penalties = np.append(np.full(width, penalty), 0)
        hessian = np.diag(self._penalties)
        for rows, block in _with_ones(design):
            hessian += (block.T * curvatures[rows]) @ block
        sizes, axes = np.linalg.eigh(span.T @ hessian @ span / curvatures.sum())
        # Flat directions stay as columns of zeros, so that the number of sums does not show the rank.
        self._basis = np.zeros((width + 1, width + intercept))
        self._basis[:, : rank + intercept] = span @ axes / np.sqrt(np.maximum(sizes, _FLAT))
        self.columns = np.empty((width + intercept, design.rows), np.float32)
        for rows, block in _with_ones(design):
            self.columns[:, rows] = self._basis.T @ block.T
        self.point = np.zeros(width + intercept)

    def scores(self, point: np.ndarray) -> np.ndarray:
        return (point.astype(np.float32) @ self.columns).astype(np.float64)

    def penalty_gradient(self, point: np.ndarray) -> np.ndarray:
        return self._basis.T @ (self._penalties * (self._basis @ point)) / self._rows

    def weights(self) -> tuple[np.ndarray, float]:
        """At `point`: each encoded column's weight in the table's own units, and the intercept."""
        scaled = self._basis @ self.point
        weights = scaled[:-1] * self._factors
        return weights, float(scaled[-1] - weights @ self._means)


def _with_ones(design: Design) -> Iterator[tuple[slice, np.ndarray]]:
    for rows, block in design.blocks():
        yield rows, np.column_stack([block, np.ones(len(block))])
