"""Judges whole columns from their parsed blocks: which hold numbers, with which decimal mark, and which cell is bad."""

from collections.abc import Sequence

import polars as pl

from blindalign.errors import InputError, spell
from blindalign.tables.rows.numbering import Numbering
from blindalign.training.columns.cells import CellOptions, Cells
from blindalign.training.columns.parsing import CATEGORICAL, Block, Findings, Role
from blindalign.training.columns.spellings import Form, read_categories


class Survey:
    """`add` each block in the table's order, and call `finish` after the last. Both raise InputError for a bad cell.

    `cells` then gives a block's values. For a block that `is_settled`, it may be called before the end.
    """

    def __init__(self, names: Sequence[str], roles: Sequence[Role], options: CellOptions, cures: Sequence[str]) -> None:
        """`cures` says, for each column, what to do about text among its numbers."""
        #: The caller adds each block's span to this before the block.
        self.numbering = Numbering()
        self._names, self._roles, self._options, self._cures = names, list(roles), options, cures
        self._columns = [Findings() for _ in names]

    def add(self, block: Block) -> None:
        start = self.numbering.rows - len(block.values)
        for place, new in sorted(block.findings.items()):
            known = self._columns[place]
            known.first = {form: start + row for form, row in new.first.items()} | known.first
            known.currencies = {sign: start + row for sign, row in new.currencies.items()} | known.currencies
            known.texts, known.numbers = known.texts + new.texts, known.numbers + new.numbers
            known.measures |= new.measures
            known.unmarked |= new.unmarked
            known.foreign_type = known.foreign_type or new.foreign_type
            if new.unusable:
                cause = f"holds a {new.foreign_type}, which is neither a number nor a category,"
                raise self.error(place, known.first[Form.TEXT], cause, f"Leave it out with {spell('ignore')}.")
            if self._roles[place] == "number":
                self._check_numbers(place)

    def is_settled(self, block: Block) -> bool:
        """Whether the columns have shown how to read each of this block's numbers."""
        return all({Form.POINT, Form.COMMA} & self._columns[place].first.keys() for place in block.doubts)

    def finish(self) -> None:
        for place, found in enumerate(self._columns):
            if self._roles[place] == "either":
                self._roles[place] = "category" if found.texts and found.texts >= found.numbers else "number"
        numeric = [place for place, role in enumerate(self._roles) if role == "number"]
        shown = {form for place in numeric for form in self._columns[place].first}
        for place in numeric:
            self._check_numbers(place)
            first = self._columns[place].first
            if self._options.decimal or Form.POINT in first or Form.COMMA in first:
                continue
            # 1.250 is an ordinary decimal, unless it stands beside 980 or in a table that has decimal commas. Beside
            # a bare 0 it is ordinary too, once another column has decimal points.
            beside_whole = self._columns[place].unmarked or (Form.WHOLE in first and Form.POINT not in shown)
            unusual = beside_whole or Form.COMMA in shown
            suspect = [Form.DOUBTFUL_COMMA] + [Form.DOUBTFUL_POINT] * unusual
            if doubtful := [form for form in suspect if form in first]:
                mark = "comma" if doubtful[0] == Form.DOUBTFUL_COMMA else "point"
                cause = f"holds a number that can be read two ways, as its {mark} may mark decimals or thousands,"
                cure = f"Name the table's decimal mark: {spell('decimal', 'point')} or {spell('decimal', 'comma')}."
                raise self.error(place, first[doubtful[0]], cause, cure)

    def cells(self, block: Block) -> Cells:
        for place, (rows, values) in block.doubts.items():
            first = self._columns[place].first
            if Form.COMMA in first or (Form.POINT not in first and self._options.decimal == "comma"):
                block.values[rows, place] = values
        texts = {}
        for place, role in enumerate(self._roles):
            if role in CATEGORICAL:
                known = block.texts.get(place)
                plain = block.values[:, place]
                texts[place] = read_categories(pl.Series(plain, nan_to_null=True)) if known is None else known
                plain[:] = float("nan")
        return Cells(self._names, block.values, texts)

    def error(self, place: int, row: int, cause: str, cure: str) -> InputError:
        """An error that names a cell by its column and row, and not by its content."""
        return InputError(f"Column {self._names[place]!r} {cause} in {self.numbering.where(row)}.", cure)

    def _check_numbers(self, place: int) -> None:
        found = self._columns[place]
        first = found.first
        if words := [first[form] for form in [Form.TEXT] + [Form.BOOLEAN] * found.measures if form in first]:
            held = f"a {found.foreign_type}" if found.foreign_type else "text"
            raise self.error(place, min(words), f"holds {held}, not a number,", self._cures[place])
        if Form.INFINITE in first:
            raise self.error(
                place, first[Form.INFINITE], "holds a value that is not finite", "Mend or empty that cell."
            )
        if Form.POINT in first and Form.COMMA in first:
            cause = f"has a decimal point in {self.numbering.where(first[Form.POINT])}, but a decimal comma"
            raise self.error(place, first[Form.COMMA], cause, "Write all of its numbers one way.")
        if len(found.currencies) > 1:
            second = sorted(found.currencies.values())[1]
            raise self.error(place, second, "changes to another currency", "Give all of its amounts in one.")
