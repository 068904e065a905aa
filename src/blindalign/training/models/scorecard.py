"""A scorecard: logistic regression on each column's weight of evidence, shown as points. See `models.Rules`.

A row's points are the base points plus those of its bin in each column. More points mean that the second class, such
as default, is less likely.
"""

import math
from itertools import pairwise
from typing import Any

from blindalign.training.columns.encoder import Bins
from blindalign.training.models import Weighted
from blindalign.training.models.logistic import PENALTY, QUADRATIC, errors_and_loss, first_score, has_converged, predict

__all__ = ["PENALTY", "QUADRATIC", "describe", "errors_and_loss", "first_score", "has_converged", "notes", "predict"]

_ANCHOR_POINTS, _ANCHOR_ODDS, _POINTS_TO_DOUBLE = 600, 50, 20
_POINTS_A_UNIT = _POINTS_TO_DOUBLE / math.log(2)


def base_points(model: Weighted) -> float:
    """The points of a row whose bins all have a weight of evidence of 0."""
    return _ANCHOR_POINTS - _POINTS_A_UNIT * (model.intercept + math.log(_ANCHOR_ODDS))


def describe(model: Weighted) -> list[dict[str, Any]]:
    described = []
    for column, weight in zip(model.encoder.columns, model.coef, strict=True):
        assert isinstance(column, Bins)
        bins = [
            {"bin": name, "rows": rows, "weight_of_evidence": evidence, "points": _points(weight * evidence)}
            for name, rows, evidence in zip(_bin_names(column), column.rows, column.evidence, strict=True)
        ]
        described.append({"name": column.name, "information_value": column.information_value, "bins": bins})
    return described


def notes(model: Weighted) -> list[str]:
    return [
        f"A row's points are {base_points(model):.1f} plus those of its bins. At {_ANCHOR_POINTS} points the odds are "
        f"{_ANCHOR_ODDS} to 1 against the second class, and every {_POINTS_TO_DOUBLE} more double them."
    ]


def _points(score: float) -> float:
    return round(-_POINTS_A_UNIT * score, 1) + 0.0


def _bin_names(column: Bins) -> list[str]:
    names = column.values or []
    if column.edges is not None:
        edges = _shown(column.edges)
        between = [f"{low} to {high}" for low, high in pairwise(edges)]
        names = [f"up to {edges[0]}", *between, f"above {edges[-1]}"] if edges else ["any number"]
    return names + ["(empty)"] * column.marks_empty + ["(other values)"] * column.marks_rare


def _shown(edges: list[float]) -> list[str]:
    """In full, but for the half of a ninth decimal place that ends an edge among unrounded numbers."""
    short = [f"{round(edge, 7) + 0.0:,.15g}" for edge in edges]
    return short if len(set(short)) == len(short) else [f"{edge:,}" for edge in edges]
