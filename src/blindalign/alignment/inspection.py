"""What `inspect` shows: a table's rows, blanks, repeats, key shapes and passes, and what a run would refuse."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from blindalign.alignment.acquire import findings_of, notes_of, read_table, refusals_of
from blindalign.alignment.passes import SeveralPasses, passes_for
from blindalign.alignment.rows.blocks import Block, Table
from blindalign.engines import Engine
from blindalign.keys.columns import read_cells, read_column
from blindalign.keys.digests import Recipe
from blindalign.keys.refusals import Findings
from blindalign.keys.shapes import LEGEND, count_shapes
from blindalign.keys.survey import Answers, Seen, Survey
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
    #: The commonest shapes and their rows: as the table has them, and as they are compared (before any hash).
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


@dataclass(frozen=True)
class PassInspection:
    columns: list[str]
    #: The rows that can take part unless an earlier pass has matched them. None can in a pass that is `weak`.
    rows: int
    #: The rows that share their value with another, not counting those that repeat the whole key.
    sharing: int
    weak: bool


@dataclass(frozen=True, repr=False)
class Inspection:
    """Print it, or read its fields. It holds no key."""

    rows: int
    #: Rows with a blank or unreadable value in a key column; with several passes, in every pass.
    blank_keys: int
    duplicate_rows: int
    #: Distinct keys. With one pass, that is the number that the other parties would be told.
    keys: int
    columns: list[ColumnInspection]
    #: The errors that would stop a run with these options.
    refusals: list[str]
    hash: str | None = None
    #: Which values count as blank though they are not empty.
    notes: list[str] = field(default_factory=list)
    #: Empty where there is only one.
    passes: list[PassInspection] = field(default_factory=list)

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
            f"Each key is then replaced by its {self.hash} hash, in hex." if self.hash else "",
            LEGEND,
            "\n".join(self.notes),
            _table_of(self.passes) if self.passes else "",
            "\n".join([verdict, *("- " + textwrap.indent(refusal, "  ")[2:] for refusal in self.refusals)]),
        ]
        return "\n\n".join(filter(None, paragraphs))


def inspect_table(source: Source, keys: KeyOptions, engine: Engine, progress: Progress | None = None) -> Inspection:
    """Read a table as a run would, and describe its keys."""
    progress = progress or Progress()
    table = read_table(source, keys, engine, progress)
    progress.phase("inspecting", table.rows, "rows")
    shapes = _shapes(table, engine, progress)
    columns = [_column(table.rows, *parts) for parts in zip(findings_of(table), shapes, strict=True)]
    passes = passes_for(table, engine)
    refusals = [str(error) for error in (*refusals_of(table), passes.refusal) if error]
    counts = table.rows, table.blank_keys, passes.distinct.duplicate_rows, passes.distinct.keys.size
    each = _passes(passes, progress) if isinstance(passes, SeveralPasses) else []
    return Inspection(*counts, columns, refusals, keys.hash, notes_of(table), each)


def _shapes(table: Table, engine: Engine, progress: Progress) -> list[Shapes]:
    def lane(block: Block) -> list[Shapes]:
        shapes = engine.run(_block_shapes, block.rows, table.recipe, table.answers)
        progress.advance(block.count)
        return shapes

    totals: list[Shapes] = [(Counter(), Counter()) for _ in table.recipe.columns]
    for shapes in engine.each(lane, table.blocks):
        for (all_written, all_compared), (written, compared) in zip(totals, shapes, strict=True):
            all_written.update(written)
            all_compared.update(compared)
    return totals


def _block_shapes(rows: Rows, recipe: Recipe, answers: Sequence[Answers]) -> list[Shapes]:
    shapes = []
    for column, survey in zip(recipe.columns, map(Survey, answers), strict=True):
        cells = read_cells(rows, column, survey)
        shapes.append((count_shapes(cells.texts), count_shapes(read_column(cells, column, recipe.options, survey))))
    return shapes


def _column(rows: int, found: Findings, shapes: Shapes) -> ColumnInspection:
    blanks = rows - found.survey.counts[Seen.KEPT] - found.unreadable
    return ColumnInspection(found.column.name, found.column.kind, blanks, found.unreadable, *map(_commonest, shapes))


def _commonest(shapes: Counter[str]) -> dict[str, int]:
    shown = dict(sorted(shapes.items(), key=lambda item: (-item[1], item[0]))[:SHOWN_SHAPES])
    others = shapes.total() - sum(shown.values())
    return {**shown, OTHER_SHAPES: others} if others else shown


def _passes(passes: SeveralPasses, progress: Progress) -> list[PassInspection]:
    recipe, found = passes.table.recipe, []
    progress.phase("inspecting", len(recipe.passes), "passes")
    for number, one in enumerate(recipe.passes, 1):
        unshared, is_weak = passes.look_at(number)
        found.append(PassInspection(recipe.names(one), 0 if is_weak else unshared.keys.size, unshared.sharing, is_weak))
        progress.advance()
    return found


def _table_of(passes: Sequence[PassInspection]) -> str:
    lines = ["Pass  Can take part  Share a value  Columns"]
    for number, one in enumerate(passes, 1):
        rows = "too weak" if one.weak else f"{one.rows:,}"
        lines.append(f"{number:>4}  {rows:>13}  {one.sharing:>13,}  {' + '.join(one.columns)}")
    if any(one.weak for one in passes):
        lines.append("No row takes part in a pass that is too weak: so many share a value that strangers would too.")
    return "\n".join(lines)
