"""One party's labelled rows in a run by row: put in the agreed order, and split into training and held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from blindalign.training.by_row.plan import Declaration
from blindalign.training.columns.cells import Cells
from blindalign.training.columns.fitting import LEAST_INDICATOR_ROWS
from blindalign.training.columns.names import places
from blindalign.training.columns.pooling import Pool
from blindalign.training.evaluation import held_out
from blindalign.training.models.model import Model

#: Rows that are enough to show that nearly any column varies.
_GLANCE = 128


@dataclass
class Examples:
    blocks: list[Cells]
    labels: np.ndarray

    @classmethod
    def none(cls, agreed: Declaration) -> Self:
        """The coordinator's: the agreed columns without a row."""
        texts = {}
        if agreed.categories:
            import polars as pl

            texts = dict.fromkeys(places(agreed.categories, agreed.features), pl.Series(dtype=pl.String))
        return cls([Cells(agreed.features, np.empty((0, len(agreed.features))), texts)], np.empty(0))

    def arrange(self, features: list[str]) -> None:
        """Give the columns the agreed order and spelling."""
        order = places(features, self.blocks[0].names)
        for index, block in enumerate(self.blocks):
            if order != sorted(order):
                block.values[:] = block.values[:, order]
            texts = {new: block.texts[old] for new, old in enumerate(order) if old in block.texts}
            self.blocks[index] = Cells(features, block.values, texts)

    def hold_out(self, fraction: float, by_class: bool) -> "Examples":
        """Take that fraction of the rows away, evenly spaced, and return them.

        Counting within each class keeps a table whose labels repeat in a pattern from holding out one class alone.
        """
        held = np.empty(len(self.labels), bool)
        order = np.argsort(self.labels, kind="stable") if by_class else slice(None)
        held[order] = held_out(len(held), fraction)
        taken = []
        for index, mask in enumerate(np.split(held, np.cumsum([len(block) for block in self.blocks])[:-1])):
            taken.append(self.blocks[index].take(mask))
            self.blocks[index] = self.blocks[index].take(~mask)
        labels, self.labels = self.labels[held], self.labels[~held]
        return Examples(taken, labels)

    def empty_scarce_columns(self) -> list[str]:
        """Empty each column that has only a few numbers here, lest the pooled mean be theirs. Returns their names."""
        filled = np.zeros(len(self.blocks[0].names), np.int64)
        for block in self.blocks:
            open_places = np.flatnonzero(filled < LEAST_INDICATOR_ROWS)
            filled[open_places] += (~np.isnan(block.values[:, open_places])).sum(axis=0)
        scarce = np.flatnonzero((filled > 0) & (filled < LEAST_INDICATOR_ROWS))
        for block in self.blocks:
            block.values[:, scarce] = np.nan
        return [self.blocks[0].names[place] for place in scarce.tolist()]

    def flatten_lone_values(self, pool: Pool) -> list[str]:
        """Where a column leaves each party's usual number in only a few rows of the pool, give those rows that number.

        The column's products with the others and with the label would otherwise show those rows. Returns the names.
        """
        names, glance = self.blocks[0].names, self.blocks[0].values[:_GLANCE]
        usual, unusual = _usual_numbers(glance)
        for place in np.flatnonzero(unusual < LEAST_INDICATOR_ROWS).tolist():
            column = np.concatenate([block.values[:, place] for block in self.blocks])
            (usual[place],), (unusual[place],) = _usual_numbers(column[:, None])
        totals = pool.count(np.append(np.minimum(unusual, LEAST_INDICATOR_ROWS), len(self.labels)))
        # In a small pool, a few rows are an ordinary minority.
        few = np.clip(totals[-1] // LEAST_INDICATOR_ROWS, 2, LEAST_INDICATOR_ROWS)
        lone = np.flatnonzero((totals[:-1] > 0) & (totals[:-1] < few))
        for block in self.blocks:
            block.values[:, lone] = np.where(np.isnan(block.values[:, lone]), np.nan, usual[lone])
        return [names[place] for place in lone.tolist()]

    def scores(self, model: Model) -> np.ndarray:
        return np.concatenate([model.scores(block) for block in self.blocks])


def _usual_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's middle number, which is its commonest if that fills half of it, and how many numbers differ."""
    filled = (~np.isnan(values)).sum(axis=0)
    if not len(values):
        return np.zeros(len(filled)), filled
    middle = np.sort(values, axis=0)[filled // 2, np.arange(len(filled))]
    return middle, filled - (values == middle).sum(axis=0)
