"""How well a model does on rows that it was not trained on, and the model of one party alone that it has to beat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blindalign.training.columns.cells import Cells
from blindalign.training.columns.names import Classes
from blindalign.training.columns.pooling import Pool
from blindalign.training.fitting.regression import Regression, encode
from blindalign.training.models import Kind
from blindalign.training.models.model import Model

#: The most points of a ROC curve, besides its ends.
ROC_POINTS = 100
_MOST_ROUNDS = 1000


def held_out(rows: int, fraction: float) -> np.ndarray:
    """A mask that marks this fraction of the rows, evenly spaced: for 0.2 the fifth, the tenth and so on."""
    parts = round(fraction * 10**9)
    return np.diff(np.arange(rows + 1) * parts // 10**9) > 0


def measure(kind: Kind, scores: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """`auc`, `ks` and `roc` for a model with classes, or else `r2`. Nothing if all labels are the same."""
    if not len(labels) or labels.min() == labels.max():
        return {}
    if not kind.has_classes:
        return {"r2": float(1 - np.mean((scores - labels) ** 2) / labels.var())}
    distinct, places = np.unique(scores, return_inverse=True)
    return from_counts(*(np.bincount(places[labels == label], minlength=len(distinct)) for label in (0, 1)))


def from_counts(negatives: np.ndarray, positives: np.ndarray) -> dict[str, Any]:
    """`auc`, `ks` and `roc` from each class's rows in bins of rising score. The rows of one bin count as tied."""
    if not (negatives.sum() and positives.sum()):
        return {}
    false, true = (np.append(0, np.cumsum(counts[::-1])) / counts.sum() for counts in (negatives, positives))
    shown = np.unique((false + true).searchsorted(np.linspace(0, 2, ROC_POINTS + 1)))
    return {
        "auc": float(np.trapezoid(true, false)),
        "ks": float(np.abs(true - false).max()),
        "roc": np.column_stack([false, true])[shown].round(6).tolist(),
    }


def fit_alone(kind: Kind, cells: Cells | Sequence[Cells], labels: np.ndarray, classes: Classes | None = None) -> Model:
    """The model that this party could fit without anyone else. With classes, `labels` must hold both."""
    blocks = [cells] if isinstance(cells, Cells) else cells
    copies = [Cells(block.names, block.values.copy(order="F"), block.texts) for block in blocks]
    encoded = encode(kind, copies, labels, "label", Pool())
    regression = Regression(kind, encoded, Pool())
    solver, rounds, converged = regression.solver(None), 0, False
    while not converged and rounds < _MOST_ROUNDS:
        regression.set_parameters([solver.proposal])
        loss = regression.train()
        rounds, converged = rounds + 1, solver.update(regression.get_parameters()[0], loss)
    coef, intercept = regression.unscale(regression.weights(solver.model))
    return Model.of(kind.name, encoded.encoder, coef, intercept, classes, rounds, converged)
