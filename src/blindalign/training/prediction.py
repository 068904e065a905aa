"""Applies a model to a table, block by block, and writes the rows with their predictions.

`apply` is the whole job for a model that one party holds. Scoring with a partner is built from the same two parts,
`read_scores` and `ScoredFile`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from blindalign.errors import InputError, spell
from blindalign.party.participant import Worker
from blindalign.progress import Progress
from blindalign.reports.amounts import counted
from blindalign.storage import Location, Place
from blindalign.tables.formats.spelling import delimited
from blindalign.tables.headers import MissingColumnError, unique_names
from blindalign.tables.rows import Rows
from blindalign.tables.rows.frames import FrameRows
from blindalign.tables.rows.lines import TextRows, gathered, padded
from blindalign.tables.source import Source
from blindalign.tables.targets import Target
from blindalign.training.columns.cells import CellOptions, Cells
from blindalign.training.columns.encoder import Number
from blindalign.training.columns.names import DEFAULT_CLASSES
from blindalign.training.columns.reading import stream_cells
from blindalign.training.columns.survey import Survey
from blindalign.training.models import files
from blindalign.training.models.model import Model

if TYPE_CHECKING:
    from blindalign.training.columns.parsing import Role


@dataclass(frozen=True)
class Scored:
    """One block of a table."""

    rows: Rows
    #: Each model's score of each row.
    scores: list[np.ndarray]
    #: How many rows hold a category that was rare or absent when the first model was trained.
    unseen: int


def apply(worker: Worker, given: object, table: Any) -> np.ndarray:
    """Each row's predicted label or probability, also written to the option `out` if there is one."""
    model, options = Model.given(given, worker), worker.options
    with needing_columns([model]) as wanted:
        source = worker.open_table(table, wanted)
    blocks = read_scores(source, [model], CellOptions.of(options), worker.progress)
    scores, unseen = [], 0

    def kept() -> Iterator[tuple[Rows, np.ndarray, list[pl.Series]]]:
        nonlocal unseen
        for block in blocks:
            scores.append(block.scores[0])
            unseen += block.unseen
            yield block.rows, block.scores[0], []

    if "out" in options:
        files.refuse_inputs(Location.of(options["out"]), [*source.paths, given])
        out = worker.enter(ScoredFile(options["out"], source, model, options.get("force", False), hashed=worker.hashed))
        out.write(kept())
        worker.publish([out.pending])
    else:
        for _ in kept():
            pass
    worker.report.rows = sum(map(len, scores))
    if unseen:
        worker.report.notes.append(unseen_note(unseen))
        worker.progress.note(unseen_note(unseen))
    return model.kind.rules.predict(np.concatenate(scores))


@contextmanager
def needing_columns(models: Sequence[Model]) -> Iterator[list[str]]:
    """The columns that the models read. Open the table inside, so that the error for a missing one has its cure."""
    wanted = list(dict.fromkeys(column.name for model in models for column in model.encoder.columns))
    try:
        yield wanted
    except MissingColumnError as error:
        if error.column in wanted and not error.cure:
            error.cure = (
                "The model was trained with that column. Give it that name in this table, or train again with "
                f"{spell('ignore', error.column)}."
            )
        raise


def unseen_note(rows: int) -> str:
    return f"{counted(rows, 'row')} had a category that was rare or never seen in training, and scored as rare ones do."


def read_scores(
    source: Source, models: Sequence[Model], options: CellOptions, progress: Progress | None = None
) -> Iterator[Scored]:
    """Score the table with each model, in the table's order. A missing column is an error at once."""
    columns = [column for model in models for column in model.encoder.columns]
    roles: dict[str, Role] = {column.name: "category" if column.is_category else "number" for column in columns}
    survey, blocks = stream_cells(source, list(roles), list(roles.values()), options)
    watcher = progress or Progress()

    def scored() -> Iterator[Scored]:
        watcher.phase("predicting", unit="rows")
        start = 0
        for rows, cells in blocks:
            scores = [_checked_scores(model, cells, survey, start) for model in models]
            yield Scored(rows, scores, int(models[0].encoder.unseen(cells).sum()))
            start += len(rows)
            watcher.advance(len(rows))

    return scored()


def _checked_scores(model: Model, cells: Cells, survey: Survey, start: int) -> np.ndarray:
    scores = model.scores(cells)
    if (finite := np.isfinite(scores)).all():
        return scores
    row = int(finite.argmin())
    for column in model.encoder.columns:
        if isinstance(column, Number) and np.isnan(column.mean) and np.isnan(cells.numbers_of(column.name)[row]):
            cure = "This model's file has no `means` to put in its place. Fill the cell, or train the model again."
            raise survey.error(cells.names.index(column.name), start + row, "is empty", cure)
    place = survey.numbering.where(start + row)
    raise InputError(f"The values in {place} are so large that the prediction overflows.", "Check that row.")


class ScoredFile:
    """A table's rows, each followed by its prediction. Enter it, `write` once, and then publish its `pending`."""

    def __init__(
        self, out: Place, source: Source, model: Model, force: bool, extra: Sequence[str] = (), hashed: bool = False
    ) -> None:
        """`extra` names further columns. A name that the table has already ends in _2."""
        added = [*["probability"] * model.kind.has_classes, "prediction", *extra]
        self._added, self._model = unique_names([*source.names, *added])[len(source.names) :], model
        self._classes = pl.Series([0, 1] if model.classes in (None, DEFAULT_CLASSES) else model.classes)
        self.target = Target(out, [*source.columns, *self._added], force, hashed)
        self.pending = self.target.pending

    def __enter__(self) -> Self:
        self.pending.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.pending.__exit__(*failure)

    def write(self, blocks: Iterable[tuple[Rows, np.ndarray, Sequence[pl.Series]]]) -> None:
        """Each block is its rows, their scores, and the `extra` columns."""
        self.target.write(self._chunks(blocks))

    def _chunks(self, blocks: Iterable[tuple[Rows, np.ndarray, Sequence[pl.Series]]]) -> Iterator[Any]:
        kind, count = self._model.kind, 0
        for index, (rows, scores, extra) in enumerate(blocks):
            self.target.check_size(count := count + len(rows))
            values = kind.rules.predict(scores)
            new = [pl.Series(values)]
            if kind.has_classes:
                new.append(self._classes.gather((values > 0.5).astype(np.uint32)))
            named = [column.rename(name) for name, column in zip(self._added, [*new, *extra], strict=True)]
            yield self.target.renderer(index, _widened(rows, named, self.target.renderer.writer.format.name), None)


def _widened(rows: Rows, columns: list[pl.Series], format: str) -> Rows:
    """The rows with more columns, to be written in that format. Lines of CSV are extended without being parsed."""
    if format == "csv" and isinstance(rows, TextRows):
        added = delimited(pl.DataFrame([pl.repeat(None, len(rows), dtype=pl.String, eager=True), *columns]), ",")
        ends = np.flatnonzero(added == ord("\n")) + 1
        # There are more only if the name of a class holds a line break.
        if len(ends) == len(rows):
            sizes = np.column_stack([np.diff(rows.offsets) - 1, np.diff(ends, prepend=0)])
            starts = np.column_stack([rows.offsets[:-1], len(rows.text) + ends - sizes[:, 1]])
            data, offsets = gathered(np.concatenate([rows.text, added, padded(0)]), starts.ravel(), sizes.ravel())
            return TextRows(data, offsets[::2].copy(), [*rows.names, *(column.name for column in columns)])
    return FrameRows((rows.as_written() if format in ("csv", "tsv") else rows.frame()).hstack(columns))
