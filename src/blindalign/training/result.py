"""What a training run returns."""

from dataclasses import dataclass, field

import numpy as np

from blindalign.reports import Report
from blindalign.training.columns.pooling import Scaling
from blindalign.training.models.model import Model


@dataclass(frozen=True)
class Result:
    """The outcome of training by row. It is the same at every party, but for the report."""

    report: Report = field(repr=False)
    #: The pooled count of training rows, and the features' means and spreads. A built-in model's label comes last.
    scaling: Scaling = field(repr=False)
    #: A built-in model.
    model: Model | None = None
    #: The final parameters of a learner of the user's own.
    parameters: list[np.ndarray] | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        """False if the run reached its limit of rounds first."""
        return bool(self.report.converged)
