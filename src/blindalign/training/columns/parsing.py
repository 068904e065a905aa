"""Reads one block of rows into numbers and categories, and records how its cells were written.

A block knows nothing of the others, so that blocks can be parsed in any order and on any machine. What only a whole
column can tell is left to `survey`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from blindalign.training.columns.spellings import DOUBTFUL, Form, null_numbers, read_categories, read_numbers

#: What a column is read as. "either" is a number or a category, as the whole column turns out. A "class" is a
#: category to which no null marker applies, since a label's classes may be called None, or + and -.
Role = Literal["number", "category", "either", "class"]
CATEGORICAL = ("category", "class")

#: Rows that are enough to show how nearly any column of plain numbers is written.
_GLANCE = 32
_TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass
class Findings:
    """How one column's cells are written. It holds row numbers and counts, and never a cell."""

    #: The first row of each form that was seen.
    first: dict[Form, int] = field(default_factory=dict)
    #: The first row of each currency sign.
    currencies: dict[str, int] = field(default_factory=dict)
    #: How many cells are text, and how many are numbers.
    texts: int = 0
    numbers: int = 0
    #: Whether it holds a number other than 0 and 1, beside which a word is no boolean.
    measures: bool = False
    #: Whether a number other than 0 is written without a mark, as 980 would be beside 1.250 if that meant thousands.
    unmarked: bool = False
    #: The name of its type, if that holds no numbers, and whether it holds no categories either.
    foreign_type: str | None = None
    unusable: bool = False


@dataclass
class Block:
    """A parsed block. Numbers of two readings stand in `values` as if the decimal mark were a point."""

    values: np.ndarray
    texts: dict[int, pl.Series]
    findings: dict[int, Findings]
    #: For a column with such numbers: their rows, and their values if the decimal mark is a comma.
    doubts: dict[int, tuple[np.ndarray, np.ndarray]]

    def only(self, kept: np.ndarray) -> "Block":
        """The rows that a mask marks. Call it once the survey has taken the findings."""
        rows, moved = np.flatnonzero(kept), np.cumsum(kept) - 1
        texts = {place: column.gather(rows) for place, column in self.texts.items()}
        doubts = {place: (moved[at[kept[at]]], values[kept[at]]) for place, (at, values) in self.doubts.items()}
        return Block(self.values.T.take(rows, axis=1).T, texts, {}, doubts)


def parse(frame: pl.DataFrame, roles: Sequence[Role], null: Sequence[str]) -> Block:
    """Read each column of `frame` in its role."""
    cells, findings, texts = frame.get_columns(), defaultdict[int, Findings](Findings), {}
    for place, (column, role) in enumerate(zip(cells, roles, strict=True)):
        dtype = column.dtype
        if role not in CATEGORICAL and (dtype == pl.String or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            continue
        if dtype in _TEXT and role not in CATEGORICAL:
            cells[place] = column.cast(pl.String)
            continue
        cells[place] = pl.repeat(None, len(column), dtype=pl.Float64, eager=True).rename(column.name)
        unusable = dtype.is_nested() or dtype in (pl.Binary, pl.Object)
        if role != "number":
            texts[place] = read_categories(cells[place] if unusable else column, None if role == "class" else null)
        if (unusable or role not in CATEGORICAL) and len(filled := column.is_not_null().arg_true()):
            name = str(dtype.base_type())
            findings[place] = Findings({Form.TEXT: filled[0]}, texts=len(filled), foreign_type=name, unusable=unusable)
    if not cells or not len(frame):
        return Block(np.empty((len(frame), len(cells)), order="F"), texts, {}, {})
    # The usual case, plain numbers, takes this one call.
    numbers = pl.DataFrame(cells).cast(pl.Float64, strict=False)
    block = Block(numbers.to_numpy(order="fortran", writable=True), texts, findings, {})
    _read_odd_cells(block, cells, numbers, null)
    if markers := null_numbers(null):
        block.values[np.isin(block.values, markers)] = np.nan
    _note_numbers(block, roles)
    for place, role in enumerate(roles):
        # Where every cell is a plain number, its category follows from its value, should that be needed.
        if role == "either" and numbers.to_series(place).null_count() > cells[place].null_count():
            texts[place] = read_categories(cells[place], null)
    block.findings = dict(findings)
    return block


def _read_odd_cells(block: Block, cells: list[pl.Series], numbers: pl.DataFrame, null: Sequence[str]) -> None:
    """Read the texts that are no plain numbers, or that may hide thousands separators, all columns in one go."""
    points = _shown_points(block.values, cells)
    unshown = [column for place, column in enumerate(cells) if column.dtype == pl.String and place not in points]
    has_dots = (
        pl.DataFrame(unshown).select(pl.all().str.contains(".", literal=True).any()).to_dicts() if unshown else []
    )
    odd = {}
    for place, (column, plain) in enumerate(zip(cells, numbers.get_columns(), strict=True)):
        if column.dtype != pl.String:
            continue
        found, unread = block.findings[place], plain.null_count() > column.null_count()
        if place in points:
            found.first[Form.POINT] = points[place]
            if not unread:
                continue
        read = ~np.isnan(block.values[:, place])
        wanted = ~read & unread
        if unread and column.null_count():
            wanted &= column.is_not_null().to_numpy()
        if place not in points and read.any():
            wanted |= _doubtful_points(column, block.values[:, place], has_dots[0][column.name], found)
        if wanted.any():
            odd[place] = np.flatnonzero(wanted)
    if not odd:
        return
    stacked = pl.concat([cells[place].rename("") for place in odd], rechunk=True)
    positions = [rows + index * len(block.values) for index, rows in enumerate(odd.values())]
    readings = read_numbers(stacked.gather(np.concatenate(positions)), null)
    arrays, start = [readings[name].to_numpy() for name in ("form", "point", "comma")], 0
    for place, rows in odd.items():
        part = slice(start, start := start + len(rows))
        _take_readings(block, place, rows, readings["currency"][part], *(array[part] for array in arrays))


def _shown_points(values: np.ndarray, cells: list[pl.Series]) -> dict[int, int]:
    """For most columns of plain decimals, a row that shows their decimal point, at the cost of one cell each."""
    with np.errstate(invalid="ignore", over="ignore"):
        glance = np.abs(values[:_GLANCE])
        three_places = (np.round(glance, 3) == glance) & (np.round(glance, 2) != glance)
        likely = (glance % 1 > 0) & ((glance < 1) | (glance > 1000) | ~three_places)
    rows = likely.argmax(axis=0).tolist()
    texts = {place: cells[place][rows[place]] for place in np.flatnonzero(likely.any(axis=0)).tolist()}
    return {
        place: rows[place]
        for place, text in texts.items()
        if isinstance(text, str) and "." in text and not re.search(DOUBTFUL, text)
    }


def _doubtful_points(column: pl.Series, values: np.ndarray, has_dot: bool, found: Findings) -> np.ndarray:
    """A mask of the cells with plain `values` whose point may part thousands, unless one shows that it does not."""
    read = ~np.isnan(values)
    dotted = read & (has_dot and column.str.contains(".", literal=True).fill_null(False).to_numpy())
    if (whole := read & ~dotted).any():
        found.first[Form.WHOLE] = int(whole.argmax())
        found.unmarked = bool(values.any(where=whole))
    if dotted.any():
        rows = np.flatnonzero(dotted)[:_GLANCE]
        if not (doubtful := column.gather(rows).str.contains(DOUBTFUL).to_numpy()).all():
            found.first[Form.POINT] = int(rows[doubtful.argmin()])
            dotted[:] = False
    return dotted


def _take_readings(
    block: Block,
    place: int,
    rows: np.ndarray,
    currency: pl.Series,
    forms: np.ndarray,
    points: np.ndarray,
    commas: np.ndarray,
) -> None:
    block.values[rows, place] = np.where(forms == Form.COMMA, commas, points)
    found, counts = block.findings[place], np.bincount(forms, minlength=len(Form))
    for form in map(Form, np.flatnonzero(counts).tolist()):
        row = int(rows[(forms == form).argmax()])
        found.first[form] = min(row, found.first.get(form, row))
    found.unmarked |= bool(points.any(where=forms == Form.WHOLE))
    found.texts, found.numbers = int(counts[Form.TEXT]), -int(counts[Form.BOOLEAN])
    if currency.null_count() < len(rows):
        firsts = [at for at in currency.arg_unique() if currency[at]]
        found.currencies = {currency[at]: int(rows[at]) for at in firsts}
    if (doubtful := (forms == Form.DOUBTFUL_POINT) | (forms == Form.DOUBTFUL_COMMA)).any():
        block.doubts[place] = rows[doubtful], commas[doubtful]


def _note_numbers(block: Block, roles: Sequence[Role]) -> None:
    values, finite = block.values, np.isfinite(block.values)
    complete, glance = finite.all(axis=0).tolist(), values[:_GLANCE]
    measures = (finite[:_GLANCE] & (glance != 0) & (glance != 1)).any(axis=0).tolist()
    for place, role in enumerate(roles):
        if role in CATEGORICAL:
            continue
        found, column = block.findings[place], values[:, place]
        found.measures = measures[place] or bool((finite[:, place] & (column != 0) & (column != 1)).any())
        found.numbers += len(values) if complete[place] else int(finite[:, place].sum())
        if not complete[place] and (infinite := np.isinf(column)).any():
            found.first[Form.INFINITE] = int(infinite.argmax())
