"""Measures a model on all held-out rows from masked sums, and on each guest's own beside its model alone."""

from typing import Any

import numpy as np

from blindalign.training.by_row.examples import Examples
from blindalign.training.by_row.rounds import LEAST_ROWS
from blindalign.training.columns.cuts import find_cuts
from blindalign.training.columns.fitting import bin_sizes
from blindalign.training.columns.pooling import Pool, Sums
from blindalign.training.evaluation import from_counts, measure
from blindalign.training.models.model import Model

#: The scores go into bins, so that none is shown alone. The AUC counts the rows of one bin as tied.
_MOST_BINS, _LEAST_BIN_ROWS = 200, 10
_SCORES = "the held-out scores"


def measure_pooled(model: Model, held: Examples, pool: Pool, notes: list[str]) -> dict[str, Any]:
    """The report's `holdout_rows`, and its `auc`, `ks` and `roc`, or `r2`. Adds a note if there can be none."""
    (rows,) = pool.count(np.array([len(held.labels)])).tolist()
    if not rows:
        notes.append(f"The held-out rows give no pooled figure, as no guest has {LEAST_ROWS} of them.")
        return {"holdout_rows": 0}
    scores = held.scores(model)
    found = _ranking(scores, held.labels, pool) if model.kind.has_classes else _fit(scores, held.labels, pool)
    if not found:
        notes.append("The held-out rows give no pooled figure, as they all have the same label.")
    return {"holdout_rows": rows} | found


def measure_own(model: Model, alone: Model | None, held: Examples, notes: list[str]) -> dict[str, Any]:
    """The same figures on this guest's held-out rows, for the joint model and for its model `alone`. None is sent."""
    metrics: dict[str, Any] = {"own_holdout_rows": len(held.labels)}
    for whose, each in (("own", model), ("alone", alone)):
        if each:
            figures = measure(model.kind, held.scores(each), held.labels)
            metrics |= {f"{name}_{whose}": value for name, value in figures.items()}
    if len(metrics) == 1:
        notes.append("This party's own held-out rows give no figure, as they do not differ in their label.")
    elif not alone:
        notes.append("There is no model of this party alone, as its training rows all have the same label.")
    return metrics


def _ranking(scores: np.ndarray, labels: np.ndarray, pool: Pool) -> dict[str, Any]:
    scaling, counts = pool.moments(Sums([scores[:, None]], [_SCORES]))
    (edges,) = find_cuts([np.sort(scores)], scaling, counts, pool, _MOST_BINS, _LEAST_BIN_ROWS)
    own = [bin_sizes(np.sort(scores[labels == label]), edges) for label in (0, 1)]
    return from_counts(*np.split(pool.count(np.concatenate(own)), 2))


def _fit(scores: np.ndarray, labels: np.ndarray, pool: Pool) -> dict[str, Any]:
    scaling, _ = pool.moments(Sums([np.column_stack([scores - labels, labels])], [_SCORES, "the held-out labels"]))
    (bias, _), (error_spread, label_spread) = scaling.means.tolist(), scaling.spreads.tolist()
    return {"r2": 1 - (bias**2 + error_spread**2) / label_spread**2} if label_spread else {}
