"""The encoder: how each column of a table becomes one or more of a model's features. It is stored in the model.

Features are in the table's own units. Scaling them is the business of whoever fits the weights.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from blindalign.tables.headers import unique_names
from blindalign.training.columns.cells import Cells

#: The place of a row that belongs to no group. It gets the column's mean.
NOWHERE = -1


class _Column(Struct, frozen=True, tag_field="encoding", omit_defaults=True):
    name: str

    @property
    def is_category(self) -> bool:
        return False

    @property
    def features(self) -> list[str]:
        return [self.name]

    def encode(self, cells: Cells, out: np.ndarray) -> None:
        """Fill `out`, which is rows by this column's features."""
        raise NotImplementedError


class Number(_Column, frozen=True, tag="number"):
    """The number itself, held between `low` and `high` if given. An empty cell gets the `mean`."""

    mean: float
    #: Whether a second feature is 1 for an empty cell.
    marks_empty: bool = False
    low: float | None = None
    high: float | None = None

    @property
    def features(self) -> list[str]:
        return [self.name] + [f"{self.name} is empty"] * self.marks_empty

    def encode(self, cells: Cells, out: np.ndarray) -> None:
        values = cells.numbers_of(self.name)
        clipped = values if self.low is None and self.high is None else np.clip(values, self.low, self.high)
        _fill(out, clipped, np.isnan(values), self.mean)


class Flag(_Column, frozen=True, tag="flag"):
    """1 where a number differs from the `usual` one. An empty cell gets the `mean`."""

    usual: float
    mean: float
    marks_empty: bool = False

    @property
    def features(self) -> list[str]:
        return [f"{self.name} is not {self.usual:.15g}"] + [f"{self.name} is empty"] * self.marks_empty

    def encode(self, cells: Cells, out: np.ndarray) -> None:
        values = cells.numbers_of(self.name)
        _fill(out, values != self.usual, np.isnan(values), self.mean)


class Indicators(_Column, frozen=True, tag="indicators"):
    """A feature for each of a category's `values`, then one for empty cells and one for all other values, if marked."""

    values: list[str]
    marks_empty: bool
    marks_rare: bool
    #: The features of a row that has none of its own.
    means: list[float]

    def __post_init__(self) -> None:
        _require(len(self.means) == len(self.features) and len(set(self.values)) == len(self.values), self.name)

    @property
    def is_category(self) -> bool:
        return True

    @property
    def features(self) -> list[str]:
        others = [f"{self.name} is empty"] * self.marks_empty + [f"{self.name} is rare"] * self.marks_rare
        return [f"{self.name} = {value}" for value in self.values] + others

    def places(self, cells: Cells) -> np.ndarray:
        """Each row's feature, or NOWHERE."""
        return group_places(cells, self.name, self.values, self.marks_empty, self.marks_rare)

    def encode(self, cells: Cells, out: np.ndarray) -> None:
        places = self.places(cells)
        np.equal(places[:, None], np.arange(len(self.means)), out=out, casting="unsafe")
        out[places == NOWHERE] = self.means


class Bins(_Column, frozen=True, tag="bins", kw_only=True):
    """One feature: the weight of evidence of the row's bin, or 0 for a row without a bin.

    The bins are those between a number's `edges`, each with its upper edge, or one for each of a category's `values`.
    Then come one for empty cells and one for all other values, if marked.
    """

    edges: list[float] | None = None
    values: list[str] | None = None
    marks_empty: bool = False
    marks_rare: bool = False
    #: Each bin's training rows, and its weight of evidence.
    rows: list[int]
    evidence: list[float]
    information_value: float = 0.0

    def __post_init__(self) -> None:
        _require((self.edges is None) != (self.values is None), self.name)
        _require(all(low < high for low, high in pairwise(self.edges or [])), self.name)
        _require(len(set(self.values or [])) == len(self.values or []), self.name)
        _require(len(self.rows) == len(self.evidence) == self.count, self.name)

    @property
    def is_category(self) -> bool:
        return self.values is not None

    @property
    def count(self) -> int:
        own = len(self.values or []) if self.edges is None else len(self.edges) + 1
        return own + self.marks_empty + self.marks_rare

    def places(self, cells: Cells) -> np.ndarray:
        """Each row's bin, or NOWHERE."""
        if self.edges is None:
            return group_places(cells, self.name, self.values or [], self.marks_empty, self.marks_rare)
        values = cells.numbers_of(self.name)
        # With so few edges, comparing with each is several times as fast as a search.
        above = (values > np.array(self.edges)[:, None]).view(np.uint8)
        places = above.sum(axis=0, dtype=np.min_scalar_type(len(self.edges))).astype(np.intp)
        places[np.isnan(values)] = len(self.edges) + 1 if self.marks_empty else NOWHERE
        return places

    def encode(self, cells: Cells, out: np.ndarray) -> None:
        out[:, 0] = np.array([*self.evidence, 0.0]).take(self.places(cells))


Column = Number | Flag | Indicators | Bins


class Encoder(Struct, frozen=True):
    columns: list[Column]

    @property
    def features(self) -> list[str]:
        return unique_names([feature for column in self.columns for feature in column.features])

    @property
    def is_plain(self) -> bool:
        """Whether each feature is just a column's number."""
        return all(isinstance(each, Number) and each == Number(each.name, each.mean) for each in self.columns)

    def encode(self, cells: Cells) -> np.ndarray:
        """A new array of rows by features, with each feature contiguous."""
        widths = [len(column.features) for column in self.columns]
        out, start = np.empty((len(cells), sum(widths)), order="F"), 0
        for column, width in zip(self.columns, widths, strict=True):
            column.encode(cells, out[:, start : start + width])
            start += width
        return out

    def unseen(self, cells: Cells) -> np.ndarray:
        """A mask of the rows with a category that the encoder does not name, as it was rare or absent in training."""
        rows = np.zeros(len(cells), bool)
        for column in self.columns:
            if isinstance(column, Indicators | Bins) and column.values is not None:
                rows |= group_places(cells, column.name, column.values, True, False) == NOWHERE
        return rows


def group_places(cells: Cells, name: str, values: Sequence[str], marks_empty: bool, marks_rare: bool) -> np.ndarray:
    """Each row's place among `values`, followed by the places of empty cells and of other values, or NOWHERE."""
    import polars as pl

    texts = cells.texts_of(name)
    known = texts.cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int32)
    places = known.fill_null(len(values) + marks_empty if marks_rare else NOWHERE).to_numpy(writable=True)
    places[texts.is_null().to_numpy()] = len(values) if marks_empty else NOWHERE
    return places


def _fill(out: np.ndarray, values: np.ndarray, empty: np.ndarray, mean: float) -> None:
    out[:, 0] = values
    out[empty, 0] = mean
    out[:, 1:] = empty[:, None]


def _require(sound: bool, name: str) -> None:
    if not sound:
        raise ValueError(f"The parts of column {name!r} do not fit together")
