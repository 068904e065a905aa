"""One party's half of a model that was trained across different columns, and its file: versioned JSON."""

import os
from typing import Annotated, Any, Self

import msgspec

from blindalign.errors import InputError
from blindalign.party.participant import Worker
from blindalign.storage import Place
from blindalign.training.models import files
from blindalign.training.models.model import Model

_VERSION = 1


class Half(msgspec.Struct, frozen=True, kw_only=True):
    """A row's score is that of the label holder's `part`, plus `partner_factor` times that of the partner's."""

    format: str = files.HALF_FORMAT
    version: int = _VERSION
    #: Names the run that made both halves.
    run: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
    #: This party's columns and their weights.
    part: Model
    #: Only the label holder has the next two. This is the model of its own columns, for rows that the partner lacks.
    alone: Model | None = None
    #: For a linear model the label's standard deviation, which the partner is not told. Otherwise 1.
    partner_factor: float | None = None

    def __post_init__(self) -> None:
        if (self.alone is None) != (self.partner_factor is None):
            raise InputError("A half has both alone and partner_factor, or neither.")
        if self.alone and (self.alone.model, self.alone.classes) != (self.part.model, self.part.classes):
            raise InputError("The two models of a half must be of one kind, with the same classes.")

    @classmethod
    def load(cls, path: Place) -> Self:
        """Read a half's JSON file."""
        return files.load(path, cls, files.HALF_FORMAT, [_VERSION])

    @property
    def has_label(self) -> bool:
        """Whether this is the half of the party that held the label, which alone gets scores."""
        return self.alone is not None

    def to_json(self) -> bytes:
        return files.to_json(self)


def half_of(given: Any, worker: Worker | None = None) -> Half:
    """What a caller gave as a half: the object, or its file, which `worker` then names in its report."""
    if isinstance(given, Half):
        return given
    if isinstance(given, str | os.PathLike):
        return files.load(given, Half, files.HALF_FORMAT, [_VERSION], worker)
    raise InputError("The model must be this party's half: the Half that training returned, or the path of its file.")
