"""Cuts columns of numbers into bins of about equal size, from nothing but pooled counts of rows below thresholds.

Each quantile is found by halving an interval. The thresholds are round numbers plus half of the column's last decimal
place, such as 1200.5 among whole numbers, so they come from no row and fall between the values that rows can have. An
interval of few rows is never halved, so the counts close in on no single row.
"""

from collections.abc import Sequence

import numpy as np

from blindalign.training.columns.pooling import Pool, Scaling

#: Columns with more decimal places are cut as if they had this many.
_MOST_DECIMALS = 9
_MOST_HALVINGS = 128
#: Powers of ten come from a table: every party must get the same bits, which `10 ** x` and `log10` do not promise.
_LOWEST_POWER = -40
_POWERS = np.array([float(f"1e{power}") for power in range(_LOWEST_POWER, 80)])
#: Any quantile from 1/n to 1 - 1/n lies within sqrt(n) spreads of the mean. The odd digits keep the bounds of tidy
#: data away from round numbers, where the last bits of a mean would decide how they are rounded.
_MARGIN = 1.0314159


def find_cuts(
    columns: Sequence[np.ndarray], scaling: Scaling, counts: np.ndarray, pool: Pool, most_bins: int, least_rows: int
) -> list[np.ndarray]:
    """Each column's rising edges, for at most `most_bins` bins of `least_rows` or more. A bin includes its upper edge.

    `columns` are this party's values, sorted and without NaN. `scaling` and `counts` are their pooled moments.
    """
    if not columns:
        return []
    totals = counts[:, None]
    bins = np.where(scaling.spreads > 0, np.clip(counts // least_rows, 1, most_bins), 1)[:, None]
    steps = np.arange(1, most_bins)
    wanted, targets = steps < bins, totals * steps / bins
    # From here on a position is a whole number of the column's last decimal place.
    scale = _units_in_one(columns, scaling.spreads, pool)[:, None]
    centre, reach = scaling.means[:, None] * scale, scaling.spreads[:, None] * scale * (_MARGIN * np.sqrt(most_bins))
    unit = _power_below(np.maximum(reach / 4, 1))
    low = np.broadcast_to((np.floor((centre - reach) / unit) - 1) * unit, targets.shape)
    high = np.broadcast_to((np.ceil((centre + reach) / unit) + 1) * unit, targets.shape)
    below_low, below_high = np.zeros(targets.shape, np.int64), np.broadcast_to(totals, targets.shape)
    close_enough = np.maximum(totals // (10 * most_bins), max(10, least_rows // 5))
    for _ in range(_MOST_HALVINGS):
        unit = _power_below(np.maximum((high - low) / 2, 1))
        middle = np.round((low + high) / 2 / unit) * unit
        halved = wanted & (below_high - below_low > close_enough) & (low < middle) & (middle < high)
        if not halved.any():
            break
        thresholds, below = (middle + 0.5) / scale, np.zeros(targets.shape, np.int64)
        for place in np.flatnonzero(halved.any(axis=1)).tolist():
            below[place] = columns[place].searchsorted(thresholds[place], "right")
        below[halved] = pool.count(below[halved])
        rises, falls = halved & (below < targets), halved & (below >= targets)
        low, below_low = np.where(rises, middle, low), np.where(rises, below, below_low)
        high, below_high = np.where(falls, middle, high), np.where(falls, below, below_high)
    # A value that fills half a bin gets a cut on both sides.
    crowded, nearer_low = below_high - below_low > totals / bins / 2, targets - below_low < below_high - targets
    chosen = np.hstack([wanted & (crowded | ~nearer_low), wanted & (crowded | nearer_low)])
    edges, below = (np.hstack([high, low]) + 0.5) / scale, np.hstack([below_high, below_low])
    return [
        _thinned(edges[place, kept], below[place, kept], int(counts[place]), most_bins, least_rows)
        for place, kept in enumerate(chosen)
    ]


def _units_in_one(columns: Sequence[np.ndarray], spreads: np.ndarray, pool: Pool) -> np.ndarray:
    """For each column, 10 to the power of its number of decimal places."""
    own = np.array([_decimals(column) for column in columns])
    decimals = pool.any(own[:, None] > np.arange(_MOST_DECIMALS)).sum(axis=1)
    # Beyond the limit, a column of tiny values still needs places enough to tell them apart.
    tiny = np.where((decimals == _MOST_DECIMALS) & (spreads > 0), np.minimum(spreads * _MARGIN, 1), 1)
    return _POWERS[decimals - 2 * _LOWEST_POWER - _place_below(tiny)]


def _decimals(column: np.ndarray) -> int:
    glance = column[:: max(1, len(column) // 64)]
    for decimals in range(_MOST_DECIMALS):
        if all((np.round(values, decimals) == values).all() for values in (glance, column)):
            return decimals
    return _MOST_DECIMALS


def _place_below(values: np.ndarray) -> np.ndarray:
    return _POWERS.searchsorted(values, "right") - 1


def _power_below(values: np.ndarray) -> np.ndarray:
    return _POWERS[_place_below(values)]


def _thinned(edges: np.ndarray, below: np.ndarray, rows: int, most_bins: int, least_rows: int) -> np.ndarray:
    """Join the smallest bin to its smaller neighbour until the bins are few and large enough."""
    inside = (below > 0) & (below < rows)
    below, firsts = np.unique(below[inside], return_index=True)
    kept, sizes = edges[inside][firsts].tolist(), np.diff(below, prepend=0, append=rows).tolist()
    while kept and (min(sizes) < least_rows or len(sizes) > most_bins):
        smallest = sizes.index(min(sizes))
        joins_left = smallest == len(kept) or (smallest > 0 and sizes[smallest - 1] <= sizes[smallest + 1])
        cut = smallest - joins_left
        sizes[cut : cut + 2] = [sizes[cut] + sizes[cut + 1]]
        del kept[cut]
    return np.array(kept)
