"""The ways to take part in training: as the coordinator, with a table, or with a learner of one's own."""

import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from blindalign.errors import InputError
from blindalign.options import checks
from blindalign.options.declaring import Option, documented
from blindalign.options.network import Address, ListeningKeywords, WaitingKeywords
from blindalign.options.resources import EngineKeywords, ThreadKeywords
from blindalign.options.tables import Place, ReadKeywords, ReportKeywords
from blindalign.party.roles import Centre, alone, visiting
from blindalign.progress import Progress
from blindalign.training.options import (
    CellKeywords,
    ColumnKeywords,
    HoldoutKeywords,
    InitKeywords,
    Label,
    ModelFileKeywords,
    ModelKind,
    RoundsKeywords,
)

if TYPE_CHECKING:
    import numpy as np

    from blindalign.training.by_row.learners import Learner
    from blindalign.training.models.model import Model
    from blindalign.training.result import Result


class CoordinatorKeywords(ListeningKeywords, WaitingKeywords, ThreadKeywords, ReportKeywords):
    pass


class TrainKeywords(InitKeywords, HoldoutKeywords, RoundsKeywords, ModelFileKeywords):
    pass


class AverageKeywords(RoundsKeywords, ReportKeywords):
    pass


class JoinKeywords(ColumnKeywords, InitKeywords, ModelFileKeywords, WaitingKeywords, ReadKeywords, EngineKeywords):
    pass


class PredictKeywords(ReadKeywords, CellKeywords, ReportKeywords, total=False):
    out: Annotated[
        Place | None,
        Option("Output", checks.location, "FILE", "Where the scored rows go. The format follows the extension."),
    ]


class JoinWithKeywords(WaitingKeywords, ReportKeywords):
    pass


class Coordinator(Centre):
    """Admits two or more guests, chooses the model and adds up their masked uploads. It holds no table."""

    _coordinator = True

    @documented
    def __init__(
        self,
        guests: Sequence[str] | None = None,
        address: Address = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[CoordinatorKeywords],
    ) -> None:
        """Open the port, for one run."""
        super().__init__(guests, address, progress, options)

    @documented
    def train(self, model: ModelKind, **options: Unpack[TrainKeywords]) -> "Result":
        """Fit a built-in model to the guests' tables. `init` is a Model or its file."""
        with self._serving(Coordinator.train, {"model": model, **options}, options.get("init")) as party:
            from blindalign.training.by_row import parties

            return parties.lead(party)

    @documented
    def average(
        self, *, init: "Sequence[np.ndarray] | None" = None, tolerance: float = 1e-4, **options: Unpack[AverageKeywords]
    ) -> "Result":
        """Average the guests' own learners, until a round moves the model by at most `tolerance` times its length."""
        with self._serving(Coordinator.average, options) as party:
            if not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
                raise InputError("The tolerance must be a number, 0 or above.")
            from blindalign.training.by_row import own_models

            return own_models.lead(party, float(tolerance), init)


@documented
def join(
    invite: str, table: Any, label: Label, *, progress: Progress | None = None, **options: Unpack[JoinKeywords]
) -> "Result":
    """Train the coordinator's built-in model on every column of `table` but `label` and `ignore`."""
    with visiting(join, invite, {"label": label, **options}, progress, table, options.get("init")) as party:
        from blindalign.training.by_row import parties

        return parties.follow(party, table)


@documented
def join_with(
    invite: str,
    learner: "Learner",
    *,
    init: "Sequence[np.ndarray] | None" = None,
    scale: Any = None,
    progress: Progress | None = None,
    **options: Unpack[JoinWithKeywords],
) -> "Result":
    """Train a learner of your own, which ends up with the final parameters.

    `init` uploads a base model, unmasked. `scale`, the local rows as a 2-D array, asks for `learner.set_scaling`
    to be given their columns' pooled means and spreads.
    """
    with visiting(join_with, invite, options, progress) as party:
        members = ("rows", "get_parameters", "set_parameters", "train")
        if missing := [name for name in members if not hasattr(learner, name)]:
            raise InputError(f"The learner lacks {', '.join(missing)}.", "See blindalign.training.Learner.")
        from blindalign.training.by_row import own_models

        return own_models.follow(party, learner, init, scale)


@documented
def predict(
    model: "Model | Place", table: Any, *, progress: Progress | None = None, **options: Unpack[PredictKeywords]
) -> "np.ndarray":
    """For each row, a linear model's prediction, or the probability of the second class. It needs no network.

    `model` is a Model or its file. `out` also writes the rows, each followed by its prediction.
    """
    with alone(predict, options, progress, table, model) as worker:
        from blindalign.training.prediction import apply

        return apply(worker, model, table)
