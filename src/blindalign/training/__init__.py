"""Fit one model to several parties' data without pooling it, and apply the model to new rows.

Names load on first use, so that the command line can list the models without importing NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindalign.training.api import Coordinator, join, join_with, predict
    from blindalign.training.by_row.learners import Learner
    from blindalign.training.columns.pooling import Scaling
    from blindalign.training.models.model import Model
    from blindalign.training.result import Result

__all__ = ["Coordinator", "Learner", "Model", "Result", "Scaling", "join", "join_with", "predict"]
_HOMES = {
    **dict.fromkeys(("Coordinator", "join", "join_with", "predict"), "api"),
    "Learner": "by_row.learners",
    "Result": "result",
    "Scaling": "columns.pooling",
    "Model": "models.model",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
