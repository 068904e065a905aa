"""The options that only training has. Light to import."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from blindalign.options import checks
from blindalign.options.checks import Expected, OneOf, Several
from blindalign.options.declaring import Option
from blindalign.options.tables import Place, ReportKeywords
from blindalign.training.columns.keywords import CellKeywords as CellKeywords
from blindalign.training.models import KINDS

DEFAULT_ROUNDS = 1000
MOST_ROUNDS = 100_000
MOST_HOLDOUT = 0.9
_LONGEST_CLASS = 256
_MODELS = " ".join(f"{kind.name}: {kind.summary}." for kind in KINDS.values())


def _column(name: Any) -> str:
    """Unlike a key's column, one that training ignores may have no name."""
    return "" if isinstance(name, str) and not name else checks.name(name)


def _classes(classes: Any) -> tuple[str, str]:
    parts = classes.split(",") if isinstance(classes, str) else classes if isinstance(classes, list | tuple) else []
    names = [str(part).strip() for part in parts]
    values = {checks.number(name) if math.isfinite(checks.number(name)) else name for name in names}
    if len(names) != 2 or len(values) != 2 or not all(0 < len(name) <= _LONGEST_CLASS for name in names):
        raise Expected("two different labels, as NEGATIVE,POSITIVE")
    return names[0], names[1]


def _fraction(value: Any) -> float:
    if not 0 <= checks.number(value) <= MOST_HOLDOUT:
        raise Expected(f"a fraction from 0 to {MOST_HOLDOUT}, such as 0.2")
    return checks.number(value)


ModelKind = Annotated[str | None, Option("Model", OneOf(KINDS), None, f"What to predict. {_MODELS}")]
Label = Annotated[str | int | None, Option("Model", _column, "COLUMN", "The column to predict.")]


class RoundsKeywords(TypedDict, total=False):
    rounds: Annotated[
        int | None, Option("Model", checks.whole(1, MOST_ROUNDS), "N", "The most rounds to run.", DEFAULT_ROUNDS)
    ]


class HoldoutKeywords(TypedDict, total=False):
    holdout: Annotated[
        float | None,
        Option(
            "Model",
            _fraction,
            "FRACTION",
            "The share of rows kept out of training, to measure the model. Default: 0 by row, 0.2 by column.",
        ),
    ]


class InitKeywords(TypedDict, total=False):
    init: Annotated[
        Any, Option("Model", lambda model: model, "M.json", "A base model to start from. All parties see it.")
    ]


class ColumnKeywords(CellKeywords, total=False):
    category: Annotated[
        str | int | Sequence[str | int] | None,
        Option("Model", Several(_column, ordered=False), "COLUMN", "A column whose values are categories.", ()),
    ]
    ignore: Annotated[
        str | int | Sequence[str | int] | None,
        Option("Model", Several(_column, ordered=False), "COLUMN", "A column that is no feature, such as a key.", ()),
    ]
    classes: Annotated[
        str | Sequence[Any] | None,
        Option("Model", _classes, "NEGATIVE,POSITIVE", "The two labels of a model with classes. Default: 0,1."),
    ]


class ModelFileKeywords(ReportKeywords, total=False):
    out: Annotated[Place | None, Option("Output", checks.location, "M.json", "Where the model goes.")]
