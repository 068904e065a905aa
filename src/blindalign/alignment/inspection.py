"""What `inspect` shows: a table's rows, blanks, repeats and key shapes, and what a run would refuse."""

import textwrap
from collections import Counter
from dataclasses import dataclass

from blindalign.alignment.acquire import find_repeats, read_table, refusal_of_repeats
from blindalign.alignment.rows.blocks import Block
from blindalign.engines import Engine
from blindalign.keys.digests import Answers, KeyColumn, Recipe, read_column
from blindalign.keys.shapes import LEGEND, count_shapes
from blindalign.keys.survey import Seen, Survey
from blindalign.options import KeyOptions
from blindalign.progress import Progress
from blindalign.tables.rows import Rows
from blindalign.tables.source import Source

SHOWN_SHAPES = 8
OTHER_SHAPES = "other shapes"

Shapes = tuple[Counter[str], Counter[str]]


@dataclass(frozen=True)
class ColumnInspection:
    name: str
    kind: str | None
    blanks: int
    unreadable: int
    #: The commonest shapes and their rows: as the table has them, and as they are compared (before any --hash).
    written: dict[str, int]
    compared: dict[str, int]

    def __str__(self) -> str:
        kind = f"kind {self.kind}" if self.kind else "no kind"
        lines = [f"Key column {self.name!r} ({kind}): {self.blanks:,} blank, {self.unreadable:,} unreadable"]
        same = self.written == self.compared
        views = {"Shapes": self.written} if same else {"As written": self.written, "As compared": self.compared}
        for title, shapes in views.items():
            lines += [f"  {title}:", *(f"  {count:>13,}  {shape}" for shape, count in shapes.items())] if shapes else []
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Inspection:
    rows: int
    #: Rows with a blank or unreadable value in any key column.
    blank_keys: int
    duplicate_rows: int
    #: Distinct keys: the number that the other parties would be told.
    keys: int
    columns: list[ColumnInspection]
    #: The errors that would stop a run with these options.
    refusals: list[str]
    hash: str | None = None

    def __repr__(self) -> str:
        counts = {
            "Rows": self.rows,
            "Blank keys": self.blank_keys,
            "Repeated rows": self.duplicate_rows,
            "Distinct keys": self.keys,
        }
        verdict = "A run would refuse this table:" if self.refusals else "A run would accept this table."
        paragraphs = [
            "\n".join(f"{name + ':':<15}{count:>13,}" for name, count in counts.items()),
            *map(str, self.columns),
            *([f"Each key is then replaced by its {self.hash} hash, in hex."] if self.hash else []),
            LEGEND,
            "\n".join([verdict, *("- " + textwrap.indent(refusal, "  ")[2:] for refusal in self.refusals)]),
        ]
        return "\n\n".join(paragraphs)


def inspect_table(source: Source, keys: KeyOptions, engine: Engine, progress: Progress | None = None) -> Inspection:
    progress = progress or Progress()
    reading = read_table(source, keys, engine, progress)
    table, recipe = reading.table, reading.recipe
    progress.phase("inspecting", table.rows, "rows")
    answers = tuple(survey.settled for survey in reading.columns)

    def lane(block: Block) -> list[Shapes]:
        shapes = engine.run(_block_shapes, block.rows, recipe, answers)
        progress.advance(block.count)
        return shapes

    totals: list[Shapes] = [(Counter(), Counter()) for _ in recipe.columns]
    for shapes in engine.each(lane, table.blocks):
        for (all_written, all_compared), (written, compared) in zip(totals, shapes, strict=True):
            all_written.update(written)
            all_compared.update(compared)
    columns = [_column(table.rows, *parts) for parts in zip(recipe.columns, reading.columns, totals, strict=True)]
    distinct = find_repeats(table, keys, engine)
    refusals = [*reading.refusals, *filter(None, [refusal_of_repeats(table, keys, distinct)])]
    counts = table.rows, table.blank_keys, distinct.duplicate_rows, distinct.keys.size
    return Inspection(*counts, columns, refusals, keys.hash)


def _block_shapes(rows: Rows, recipe: Recipe, answers: Answers) -> list[Shapes]:
    pairs = (
        read_column(rows, column, recipe.options, Survey(settled))
        for column, settled in zip(recipe.columns, answers, strict=True)
    )
    return [(count_shapes(written), count_shapes(compared)) for written, compared in pairs]


def _column(rows: int, column: KeyColumn, survey: Survey, shapes: Shapes) -> ColumnInspection:
    inexact = survey.counts[Seen.INEXACT_FLOAT]
    blanks, unreadable = rows - survey.counts[Seen.FILLED] - inexact, survey.counts[Seen.INVALID] + inexact
    return ColumnInspection(column.name, column.kind, blanks, unreadable, _commonest(shapes[0]), _commonest(shapes[1]))


def _commonest(shapes: Counter[str]) -> dict[str, int]:
    shown = dict(sorted(shapes.items(), key=lambda item: (-item[1], item[0]))[:SHOWN_SHAPES])
    others = shapes.total() - sum(shown.values())
    return {**shown, OTHER_SHAPES: others} if others else shown
