"""Makes an encoder from the training rows: one party's own, or those of a whole pool."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from blindalign.training.columns.cells import Cells
from blindalign.training.columns.cuts import find_cuts
from blindalign.training.columns.encoder import Bins, Column, Encoder, Indicators, Number, group_places
from blindalign.training.columns.names import listed
from blindalign.training.columns.pooling import Pool, Scaling, Sums

#: The fewest training rows that an indicator covers, and that a party has of a value which it names to others.
LEAST_INDICATOR_ROWS = 20
LEAST_BIN_ROWS = 100
MOST_BINS = 16
#: Of one column's values, only this many of the commonest get a feature or a bin.
MOST_CATEGORIES = 1000


@dataclass
class Fitted:
    encoder: Encoder
    #: The mean and spread of each of the table's columns, used or not, over its filled cells.
    scaling: Scaling
    #: Whether every cell of every party is a number.
    is_complete: bool
    #: Sentences for the user, on the columns that were left out.
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[np.ndarray]:
        """For each column of a scorecard, the rows in each bin."""
        return [np.array(column.rows) for column in self.encoder.columns if isinstance(column, Bins)]


def fit_encoder(
    cells: Cells | Sequence[Cells],
    binned: bool,
    least: int | None = None,
    pool: Pool | None = None,
    keep_constant: bool = False,
) -> Fitted:
    """Fit an encoder to the training rows, given whole or in blocks.

    With `binned`, each column becomes bins, which `evidence.weigh` then completes. `least` raises the fewest rows of an
    indicator or bin. `keep_constant` keeps a column of one number, which otherwise is left out.
    """
    blocks, pool = [cells] if isinstance(cells, Cells) else cells, pool or Pool()
    names, least = blocks[0].names, max(least or 0, LEAST_BIN_ROWS if binned else LEAST_INDICATOR_ROWS)
    scaling, counts = pool.moments(Sums((block.values for block in blocks), names))
    numeric = [place for place in range(len(names)) if place not in blocks[0].texts]
    made: dict[int, Column] = dict(_categories(blocks, binned, least, pool))
    if binned:
        made |= _ranges(blocks, [place for place in numeric if counts[place] >= least], scaling, counts, least, pool)
    else:
        for place in numeric:
            filled, varies = int(counts[place]), bool(scaling.spreads[place])
            marks_empty = scaling.rows - filled >= least
            if filled >= min(least, scaling.rows) and (varies or marks_empty or keep_constant):
                made[place] = Number(names[place], float(scaling.means[place]), marks_empty)
    fitted = Fitted(Encoder([made[place] for place in sorted(made)]), scaling, bool((counts == scaling.rows).all()))
    if dropped := [names[place] for place in numeric if place not in made]:
        fitted.notes.append(f"Left out, as too few of their numbers differ: {listed(dropped)}.")
    if dropped := [names[place] for place in sorted(blocks[0].texts) if place not in made]:
        fitted.notes.append(
            f"Left out, as their values make no two groups of {least:,} rows: {listed(dropped)}. That is usual for "
            "names, IDs, free text and dates. To use a date, give it as a number, such as an age in days."
        )
    full = [each.name for each in made.values() if len(getattr(each, "values", None) or []) == MOST_CATEGORIES]
    if full:
        fitted.notes.append(f"Values beyond the {MOST_CATEGORIES:,} commonest count as rare in {listed(full)}.")
    return fitted


def _categories(blocks: Sequence[Cells], binned: bool, least: int, pool: Pool) -> dict[int, Column]:
    places = sorted(blocks[0].texts)
    if not places:
        return {}
    names = [blocks[0].names[place] for place in places]
    candidates = pool.union([_common_values(blocks, place) for place in places])
    own = [_group_sizes(blocks, name, values) for name, values in zip(names, candidates, strict=True)]
    made: dict[int, Column] = {}
    for place, name, values, sizes in zip(places, names, candidates, count_each(own, pool), strict=True):
        *named, empty, rare = sizes.tolist()
        commonest = sorted(range(len(values)), key=lambda at: -named[at])[:MOST_CATEGORIES]
        kept = sorted(at for at in commonest if named[at] >= least)
        rows = [named[at] for at in kept]
        rare += sum(named) - sum(rows)
        rows += [count for count in (empty, rare) if count >= least]
        if len(rows) < 2:
            continue
        values, marks = [values[at] for at in kept], {"marks_empty": empty >= least, "marks_rare": rare >= least}
        if binned:
            made[place] = Bins(name, values=values, rows=rows, evidence=[0.0] * len(rows), **marks)
        else:
            made[place] = Indicators(name, values, means=[count / sum(rows) for count in rows], **marks)
    return made


def _common_values(blocks: Sequence[Cells], place: int) -> list[str]:
    """The values that this party has enough rows of to name them."""
    if not any(map(len, blocks)):
        return []
    import polars as pl

    counted = pl.concat([block.texts[place].rename("value") for block in blocks]).drop_nulls().value_counts()
    common = counted.filter(pl.col("count") >= LEAST_INDICATOR_ROWS).sort("count", "value", descending=[True, False])
    return common["value"].head(MOST_CATEGORIES).to_list()


def _group_sizes(blocks: Sequence[Cells], name: str, values: list[str]) -> np.ndarray:
    """This party's rows of each value, then its empty cells, then its rows of other values."""
    sizes = np.zeros(len(values) + 2, np.int64)
    for block in filter(len, blocks):
        sizes += np.bincount(group_places(block, name, values, True, True), minlength=len(sizes))
    return sizes


def _ranges(
    blocks: Sequence[Cells], places: list[int], scaling: Scaling, counts: np.ndarray, least: int, pool: Pool
) -> dict[int, Column]:
    columns = [_sorted_values(blocks, place) for place in places]
    moments = Scaling(scaling.rows, scaling.means[places], scaling.spreads[places])
    cuts = find_cuts(columns, moments, counts[places], pool, MOST_BINS, least)
    own = [bin_sizes(column, edges) for column, edges in zip(columns, cuts, strict=True)]
    made: dict[int, Column] = {}
    for place, edges, sizes in zip(places, cuts, count_each(own, pool), strict=True):
        empty = scaling.rows - int(counts[place])
        rows = sizes.tolist() + [empty] * (empty >= least)
        if len(rows) > 1:
            name, evidence = blocks[0].names[place], [0.0] * len(rows)
            made[place] = Bins(name, edges=edges.tolist(), marks_empty=empty >= least, rows=rows, evidence=evidence)
    return made


def _sorted_values(blocks: Sequence[Cells], place: int) -> np.ndarray:
    values = np.concatenate([block.values[:, place] for block in blocks])
    values.sort()
    return values[: values.searchsorted(np.nan)]


def bin_sizes(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of the sorted `values` fall in each bin."""
    return np.diff(values.searchsorted(edges, "right"), prepend=0, append=len(values))


def count_each(counts: Sequence[np.ndarray], pool: Pool) -> list[np.ndarray]:
    """The pooled totals of several arrays of counts, in one sum."""
    if not counts:
        return []
    return np.split(pool.count(np.concatenate(counts)), np.cumsum([len(each) for each in counts])[:-1])
