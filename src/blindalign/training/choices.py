"""Turns a model as it was given into a Model."""

import os
from typing import Any

from blindalign.errors import InputError
from blindalign.training.models.model import Model


def model_of(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError("A model must be a Model, or the path of a model's JSON file.")
    return Model.load(os.path.expanduser(model))
