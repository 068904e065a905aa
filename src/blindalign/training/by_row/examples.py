"""A party's table as blocks of numbers: the features, and last the label."""

from collections.abc import Sequence

import numpy as np

from blindalign.engines import Engine
from blindalign.engines.resources import FIXED_BYTES
from blindalign.errors import InputError
from blindalign.progress import Progress
from blindalign.tables.rows.numbering import Numbering, RowError, Span
from blindalign.tables.source import Piece, Source
from blindalign.training.columns.numbers import BadCell, to_numbers
from blindalign.training.models.model import LONGEST_NAME, MOST_FEATURES, Classes, places

#: Small enough to stay in the cache between the two products of a round.
_BLOCK_BYTES = 2 << 20
_FEATURE_CURE = "Every feature needs a number in every row. Fill or encode the column, or leave it out with --ignore."
_LABEL_CURE = "Every row needs a label: a number, or one of two classes named as --classes NEGATIVE,POSITIVE."


class Examples:
    """The constructor makes the quick checks, and `read` the rest."""

    def __init__(self, source: Source, label: str, ignore: Sequence[str], classes: Classes | None) -> None:
        self._source, self.classes = source, classes
        label_place, ignored = source.find(label), {source.find(name) for name in ignore}
        if label_place in ignored:
            raise InputError("The --label column cannot also be an --ignore column.")
        self._places = [place for place in range(len(source.columns)) if place != label_place and place not in ignored]
        self.features = [source.columns[place] for place in self._places]
        self.label = source.columns[label_place]
        self._places.append(label_place)
        self.blocks: list[np.ndarray] = []
        self._numbering = Numbering()
        _check_names(self.features, self._places)

    @property
    def rows(self) -> int:
        return self._numbering.rows

    def read(self, engine: Engine, memory: int | None, progress: Progress) -> None:
        """Keep the blocks as they come: joining them would hold every number twice."""
        progress.phase("reading", unit="rows")
        pieces = self._source.pieces(engine.block_bytes, engine.remote)
        for span, loaded in engine.each(lambda piece: engine.run(_load, piece, self._places, self.classes), pieces):
            start = self.rows
            self._numbering.add(span)
            if isinstance(loaded, BadCell):
                cure = _LABEL_CURE if loaded.column == len(self.features) else _FEATURE_CURE
                raise loaded.error(self._numbering, start, [*self.features, self.label][loaded.column], cure)
            self.blocks += [np.require(block, requirements="W") for block in loaded]
            progress.advance(self.rows - start)
            if memory is not None and FIXED_BYTES + 8 * self.rows * len(self._places) > memory:
                raise InputError("--memory is too small: training holds every number in memory, at 8 bytes each.")
        if not self.rows:
            raise InputError("This party's table has no rows to train on.")

    def require_two_classes(self) -> None:
        """Only now is it known that the coordinator chose a logistic model."""
        start = 0
        for block in self.blocks:
            if (outside := (block[:, -1] != 0) & (block[:, -1] != 1)).any():
                cell = BadCell(int(outside.argmax()), len(self.features), "holds a label other than 0 and 1")
                cure = "The coordinator chose --model logistic. Name the two classes with --classes NEGATIVE,POSITIVE."
                raise cell.error(self._numbering, start, self.label, cure)
            start += len(block)

    def arrange(self, features: list[str]) -> None:
        """Put the columns in the agreed order."""
        order = [*places(features, self.features), len(features)]
        if order != sorted(order):
            for block in self.blocks:
                block[:] = block[:, order]
            self.features = [self.features[place] for place in order[:-1]]


def _load(
    piece: Piece, columns: list[int], classes: Classes | None
) -> tuple[Span | RowError, list[np.ndarray] | BadCell]:
    try:
        rows = piece.load()
    except RowError as error:
        return error, []
    numbers = to_numbers(rows.frame(columns), classes)
    if isinstance(numbers, BadCell):
        return rows.span, numbers
    return rows.span, np.array_split(numbers, -(-numbers.nbytes // _BLOCK_BYTES)) if len(numbers) else []


def _check_names(features: list[str], columns: list[int]) -> None:
    if not 0 < len(features) <= MOST_FEATURES:
        raise InputError(f"Training takes 1 to {MOST_FEATURES:,} features, and this table has {len(features):,}.")
    seen = set()
    for name, place in zip(features, columns, strict=False):
        if not name.strip() or len(name) > LONGEST_NAME:
            raise InputError(
                f"Column {place + 1} needs a name of 1 to {LONGEST_NAME} characters, as features are matched by name. "
                "Name it, or leave it out with --ignore (--ignore '' if it has no name)."
            )
        if name in seen:
            raise InputError(f"Two columns are named {name!r}, and features are matched by name. Rename one.")
        seen.add(name)
