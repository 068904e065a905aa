"""Least squares, as scikit-learn's LinearRegression. The members are those of `models.Rules`."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from blindalign.training.models.model import Model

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


def describe(model: "Model") -> list[dict[str, Any]]:
    return [{"name": name, "weight": weight} for name, weight in zip(model.features, model.coef, strict=True)]


def notes(model: "Model") -> list[str]:
    return []
