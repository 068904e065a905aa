"""One party's labelled rows in a run by row: put in the agreed order, and split into training and held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from blindalign.training.by_row.plan import Declaration
from blindalign.training.columns.cells import Cells
from blindalign.training.columns.fitting import LEAST_INDICATOR_ROWS
from blindalign.training.columns.names import places
from blindalign.training.evaluation import held_out
from blindalign.training.models.model import Model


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

    def scores(self, model: Model) -> np.ndarray:
        return np.concatenate([model.scores(block) for block in self.blocks])
