"""Applies a model to a table, block by block and without a network."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.progress import Progress
from blindalign.settings import check_options, names_of, pick
from blindalign.training import choices
from blindalign.training.models.model import DEFAULT_CLASSES, Model, probability

if TYPE_CHECKING:
    from blindalign.tables.rows import Rows
    from blindalign.tables.source import Source

_CURE = "The model needs a number for each of its features in every row."


def predict(model: Any, table: Any, *, progress: Progress | None = None, **options: Any) -> np.ndarray:
    """For each row, a linear model's prediction or a logistic model's probability of its second class.

    `model` is a Model or its file. `out` also writes the rows, each followed by its prediction.
    """
    from blindalign.tables.opening import open_source
    from blindalign.tables.targets import overlap

    checked = check_options(options, names_of(ReadOptions) | {"out", "force"})
    fitted = choices.model_of(model)
    source = open_source(table, pick(ReadOptions, checked), fitted.features)
    blocks = _scored(fitted, source, progress or Progress())
    if "out" not in checked:
        return np.concatenate([values for _, values in blocks])
    inputs = [*source.paths, *([Path(model).expanduser()] if isinstance(model, str | os.PathLike) else [])]
    if any(overlap(checked["out"], path) for path in inputs):
        raise InputError(f"--out {checked['out']} is an input, or holds one. Choose another name.")
    return _write(fitted, source, blocks, checked["out"], checked.get("force", False))


def _scored(model: Model, source: "Source", progress: Progress) -> Iterator[tuple["Rows", np.ndarray]]:
    from blindalign.tables.rows.numbering import Numbering
    from blindalign.training.columns.numbers import BadCell, to_numbers

    columns, coef = [source.find(name) for name in model.features], np.array(model.coef)
    if len(set(columns)) < len(columns):
        raise InputError("Two of the model's features differ only in letter case, and the table has only one of them.")
    numbering = Numbering()
    progress.phase("predicting", unit="rows")
    for rows in source.blocks(numbering=numbering):
        start, numbers = numbering.rows - len(rows), to_numbers(rows.frame(columns))
        if isinstance(numbers, BadCell):
            raise numbers.error(numbering, start, source.columns[columns[numbers.column]], _CURE)
        with np.errstate(all="ignore"):
            scores = numbers @ coef + model.intercept
        if not (finite := np.isfinite(scores)).all():
            place = numbering.where(start + int(finite.argmin()))
            raise InputError(f"The values in {place} are so large that the prediction overflows. Check that row.")
        yield rows, probability(scores) if model.model == "logistic" else scores
        progress.advance(len(rows))


def _write(
    model: Model, source: "Source", blocks: Iterator[tuple["Rows", np.ndarray]], out: Path, force: bool
) -> np.ndarray:
    import polars as pl

    from blindalign.tables.headers import unique_names
    from blindalign.tables.rows.frames import FrameRows
    from blindalign.tables.targets import Target

    added = ["probability", "prediction"] if model.model == "logistic" else ["prediction"]
    added = unique_names([*source.names, *added])[len(source.names) :]
    classes = pl.Series([0, 1] if model.classes in (None, DEFAULT_CLASSES) else model.classes)
    target = Target(out, [*source.columns, *added], force)
    results, count = [], 0

    def chunks() -> Iterator[Any]:
        nonlocal count
        for index, (rows, values) in enumerate(blocks):
            results.append(values)
            target.check_size(count := count + len(values))
            new: list[Any] = [values, classes.gather((values > 0.5).astype(np.uint32))]
            frame = rows.frame().hstack([pl.Series(name, cells) for name, cells in zip(added, new, strict=False)])
            yield target.renderer(index, FrameRows(frame), None)

    with target.pending:
        target.write(chunks())
        target.pending.publish()
    return np.concatenate(results)
