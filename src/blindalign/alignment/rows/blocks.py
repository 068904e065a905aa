"""A table once it has been read: blocks of rows and of their keys' digests, held by an engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from blindalign.engines import Ref
    from blindalign.keys.digests import Compared, Recipe
    from blindalign.keys.sample import Sample
    from blindalign.keys.survey import Answers, Survey
    from blindalign.tables.rows import Rows
    from blindalign.tables.source import Source


@dataclass(frozen=True)
class Block:
    """The rows at positions `start` to `start + count`, and their (count, 2) digests. A blank key's is (0, 0)."""

    rows: Ref[Rows]
    digests: Ref[np.ndarray]
    #: The key columns as they are compared. Only a run of several passes holds any.
    compared: Ref[Compared]
    start: int
    count: int
    #: The bytes that the rows take.
    nbytes: int


@dataclass(frozen=True, repr=False)
class Table:
    source: Source
    blocks: list[Block]
    rows: int
    blank_keys: int
    #: A position's place as a spreadsheet shows it, such as `row 7` or `row 7 of part-2.csv`.
    where: Callable[[int], str]
    recipe: Recipe
    #: What was found in each key column.
    surveys: list[Survey]
    sample: Sample

    @property
    def answers(self) -> tuple[Answers, ...]:
        """What it takes to read a block's key columns again as they were compared."""
        return tuple(survey.settled for survey in self.surveys)
