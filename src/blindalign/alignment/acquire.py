"""Reads a table through the engine, a few blocks at a time, and turns its keys into digests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from blindalign.alignment.rows.blocks import Block, Table
from blindalign.alignment.settling import Surveyed, settle_columns
from blindalign.engines import Engine
from blindalign.errors import InputError, spell
from blindalign.keys.columns import KeyColumn
from blindalign.keys.digests import BlockSurvey, Compared, Recipe, digest_block
from blindalign.keys.kinds import reader_of
from blindalign.keys.refusals import Findings
from blindalign.keys.sample import merge_samples
from blindalign.keys.spec import KeyPart, Pass, plan_of
from blindalign.options import KeyOptions
from blindalign.progress import Progress
from blindalign.tables.rows import Rows
from blindalign.tables.rows.numbering import Numbering, RowError, Span
from blindalign.tables.source import Piece, Source
from blindalign.tables.spreading import pieces_for


def acquire(source: Source, keys: KeyOptions, engine: Engine, progress: Progress) -> Table:
    """Read a table for a run, and refuse it with every reason at once if its keys would lose or invent matches."""
    table = read_table(source, keys, engine, progress)
    if refusals := refusals_of(table):
        *others, last = refusals
        raise InputError("\n".join([*map(str, others), last.cause]), last.cure)
    return table


def read_table(source: Source, keys: KeyOptions, engine: Engine, progress: Progress) -> Table:
    """Read a table to its end, whether or not a run could use it."""
    recipe = recipe_for(source, keys)
    progress.phase("reading", unit="rows")
    numbering = Numbering()
    surveyed = list(_load_blocks(source, recipe, engine, numbering, progress))
    if engine.remote:
        source.check_unchanged()
    surveys = settle_columns(surveyed, recipe, engine)
    blocks, blank_keys = [block for block, _ in surveyed], sum(survey.blank_keys for _, survey in surveyed)
    sample = merge_samples([(block.start, survey.sample) for block, survey in surveyed])
    return Table(source, blocks, numbering.rows, blank_keys, numbering.where, recipe, surveys, sample)


def findings_of(table: Table) -> list[Findings]:
    """What there is to say about each key column."""
    columns = zip(table.recipe.columns, table.surveys, strict=True)
    return [Findings(column, survey, table.recipe.options, table.where) for column, survey in columns]


def refusals_of(table: Table) -> list[InputError]:
    samples = table.sample.texts.T.tolist()
    return [error for found, some in zip(findings_of(table), samples, strict=True) for error in found.refusals(some)]


def notes_of(table: Table) -> list[str]:
    return [note for found in findings_of(table) for note in found.notes()]


def recipe_for(source: Source, keys: KeyOptions) -> Recipe:
    """Find the key columns in the table. One that several keys use is read once."""
    plan = plan_of(keys)
    indices = [_column_of(source, part) for part in plan.parts]
    if any(len({indices[place] for place in one.columns}) < len(one.columns) for one in plan.keys):
        raise InputError("A key names the same column twice.", "Give each column once.")
    named = [KeyColumn(i, source.columns[i], part.kind) for i, part in zip(indices, plan.parts, strict=True)]
    columns = tuple(dict.fromkeys(named))
    for column in columns:
        if column.rules and column.rules.hint:
            reader_of(column.rules).check(keys)
    places = tuple(map(columns.index, named))
    passes = tuple(Pass(tuple(places[place] for place in one.columns), one.subset) for one in plan.passes)
    return Recipe(columns, passes, keys)


def _column_of(source: Source, part: KeyPart) -> int:
    if part.name:
        return source.find(part.name)
    # In a file, the first line of a lone column may be a header or a key: only its owner knows which.
    if len(source.columns) == 1 and (not source.paths or source.columns == ["1"]):
        return 0
    raise InputError("No key column was named.", f"Name it with {spell('key', 'COLUMN')}.")


def _load_blocks(
    source: Source, recipe: Recipe, engine: Engine, numbering: Numbering, progress: Progress
) -> Iterator[Surveyed]:
    def lane(piece: Piece) -> tuple[Span | RowError, Surveyed | None]:
        rows, digests, compared, summary = engine.split(4, _load, piece, recipe, spill=True)
        try:
            span, survey, nbytes = engine.get(summary)
        except RowError as error:
            # Its row number is known only once the blocks before it have been counted.
            return error, None
        return span, (Block(rows, digests, compared, 0, span.count, nbytes), survey)

    for span, loaded in engine.each(lane, pieces_for(engine, source)):
        start = numbering.rows
        numbering.add(span)
        assert loaded
        block, survey = loaded
        progress.advance(block.count)
        yield replace(block, start=start), survey


def _load(piece: Piece, recipe: Recipe) -> tuple[Rows, np.ndarray, Compared, tuple[Span, BlockSurvey, int]]:
    rows = piece.load()
    digests, compared, survey = digest_block(rows, recipe, [{}] * len(recipe.columns))
    return rows, digests, compared, (rows.span, survey, rows.nbytes)
