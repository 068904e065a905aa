"""Reads the columns of any table that a model uses: all at once to train, or block by block to score."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from blindalign.engines import Engine
from blindalign.engines.resources import FIXED_BYTES
from blindalign.errors import InputError, spell
from blindalign.progress import Progress
from blindalign.tables.rows import Rows
from blindalign.tables.rows.numbering import RowError, Span
from blindalign.tables.source import Piece, Source
from blindalign.tables.spreading import pieces_for
from blindalign.training.columns.cells import CellOptions, Cells, joined
from blindalign.training.columns.names import LONGEST_NAME, MOST_FEATURES, Classes
from blindalign.training.columns.parsing import Block, Role, parse
from blindalign.training.columns.spellings import read_categories
from blindalign.training.columns.survey import Survey

#: Small enough to stay in the cache between the two products of a round of training.
_BLOCK_BYTES = 2 << 20
#: In a shorter table, a row could equal the totals by chance.
_LEAST_ABOVE_TOTALS = 4
#: Makes the error for the first label that a mask marks, from its cause and its cure.
BadLabel = Callable[[np.ndarray, str, str], InputError]


@dataclass(frozen=True)
class Selection:
    """The columns to train on. Made by `choose_columns`."""

    features: list[str]
    label: str | None
    classes: Classes | None
    #: Each feature's place in the table and its role, and then the label's.
    places: list[int]
    roles: list[Role]
    #: The places of columns without a name, which must then be empty, as a separator at each line's end leaves them.
    nameless: list[int]


class Table:
    """The chosen columns of a whole table, in its own order. Made by `read_table`."""

    def __init__(self, blocks: list[Cells], labels: np.ndarray | None, bad_label: BadLabel) -> None:
        #: One or more. Joining them holds every number twice for a moment, so `cells` does that only when asked.
        self.blocks = blocks
        #: Numbers, which are 0 and 1 where classes were named.
        self.labels = labels
        self.rows = sum(map(len, blocks))
        #: Sentences for the user, on rows that were left out.
        self.notes: list[str] = []
        self._bad_label = bad_label

    @cached_property
    def cells(self) -> Cells:
        self.blocks = [joined(self.blocks)]
        return self.blocks[0]

    def require_two_classes(self, cure: str) -> None:
        """Call this once the model is known to have classes."""
        assert self.labels is not None
        if (outside := (self.labels != 0) & (self.labels != 1)).any():
            raise self._bad_label(outside, "holds a label other than 0 and 1", cure)


def choose_columns(
    source: Source,
    label: str | None,
    ignore: Sequence[str] = (),
    category: Sequence[str] = (),
    classes: Classes | None = None,
    text: Literal["category", "refuse"] = "refuse",
) -> Selection:
    """Every column but `label` and `ignore` is a feature. `text` says what becomes of text outside `category`."""
    labels = [] if label is None else [source.find(label)]
    ignored, categories = ({source.find(name) for name in names if name} for names in (ignore, category))
    unnamed = {place for place, name in enumerate(source.columns) if not name.strip()}.difference(labels)
    nameless, ignored = [] if "" in ignore else sorted(unnamed - ignored), ignored | unnamed
    for option, chosen in (("ignore", ignored), ("category", categories)):
        if chosen.intersection(labels):
            raise InputError(f"The {spell('label')} column cannot also be named by {spell(option)}.")
    places = [place for place in range(len(source.columns)) if place not in ignored and place not in labels]
    features = [source.columns[place] for place in places]
    _check_names(features, places)
    otherwise: Role = "either" if text == "category" else "number"
    roles: list[Role] = ["category" if place in categories else otherwise for place in places]
    if not labels:
        return Selection(features, None, None, places, roles, nameless)
    if classes and read_categories(pl.Series(classes), None).n_unique() < 2:
        raise InputError(f"{spell('classes')} must be two different labels, as NEGATIVE,POSITIVE.")
    roles.append("class" if classes else "number")
    return Selection(features, source.columns[labels[0]], classes, places + labels, roles, nameless)


def read_table(
    source: Source,
    selection: Selection,
    options: CellOptions,
    engine: Engine | None = None,
    progress: Progress | None = None,
    memory: int | None = None,
    keep: np.ndarray | None = None,
) -> Table:
    """Read the chosen columns into memory, with the engine's workers if one is given.

    `keep` is a mask over the table's rows. The others still show how a column is written, but take no memory and may
    lack a label.
    """
    progress, labelled = progress or Progress(), selection.label is not None
    names = selection.features + ([] if selection.label is None else [selection.label])
    feature_cure = (
        f"If its values are categories, name it with {spell('category')}. If that text means no value, name it with "
        f"{spell('null')}. Or leave the column out with {spell('ignore')}."
    )
    survey = Survey(names, selection.roles, options, [feature_cure] * len(selection.features) + [_label_cure()])
    progress.phase("reading", unit="rows")
    if engine:
        pieces = pieces_for(engine, source)
        loaded = engine.each(lambda piece: engine.run(_load, piece, selection, options.null), pieces)
    else:
        loaded = (_load(piece, selection, options.null) for piece in source.pieces(2 * _BLOCK_BYTES))
    parsed, kept = [], 0
    for span, block in loaded:
        survey.numbering.add(span)
        assert block is not None
        block.values = np.require(block.values, requirements="W")
        survey.add(block)
        progress.advance(len(block.values))
        if keep is not None:
            end = survey.numbering.rows
            if end > len(keep):
                break
            block = block.only(keep[end - len(block.values) : end])
        parsed.append(block)
        check_memory((kept := kept + len(block.values)) * len(names), memory)
    if keep is not None and survey.numbering.rows != len(keep):
        raise InputError("The table changed while it was read.", "Run again when nothing writes to it.")
    if engine and engine.remote:
        source.check_unchanged()
    survey.finish()
    blocks = [survey.cells(block) for block in parsed]

    def bad_label(bad: np.ndarray, cause: str, cure: str) -> InputError:
        row = int(bad.argmax())
        return survey.error(-1, row if keep is None else int(np.flatnonzero(keep)[row]), cause, cure)

    has_totals = labelled and keep is None and _drop_totals(blocks)
    labels = _labels(blocks, selection.classes, bad_label) if labelled else None
    table = Table([part for block in blocks for part in _parts(block, selection.features)], labels, bad_label)
    if has_totals:
        table.notes.append(f"Left out {survey.numbering.where(table.rows)}, which holds the totals of the rows above.")
    return table


def stream_cells(
    source: Source, names: Sequence[str], roles: Sequence[Role], options: CellOptions
) -> tuple[Survey, Iterator[tuple[Rows, Cells]]]:
    """Each block of rows with its cells of the named columns, and the survey that can name a cell in an error.

    A block is held back only while one of its numbers waits for a later row to show the decimal mark.
    """
    places = [source.find(name) for name in names]
    if len(set(places)) < len(places):
        raise InputError("Two of the model's columns differ only in letter case, and the table has only one of them.")
    cure = (
        f"The model takes this column as numbers, as it was trained without {spell('category')} for it. Mend that "
        f"cell or, if the text means no value, name it with {spell('null')}."
    )
    survey = Survey(names, roles, options, [cure] * len(names))

    def blocks() -> Iterator[tuple[Rows, Cells]]:
        waiting: deque[tuple[Rows, Block]] = deque()
        for rows in source.blocks(numbering=survey.numbering):
            waiting.append((rows, _parse(rows, places, roles, options.null)))
            survey.add(waiting[-1][1])
            while waiting and survey.is_settled(waiting[0][1]):
                rows, block = waiting.popleft()
                yield rows, survey.cells(block)
        survey.finish()
        for rows, block in waiting:
            yield rows, survey.cells(block)

    return survey, blocks()


def check_memory(numbers: int, memory: int | None) -> None:
    if memory is not None and FIXED_BYTES + 8 * numbers > memory:
        raise InputError(f"{spell('memory')} is too small: training holds every number in memory, at 8 bytes each.")


def _load(piece: Piece, selection: Selection, null: Sequence[str]) -> tuple[Span | RowError, Block | None]:
    try:
        rows = piece.load()
    except RowError as error:
        return error, None
    if selection.nameless:
        for place, column in zip(selection.nameless, rows.frame(selection.nameless), strict=True):
            if column.dtype.is_nested() or read_categories(column).null_count() < len(column):
                raise _bad_name(place)
    return rows.span, _parse(rows, selection.places, selection.roles, null)


def _parse(rows: Rows, places: list[int], roles: Sequence[Role], null: Sequence[str]) -> Block:
    return parse(rows.frame(places), roles, null) if places else Block(np.empty((len(rows), 0)), {}, {}, {})


def _labels(blocks: list[Cells], classes: Classes | None, bad_label: BadLabel) -> np.ndarray:
    if classes:
        texts = pl.concat([block.texts[len(block.names) - 1] for block in blocks])
        spelled = read_categories(pl.Series(classes), None)
        labels = texts.replace_strict(spelled, [0.0, 1.0], default=None, return_dtype=pl.Float64).to_numpy()
        empty = texts.is_null().to_numpy()
    else:
        labels = np.concatenate([block.values[:, -1] for block in blocks])
        empty = np.isnan(labels)
    if (bad := np.isnan(labels)).any():
        cause = "is empty" if empty[bad.argmax()] else f"holds a label outside {spell('classes')}"
        raise bad_label(bad, cause, _label_cure())
    return labels


def _drop_totals(blocks: list[Cells]) -> bool:
    """Drop the last row if its label and most of its numbers add up the rows above, as under a spreadsheet's table."""
    if sum(map(len, blocks)) <= _LEAST_ABOVE_TOTALS:
        return False
    index = max(index for index, block in enumerate(blocks) if len(block))
    last = blocks[index].values[-1]

    def adds_up(place: int) -> bool:
        above = np.concatenate([block.values[:, place] for block in blocks])[:-1]
        with np.errstate(all="ignore"):
            return bool(
                np.count_nonzero(np.nan_to_num(above)) > 1 and np.isclose(np.nansum(above), last[place], atol=0)
            )

    filled = np.flatnonzero(~np.isnan(last)).tolist()
    # An ordinary last row is told by its last number alone, which is mostly the label.
    if not (filled and adds_up(filled[-1]) and sum(map(adds_up, filled)) > max(1, len(filled) / 2)):
        return False
    blocks[index] = blocks[index].take(np.arange(len(blocks[index]) - 1))
    return True


def _label_cure() -> str:
    return f"Every row needs a label: a number, or one of two classes named as {spell('classes', 'NEGATIVE,POSITIVE')}."


def _parts(block: Cells, features: list[str]) -> Iterator[Cells]:
    """The block without its label, in parts that share its memory."""
    count = max(1, -(-block.values.nbytes // _BLOCK_BYTES))
    step = max(1, -(-len(block) // count))
    for start in range(0, max(1, len(block)), step):
        texts = {place: column.slice(start, step) for place, column in block.texts.items() if place < len(features)}
        yield Cells(features, block.values[start : start + step, : len(features)], texts)


def _check_names(features: list[str], places: list[int]) -> None:
    if len(features) > MOST_FEATURES:
        raise InputError(f"Training takes at most {MOST_FEATURES:,} features, and this table has {len(features):,}.")
    seen = set()
    for name, place in zip(features, places, strict=True):
        if len(name) > LONGEST_NAME:
            raise _bad_name(place)
        if name in seen:
            raise InputError(f"Two columns are named {name!r}, and features are matched by name.", "Rename one.")
        seen.add(name)


def _bad_name(place: int) -> InputError:
    return InputError(
        f"Column {place + 1} needs a name of 1 to {LONGEST_NAME} characters, as features are matched by name.",
        f"Name it, or leave it out with {spell('ignore')}, which takes '' for a column without a name.",
    )
