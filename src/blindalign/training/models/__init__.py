"""The table of the kinds of model. Light to import, so that the command line can list them.

To add a kind, write one module here with the members of `Rules`, and give it a line in `KINDS`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from blindalign.errors import InputError, spell

if TYPE_CHECKING:
    import numpy as np

    from blindalign.training.columns.encoder import Encoder


class Weighted(Protocol):
    """What a kind sees of a fitted Model."""

    @property
    def encoder(self) -> "Encoder": ...
    @property
    def coef(self) -> list[float]: ...
    @property
    def intercept(self) -> float: ...


class Rules(Protocol):
    """What the module of a kind defines. A row's score is the intercept plus its weighted features."""

    #: The loss over all rows is charged this times half the sum of the squared weights of the scaled features.
    PENALTY: float
    #: Whether the loss is a parabola in the scores. Its features are then made uncorrelated, which solves it at once.
    QUADRATIC: bool

    def predict(self, scores: "np.ndarray") -> "np.ndarray":
        """The predicted label, or the probability of the second class."""

    def first_score(self, mean_label: float) -> float:
        """The best score for all rows alike, from which training starts."""

    def errors_and_loss(self, scores: "np.ndarray", labels: "np.ndarray") -> "tuple[np.ndarray, float]":
        """The slope of each row's loss in its score, and the sum of the losses."""

    def has_converged(self, gradient: "np.ndarray", loss: float, rows: int) -> bool:
        """Judge the gradient of the mean loss, penalty included."""

    def describe(self, model: Weighted) -> list[dict[str, Any]]:
        """The report's `columns`."""

    def notes(self, model: Weighted) -> list[str]:
        """Sentences that tell how to read those."""


@dataclass(frozen=True)
class Kind:
    #: Also the name of its module.
    name: str
    summary: str
    #: Whether the label is one of two classes, and not a number.
    has_classes: bool
    #: Whether each column is replaced by the weight of evidence of its bin.
    binned: bool = False

    @property
    def rules(self) -> Rules:
        return cast(Rules, import_module(f"{__name__}.{self.name}"))


KINDS = {
    kind.name: kind
    for kind in (
        Kind("logistic", "the probability of one of two classes", has_classes=True),
        Kind("linear", "a number", has_classes=False),
        Kind("scorecard", "that probability from points for each column's bin", has_classes=True, binned=True),
    )
}


def kind_of(name: object) -> Kind:
    """The kind that a user named."""
    if not isinstance(name, str) or name not in KINDS:
        *others, last = (spell("model", known) for known in KINDS)
        raise InputError(f"Choose the model with {', '.join(others)} or {last}.")
    return KINDS[name]
