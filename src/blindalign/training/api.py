"""The public calls of training: coordinate, join with a table or with a learner of one's own, and predict."""

import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack, overload

from blindalign.errors import InputError, spell
from blindalign.options import checks
from blindalign.options.declaring import Checked, Option, documented, options_of
from blindalign.options.keys import Key
from blindalign.options.network import Address, ListeningKeywords, WaitingKeywords
from blindalign.options.resources import EngineKeywords, ThreadKeywords
from blindalign.options.tables import Place, ReadKeywords, ReportKeywords
from blindalign.party.roles import Centre, alone, visiting
from blindalign.progress import Progress
from blindalign.training.by_column import api as by_column
from blindalign.training.by_column.results import Trained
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


class ByRowKeywords(ColumnKeywords, InitKeywords, ModelFileKeywords, WaitingKeywords, ReadKeywords, EngineKeywords):
    pass


class JoinKeywords(InitKeywords, by_column.JoinKeywords):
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


@overload
def join(
    invite: str, table: Any, label: Label, *, progress: Progress | None = None, **options: Unpack[ByRowKeywords]
) -> "Result": ...


@overload
def join(
    invite: str,
    table: Any,
    label: Label = None,
    *,
    key: Key,
    progress: Progress | None = None,
    **options: Unpack[by_column.JoinKeywords],
) -> Trained: ...


@documented
def join(
    invite: str,
    table: Any,
    label: Label = None,
    *,
    key: Key = None,
    progress: Progress | None = None,
    **options: Unpack[JoinKeywords],
) -> "Result | Trained":
    """Train as a guest, on every column of `table` but `label` and `ignore`.

    A `Coordinator`'s guests have the same columns, and each gives `label`. A `Host` and its guest have different
    columns about the same people: both give `key`, and one of them `label`.
    """
    given = {"label": label, "key": key, **options}
    with visiting(join, invite, given, progress, table, options.get("init")) as party:
        if "key" in party.options:
            refuse_by_row(party.options, "init")
            return by_column.take_part(party, table)
        if chosen := [name for name in ("model", "holdout") if name in party.options]:
            cure = f"Leave it out or, if the parties have different columns, give {spell('key')}."
            raise InputError(f"Among parties with the same columns, the coordinator chooses {spell(chosen[0])}.", cure)
        refuse_by_column(party.options, ByRowKeywords)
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


def refuse_by_row(options: Checked, *names: str) -> None:
    """For a call with a key: refuse those of its options that serve only training by row."""
    if given := [name for name in names if name in options]:
        cause = f"{spell(given[0])} serves parties with the same columns, and {spell('key')} those with different ones."
        raise InputError(cause, "Leave one of them out.")


def refuse_by_column(options: Checked, allowed: type) -> None:
    """For a call without a key: refuse every option but the `allowed` keywords and the label."""
    if given := [name for name in options if name != "label" and name not in options_of(allowed)]:
        raise InputError(
            f"{spell(given[0])} serves only training across different columns.", f"Add {spell('key')}, or leave it out."
        )
