"""The options that only training has. Light to import."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from blindalign.options import checks
from blindalign.options.checks import Expected, OneOf, Several
from blindalign.options.declaring import Option
from blindalign.options.tables import Place, ReportKeywords

DEFAULT_ROUNDS = 1000
MOST_ROUNDS = 100_000
_LONGEST_CLASS = 256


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


ModelKind = Annotated[str, Option("Model", OneOf(("logistic", "linear")), None, "The model to fit.")]
Label = Annotated[str | int, Option("Model", _column, "COLUMN", "The column to predict.")]


class RoundsKeywords(TypedDict, total=False):
    rounds: Annotated[
        int | None, Option("Model", checks.whole(1, MOST_ROUNDS), "N", "The most rounds to run.", DEFAULT_ROUNDS)
    ]


class InitKeywords(TypedDict, total=False):
    init: Annotated[
        Any, Option("Model", lambda model: model, "M.json", "A base model to start from. All parties see it.")
    ]


class ColumnKeywords(TypedDict, total=False):
    ignore: Annotated[
        str | int | Sequence[str | int] | None,
        Option("Model", Several(_column, ordered=False), "COLUMN", "A column that is no feature, such as a key.", ()),
    ]
    classes: Annotated[
        str | Sequence[Any] | None,
        Option("Model", _classes, "NEGATIVE,POSITIVE", "The two labels of a logistic model. Default: 0,1."),
    ]


class ModelFileKeywords(ReportKeywords, total=False):
    out: Annotated[Place | None, Option("Output", checks.path, "M.json", "Where the model goes.")]
