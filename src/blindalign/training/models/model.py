"""A fitted linear or logistic model, in its table's own units, and its file: versioned JSON."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self

import msgspec
import numpy as np

from blindalign.errors import InputError
from blindalign.tables.headers import fold

Kind = Literal["logistic", "linear"]
Classes = tuple[str, str]

FORMAT = "blindalign model"
VERSION = 1
DEFAULT_CLASSES = ("0", "1")
MOST_FEATURES = 20_000
LONGEST_NAME = 256
_LONGEST_FILE = 64 << 20


class _Heading(msgspec.Struct):
    format: str
    version: int


class Model(msgspec.Struct, frozen=True, kw_only=True):
    """A row's score is `intercept` plus the sum of `coef` times its `features`.

    That is a linear model's prediction, and a logistic model's log-odds of the second of its `classes`.
    """

    format: str = FORMAT
    version: int = VERSION
    model: Kind
    features: list[str]
    coef: list[float]
    intercept: float
    classes: Classes | None = None
    #: How the run that made it ended.
    rounds: int | None = None
    converged: bool | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.features) <= MOST_FEATURES:
            raise InputError(f"A model needs 1 to {MOST_FEATURES:,} features.")
        if len(self.coef) != len(self.features):
            counts = f"{len(self.features)} features but {len(self.coef)} numbers in coef"
            raise InputError(f"The model has the wrong shape: {counts}.")
        if len(set(self.features)) < len(self.features):
            raise InputError("The model names a feature twice.")
        if not np.isfinite([*self.coef, self.intercept]).all():
            raise InputError("The model holds a number that is not finite.")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with open(path, "rb") as file:
                data = file.read(_LONGEST_FILE).removeprefix(b"\xef\xbb\xbf")
            heading = msgspec.json.decode(data, type=_Heading)
            if (heading.format, heading.version) == (FORMAT, VERSION):
                return msgspec.json.decode(data, type=cls)
            cause = f"It is not a {FORMAT} of version {VERSION}. If a newer blindalign wrote it, upgrade."
        except OSError as error:
            cause = f"{error.strerror}."
        except (msgspec.ValidationError, InputError) as error:
            cause = f"{str(error).rstrip('.')}. Use a file that `blindalign train` wrote."
        except (ValueError, RecursionError, msgspec.DecodeError):
            cause = "It is not JSON with finite numbers. Use a file that `blindalign train` wrote."
        raise InputError(f"Cannot use the model {path}: {cause}")

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"

    def weights(self, features: Sequence[str]) -> np.ndarray:
        """The coefficients of these features, which must be the model's in any order, and then the intercept."""
        if differences := compare(self.features, "the base model", features, "the table"):
            raise InputError(f"The base model has the wrong shape: {differences}.")
        return np.append(np.array(self.coef)[places(features, self.features)], self.intercept)


def probability(scores: np.ndarray) -> np.ndarray:
    """The logistic function, without overflow."""
    return np.exp(-np.logaddexp(0, -scores))


def compare(ours: Sequence[str], we: str, theirs: Sequence[str], they: str) -> str:
    """Which features only one side has, in words. Empty if none."""
    clauses = []
    for names, owner, others in ((ours, we, theirs), (theirs, they, ours)):
        known = set(_identities(others))
        only = [repr(name) for name, identity in zip(names, _identities(names), strict=True) if identity not in known]
        if only:
            more = f" and {len(only) - 10:,} more" if len(only) > 10 else ""
            clauses.append(f"only {owner} has {', '.join(only[:10])}{more}")
    return "; ".join(clauses)


def places(wanted: Sequence[str], among: Sequence[str]) -> list[int]:
    """Where each feature is in another list, in which `compare` finds no difference."""
    index = {identity: place for place, identity in enumerate(_identities(among))}
    return [index[identity] for identity in _identities(wanted)]


def _identities(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Letter case and outer spaces do not count, unless they are all that tells two names apart."""
    folded = [fold(name) for name in names]
    counts = Counter(folded)
    return [(key,) if counts[key] == 1 else (key, name) for name, key in zip(names, folded, strict=True)]
