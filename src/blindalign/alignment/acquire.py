"""Reads a table through the engine, a few blocks at a time, and turns its keys into digests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from blindalign.alignment.rows.blocks import Block, Table
from blindalign.engines import Engine
from blindalign.errors import InputError
from blindalign.keys.digests import BlockSurvey, KeyColumn, Recipe, digest_block
from blindalign.keys.kinds import dates
from blindalign.keys.lookalikes import merge_samples
from blindalign.keys.refusals import column_refusals, repeats_refusal
from blindalign.keys.spec import KeyPart, key_parts
from blindalign.keys.survey import Seen, Survey, settle
from blindalign.keysets.distinct import Distinct, distinct_keys
from blindalign.options import KeyOptions
from blindalign.progress import Progress
from blindalign.reports.amounts import counted
from blindalign.tables.rows import Rows
from blindalign.tables.rows.numbering import Numbering, RowError, Span
from blindalign.tables.source import Piece, Source
from blindalign.tables.spreading import pieces_for

Surveyed = tuple[Block, BlockSurvey]


@dataclass(frozen=True)
class Reading:
    """A table read to its end, whether or not a run could use it."""

    table: Table
    recipe: Recipe
    columns: list[Survey]
    refusals: list[str]


def acquire(source: Source, keys: KeyOptions, engine: Engine, progress: Progress) -> Table:
    reading = read_table(source, keys, engine, progress)
    if reading.refusals:
        raise InputError("\n".join(reading.refusals))
    for column, survey in zip(reading.recipe.columns, reading.columns, strict=True):
        if skipped := survey.counts[Seen.INVALID] + survey.counts[Seen.INEXACT_FLOAT]:
            progress.note(f"Treating {counted(skipped, 'unreadable value')} in {column.name!r} as blank.")
    return reading.table


def index_keys(table: Table, keys: KeyOptions, engine: Engine) -> Distinct:
    """The table's distinct keys, each with the row that stands for it."""
    distinct = find_repeats(table, keys, engine)
    if refusal := refusal_of_repeats(table, keys, distinct):
        raise InputError(refusal)
    return distinct


def find_repeats(table: Table, keys: KeyOptions, engine: Engine) -> Distinct:
    blocks = [(block.digests, block.start, block.count) for block in table.blocks]
    return distinct_keys(engine, blocks, keys.duplicates == "last")


def refusal_of_repeats(table: Table, keys: KeyOptions, distinct: Distinct) -> str | None:
    if distinct.duplicate_rows and keys.duplicates in (None, "refuse"):
        return repeats_refusal(distinct.duplicate_rows, distinct.examples, table.where)
    return None


def read_table(source: Source, keys: KeyOptions, engine: Engine, progress: Progress) -> Reading:
    recipe = _recipe(source, keys)
    progress.phase("reading", unit="rows")
    numbering = Numbering()
    surveyed = list(_load_blocks(source, recipe, engine, numbering, progress))
    columns = _settle_columns(surveyed, recipe, engine)
    blank_keys = sum(survey.blank_keys for _, survey in surveyed)
    table = Table(source, [block for block, _ in surveyed], numbering.rows, blank_keys, numbering.where)
    samples = [survey.sample for _, survey in surveyed]
    refusals = [
        refusal
        for index, column in enumerate(recipe.columns)
        for refusal in column_refusals(column, columns[index], merge_samples(samples, index), keys, table.where)
    ]
    return Reading(table, recipe, columns, refusals)


def _recipe(source: Source, keys: KeyOptions) -> Recipe:
    parts = key_parts(keys)
    indices = [_column_of(source, part) for part in parts]
    if len(set(indices)) < len(indices):
        raise InputError("--key names the same column twice. Give each column once.")
    if keys.region is not None:
        from blindalign.keys.kinds.phones import check_region

        keys = replace(keys, region=check_region(keys.region))
    if keys.date_format is not None:
        dates.patterns(keys.date_format)
    columns = [KeyColumn(index, source.columns[index], part.kind) for index, part in zip(indices, parts, strict=True)]
    return Recipe(tuple(columns), keys)


def _column_of(source: Source, part: KeyPart) -> int:
    if part.name:
        return source.find(part.name)
    # In a file, the first line of a lone column may be a header or a key: only its owner knows which.
    if len(source.columns) == 1 and (not source.paths or source.columns == ["1"]):
        return 0
    raise InputError("Name the key's column with --key COLUMN.")


def _load_blocks(
    source: Source, recipe: Recipe, engine: Engine, numbering: Numbering, progress: Progress
) -> Iterator[Surveyed]:
    def lane(piece: Piece) -> tuple[Span | RowError, Surveyed | None]:
        rows, digests, summary = engine.split(3, _load, piece, recipe, spill=True)
        try:
            span, survey = engine.get(summary)
        except RowError as error:
            # Its row number is known only once the blocks before it have been counted.
            return error, None
        return span, (Block(rows, digests, 0, span.count), survey)

    for span, loaded in engine.each(lane, pieces_for(engine, source)):
        start = numbering.rows
        numbering.add(span)
        assert loaded
        block, survey = loaded
        progress.advance(block.count)
        yield replace(block, start=start), survey


def _load(piece: Piece, recipe: Recipe) -> tuple[Rows, np.ndarray, tuple[Span, BlockSurvey]]:
    rows = piece.load()
    digests, survey = digest_block(rows, recipe, [{}] * len(recipe.columns))
    return rows, digests, (rows.span, survey)


def _settle_columns(surveyed: list[Surveyed], recipe: Recipe, engine: Engine) -> list[Survey]:
    """Answer each column's questions from all blocks, and digest again those blocks that assumed otherwise.

    One answer can raise the next question (bytes that prove to be text may prove to be whole floats), hence the loop.
    """

    def again(index: int) -> Surveyed:
        block, answers = surveyed[index][0], tuple(column.settled for column in columns)
        digests, survey = engine.split(2, digest_block, block.rows, recipe, answers, spill=True)
        return replace(block, digests=digests), engine.get(survey)

    while True:
        columns = [
            settle((block.start, survey.columns[column]) for block, survey in surveyed)
            for column in range(len(recipe.columns))
        ]
        wrong = [
            i for i, (_, survey) in enumerate(surveyed) if not all(map(Survey.agrees_with, survey.columns, columns))
        ]
        if not wrong:
            return columns
        for index, result in zip(wrong, engine.each(again, wrong), strict=True):
            surveyed[index] = result
