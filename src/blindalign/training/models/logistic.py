"""Logistic regression, as scikit-learn's StandardScaler and LogisticRegression with C=1. See `models.Rules`."""

import math

import numpy as np

from blindalign.training.models.linear import describe, notes

__all__ = ["PENALTY", "QUADRATIC", "describe", "errors_and_loss", "first_score", "has_converged", "notes", "predict"]

PENALTY = 1.0
QUADRATIC = False
#: Masked sums cannot tell a smaller gradient from their own rounding.
_RESOLUTION = 3e-11


def predict(scores: np.ndarray) -> np.ndarray:
    """The logistic function, without overflow."""
    return np.exp(-np.logaddexp(0, -scores))


def first_score(mean_label: float) -> float:
    return math.log(mean_label / (1 - mean_label))


def errors_and_loss(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    signs = 1 - 2 * labels
    wrongness = scores * signs
    odds = np.exp(-np.abs(wrongness))
    errors = signs * np.where(wrongness > 0, 1, odds) / (1 + odds)
    return errors, float(np.log1p(odds).sum() + np.maximum(wrongness, 0).sum())


def has_converged(gradient: np.ndarray, loss: float, rows: int) -> bool:
    """The gradient must be small beside the loss, since with a rare class both are tiny from the start.

    The penalty also bounds how much lower the loss could go along a direction that is nearly flat.
    """
    steepest, could_gain = np.abs(gradient).max(), rows * float(gradient @ gradient) / (2 * PENALTY)
    return bool(steepest <= _RESOLUTION or (steepest <= 1e-6 * min(1, 4 * loss) and could_gain <= 1e-4 * loss))
