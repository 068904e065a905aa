"""A fitted model, in its table's own units."""

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from blindalign.errors import InputError
from blindalign.training.columns.cells import Cells
from blindalign.training.columns.encoder import Bins, Column, Encoder, Number
from blindalign.training.columns.names import DEFAULT_CLASSES, MOST_FEATURES, Classes
from blindalign.training.models import KINDS, Kind, files

if TYPE_CHECKING:
    from blindalign.party.participant import Worker

#: Version 1 has plain columns as its features. Version 2 adds `columns`, which an older program would ignore.
_VERSIONS = (1, 2)


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """A row's score is `intercept` plus the sum of `coef` times its `features`.

    That is a linear model's prediction, and otherwise the log-odds of the second of its `classes`.
    """

    format: str = files.FORMAT
    version: int = 1
    #: The name of its kind.
    model: str
    features: list[str]
    coef: list[float]
    intercept: float
    classes: Classes | None = None
    #: How the run that made it ended.
    rounds: int | None = None
    converged: bool | None = None
    #: In version 1, what an empty cell of each feature counts as. Without them, an empty cell cannot be scored.
    means: list[float] | UnsetType = UNSET
    #: In version 2, how the table's columns become the features.
    columns: list[Column] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.model not in KINDS:
            raise InputError(f"The model must be one of: {', '.join(KINDS)}.")
        if (self.columns is UNSET) != (self.version == 1):
            raise InputError("A model of version 2 has columns, and one of version 1 has none.")
        if len(self.features) > MOST_FEATURES or (self.version == 1 and not self.features):
            raise InputError(f"A model needs 1 to {MOST_FEATURES:,} features.")
        for name, numbers in (("coef", self.coef), ("means", self.means)):
            if numbers is not UNSET and len(numbers) != len(self.features):
                counts = f"{len(self.features)} features but {len(numbers)} numbers in {name}"
                raise InputError(f"The model has the wrong shape: {counts}.")
        columns = self.encoder.columns
        if len({column.name for column in columns}) < len(columns):
            raise InputError("The model names a feature twice.")
        binned = [isinstance(column, Bins) for column in columns]
        if self.encoder.features != list(self.features) or binned != [self.kind.binned] * len(columns):
            raise InputError("The model's features are not those that its kind and its columns give.")
        if not np.isfinite([*self.coef, self.intercept]).all():
            raise InputError("The model holds a number that is not finite.")

    @classmethod
    def of(
        cls,
        kind: str,
        encoder: Encoder,
        coef: Sequence[float] | np.ndarray,
        intercept: float,
        classes: Classes | None = None,
        rounds: int | None = None,
        converged: bool | None = None,
    ) -> Self:
        """The model with these weights for the encoder's features, in the oldest version that can hold it."""
        encoding: dict[str, Any] = {"version": 2, "columns": encoder.columns}
        if encoder.columns and encoder.is_plain:
            encoding = {"means": [column.mean for column in encoder.columns if isinstance(column, Number)]}
        return cls(
            model=kind,
            features=encoder.features,
            coef=[float(weight) for weight in coef],
            intercept=float(intercept),
            classes=(classes or DEFAULT_CLASSES) if KINDS[kind].has_classes else None,
            rounds=rounds,
            converged=converged,
            **encoding,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model's JSON file."""
        return files.load(path, cls, files.FORMAT, _VERSIONS)

    @classmethod
    def given(cls, model: object, worker: "Worker | None" = None) -> Self:
        """A model that a user passed, as itself or as its file, which `worker` then names in its report."""
        if isinstance(model, cls):
            return model
        if not isinstance(model, str | os.PathLike):
            raise InputError("A model must be a Model, or the path of a model's JSON file.")
        return files.load(model, cls, files.FORMAT, _VERSIONS, worker)

    def to_json(self) -> bytes:
        return files.to_json(self)

    @property
    def kind(self) -> Kind:
        return KINDS[self.model]

    @property
    def encoder(self) -> Encoder:
        if self.columns is not UNSET:
            return Encoder(self.columns)
        means = [math.nan] * len(self.features) if self.means is UNSET else self.means
        return Encoder([Number(name, mean) for name, mean in zip(self.features, means, strict=True)])

    def scores(self, cells: Cells) -> np.ndarray:
        """Each row's score. It is not finite where a value is too large, or is empty and the model has no mean."""
        is_ready = self.columns is UNSET and list(cells.names) == self.features and not np.isnan(cells.values).any()
        with np.errstate(all="ignore"):
            return (cells.values if is_ready else self.encoder.encode(cells)) @ np.array(self.coef) + self.intercept

    def describe(self) -> list[dict[str, Any]]:
        """Each feature's weight or, for a scorecard, each column's information value and bins: a report's `columns`."""
        return self.kind.rules.describe(self)
