"""What training and scoring by column give back in Python."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from blindalign.reports import Report

if TYPE_CHECKING:
    import numpy as np

    from blindalign.training.by_column.halves import Half


@dataclass(frozen=True)
class Trained:
    """One party's outcome of training. The held-out figures are in `report.metrics`, at the party with the label."""

    report: Report = field(repr=False)
    #: This party's half of the model, which scoring takes.
    half: "Half" = field(repr=False)

    @property
    def converged(self) -> bool:
        """False if the fit stopped before the weights had settled."""
        return bool(self.report.converged)


@dataclass(frozen=True)
class Scores:
    """One party's outcome of scoring. The party without the label gets only the report."""

    report: Report = field(repr=False)
    #: For each row of the table in its own order: the prediction, or the probability of the second class.
    values: "np.ndarray | None" = field(default=None, repr=False)
    #: Whether the partner had the row. The others were scored with this party's own model.
    both: "np.ndarray | None" = field(default=None, repr=False)
