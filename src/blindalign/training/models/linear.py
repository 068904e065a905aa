"""Least squares, as scikit-learn's LinearRegression. The members are those of `models.Rules`."""

from typing import Any

import numpy as np

from blindalign.training.models import Weighted

PENALTY = 0.0
QUADRATIC = True


def predict(scores: np.ndarray) -> np.ndarray:
    return scores


def first_score(mean_label: float) -> float:
    return mean_label


def errors_and_loss(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    errors = scores - labels
    return errors, float(errors @ errors) / 2


def has_converged(gradient: np.ndarray, loss: float, rows: int) -> bool:
    """Among uncorrelated features of spread 1, the gradient is the very distance to the optimum."""
    return bool(np.abs(gradient).max() <= 1e-9)


def describe(model: Weighted) -> list[dict[str, Any]]:
    return [{"name": name, "weight": weight} for name, weight in zip(model.encoder.features, model.coef, strict=True)]


def notes(model: Weighted) -> list[str]:
    return []
