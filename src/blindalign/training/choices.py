"""Checks the options that only training has. The others go through `settings`."""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, get_args

from blindalign.errors import InputError
from blindalign.options import EngineOptions, NetworkOptions, ReadOptions
from blindalign.progress import Progress
from blindalign.reports import Report, recording
from blindalign.settings import check_options, names_of
from blindalign.training.by_row.plan import MOST_ROUNDS
from blindalign.training.models.model import LONGEST_NAME, Classes, Kind, Model

DEFAULT_ROUNDS = 1000
NETWORK = names_of(NetworkOptions) - {"max_peer_keys"}
TABLE = names_of(ReadOptions, EngineOptions)
FILES = {"out", "force", "report"}


def recorded(options: Mapping[str, Any], progress: Progress, *inputs: object) -> AbstractContextManager[Report]:
    files = check_options({name: options.get(name) for name in FILES})
    return recording(files.get("report"), progress, [*inputs, files.get("out")], files.get("force", False))


def kind_of(model: Any) -> Kind:
    if model not in get_args(Kind):
        raise InputError("Choose the model with --model logistic or --model linear.")
    return model


def rounds_of(rounds: Any) -> int:
    text = str(DEFAULT_ROUNDS if rounds is None else rounds)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_ROUNDS):
        raise InputError(f"--rounds must be a whole number from 1 to {MOST_ROUNDS:,}.")
    return int(text)


def tolerance_of(tolerance: Any) -> float:
    if not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
        raise InputError("The tolerance must be a number, 0 or above.")
    return float(tolerance)


def columns_of(names: Any, flag: str) -> list[str]:
    listed = list(names) if isinstance(names, list | tuple | set) else [names]
    if not all(isinstance(name, str | int) for name in listed):
        raise InputError(f"Name a column with {flag} COLUMN.")
    return [str(name) for name in listed]


def classes_of(classes: str | Sequence[Any] | None) -> Classes | None:
    if classes is None:
        return None
    parts = classes.split(",") if isinstance(classes, str) else classes if isinstance(classes, list | tuple) else []
    names = [str(part).strip() for part in parts]
    if len(names) != 2 or _value(names[0]) == _value(names[1]) or not all(0 < len(n) <= LONGEST_NAME for n in names):
        raise InputError("--classes must be two different labels, as NEGATIVE,POSITIVE.")
    return names[0], names[1]


def model_of(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError("A model must be a Model, or the path of a model's JSON file.")
    return Model.load(os.path.expanduser(model))


def _value(name: str) -> float | str:
    try:
        return float(name) if math.isfinite(float(name)) else name
    except ValueError:
        return name
