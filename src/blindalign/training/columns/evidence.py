"""A scorecard's weights of evidence and information values.

A bin's weight of evidence is ln(its share of the negatives / its share of the positives), so a safer bin has a higher
one. A column's information value adds up, over its bins, the difference of the two shares times that weight.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from blindalign.training.columns.cells import Cells
from blindalign.training.columns.encoder import Bins, Encoder

#: Rows added to each class of each bin, so that a bin of one class has a finite weight.
_SMOOTHING = 0.5
#: Logarithms differ between machines in their last bits, and every party of a pool must store the same numbers.
_DECIMALS = 6


def count_positives(encoder: Encoder, cells: Cells, labels: np.ndarray) -> list[np.ndarray]:
    """For each column, how many rows of each bin have the label 1."""
    positives = cells.take(labels == 1)
    return [np.bincount(each.places(positives) + 1, minlength=each.count + 1)[1:] for each in _binned(encoder)]


def weigh(encoder: Encoder, rows: Sequence[np.ndarray], positives: Sequence[np.ndarray]) -> Encoder:
    """The encoder with its weights of evidence, from each bin's rows and positives. The latter may be noisy."""
    weighed = []
    for column, sizes, counts in zip(_binned(encoder), rows, positives, strict=True):
        bad = np.clip(counts, 0, sizes)
        good, bad = sizes - bad + _SMOOTHING, bad + _SMOOTHING
        good, bad = good / good.sum(), bad / bad.sum()
        evidence = np.log(good / bad)
        value = round(float((good - bad) @ evidence), _DECIMALS)
        weighed.append(replace(column, evidence=(evidence.round(_DECIMALS) + 0.0).tolist(), information_value=value))
    return Encoder([*weighed])


def _binned(encoder: Encoder) -> list[Bins]:
    return [column for column in encoder.columns if isinstance(column, Bins)]
