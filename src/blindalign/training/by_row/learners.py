"""The interface between the rounds and any model."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from blindalign.errors import InputError

Shapes = list[tuple[int, ...]]

MOST_PARAMETERS = 1 << 28
MOST_ARRAYS = 10_000
MOST_DIMENSIONS = 16


class Learner(Protocol):
    """A model and one party's rows. Each round calls `set_parameters`, `train` and `get_parameters`, in that order.

    A learner that asks for pooled scaling also has `set_scaling(scaling)`, which is called once, before the rounds.
    """

    @property
    def rows(self) -> int:
        """The number of local rows: this party's weight in the mean."""

    def get_parameters(self) -> Sequence[np.ndarray]:
        """Arrays of the same shapes at every party and in every round."""

    def set_parameters(self, parameters: list[np.ndarray]) -> None:
        """Take the global model: float64 arrays, which the learner may keep and change."""

    def train(self) -> float:
        """Improve the parameters on the local rows, and return the mean loss on them."""


def flatten(parameters: Any, what: str) -> tuple[np.ndarray, Shapes]:
    """A list of arrays as one float64 vector, which may share their memory, and their shapes."""
    arrays = [np.asarray(array) for array in parameters] if isinstance(parameters, list | tuple) else []
    if not arrays or any(array.dtype.kind not in "biuf" for array in arrays):
        raise InputError(f"{what} must be a list of NumPy arrays of real numbers.")
    shapes = [array.shape for array in arrays]
    if not within_limits(shapes):
        limits = f"1 to {MOST_PARAMETERS:,} numbers in at most {MOST_ARRAYS:,} arrays, none of them empty"
        raise InputError(f"{what} must have {limits}.")
    if len(arrays) == 1:
        return np.ascontiguousarray(arrays[0], np.float64).ravel(), shapes
    return np.concatenate(arrays, axis=None, dtype=np.float64), shapes


def unflatten(vector: np.ndarray, shapes: Shapes) -> list[np.ndarray]:
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]


def size_of(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def within_limits(shapes: Shapes) -> bool:
    proper = all(len(shape) <= MOST_DIMENSIONS and min(shape, default=1) > 0 for shape in shapes)
    return proper and len(shapes) <= MOST_ARRAYS and 0 < size_of(shapes) <= MOST_PARAMETERS
