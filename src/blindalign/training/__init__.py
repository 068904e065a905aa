"""Fit one model to several parties' data without pooling it, and apply the model to new rows.

Names load on first use, so that the command line can list the models without importing NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindalign.training.api import Coordinator, join, join_with, predict
    from blindalign.training.by_column.api import Host, score
    from blindalign.training.by_column.halves import Half
    from blindalign.training.by_column.rehearsal import rehearse_scoring
    from blindalign.training.by_column.results import Scores, Trained
    from blindalign.training.by_row.learners import Learner
    from blindalign.training.columns.pooling import Scaling
    from blindalign.training.models.model import Model
    from blindalign.training.rehearsal import rehearse
    from blindalign.training.result import Result

__all__ = [
    "Coordinator",
    "Half",
    "Host",
    "Learner",
    "Model",
    "Result",
    "Scaling",
    "Scores",
    "Trained",
    "join",
    "join_with",
    "predict",
    "rehearse",
    "rehearse_scoring",
    "score",
]
_HOMES = {
    **dict.fromkeys(("Coordinator", "join", "join_with", "predict"), "api"),
    **dict.fromkeys(("Host", "score"), "by_column.api"),
    **dict.fromkeys(("Scores", "Trained"), "by_column.results"),
    "Half": "by_column.halves",
    "Learner": "by_row.learners",
    "Model": "models.model",
    "Result": "result",
    "Scaling": "columns.pooling",
    "rehearse": "rehearsal",
    "rehearse_scoring": "by_column.rehearsal",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
