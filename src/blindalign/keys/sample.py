"""A fair sample of a table's keys: the distinct ones whose digests are smallest.

It is the same however the rows are ordered or cut into blocks, and it is the whole of a small table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.keys.shapes import shape_marks
from blindalign.keys.texts import Texts

SAMPLE_KEYS = 500
#: No phone number or date in a usual spelling is longer.
_WIDTH = 40


@dataclass(frozen=True, repr=False)
class Sample:
    """For each sampled key: its digest's top word, its row, and for each column its text and its shape's hash."""

    ranks: np.ndarray
    rows: np.ndarray
    #: A text too long to keep is `#`.
    texts: np.ndarray
    shapes: np.ndarray


def draw_sample(digests: np.ndarray, columns: Sequence[Texts]) -> Sample:
    """The sample of one block."""
    ranks = digests[:, 0]
    # Nearly always, the keys under this limit are enough, which saves sorting them all.
    for limit in (2**64 * 2 * SAMPLE_KEYS // max(len(ranks), 2 * SAMPLE_KEYS + 1), 2**64 - 1):
        # A blank's 0 wraps around to the top.
        rows = np.flatnonzero(ranks - np.uint64(1) < limit)
        rows = rows[np.unique(ranks[rows], return_index=True)[1][:SAMPLE_KEYS]]
        if len(rows) == SAMPLE_KEYS:
            break
    texts = np.zeros((len(rows), len(columns), _WIDTH), np.uint8)
    shapes = np.zeros((len(rows), len(columns)), np.uint64)
    for index, column in enumerate(column.take(rows) for column in columns):
        if column.filled.any():
            sizes = column.ends - column.starts
            fits = sizes <= _WIDTH
            places = np.arange(sizes.max(initial=0, where=fits))
            found = column.data.take(column.starts[:, None] + places, mode="clip")
            texts[:, index, : len(places)] = found * (places < (sizes * fits)[:, None])
            texts[~fits, index, 0] = ord("#")
            shapes[:, index] = shape_marks(column)
    return Sample(ranks[rows], rows, texts.view(f"S{_WIDTH}")[:, :, 0], shapes)


def merge_samples(samples: Sequence[tuple[int, Sample]]) -> Sample:
    """The table's sample, from each block's first position and sample."""
    ranks = np.concatenate([sample.ranks for _, sample in samples])
    chosen = np.unique(ranks, return_index=True)[1][:SAMPLE_KEYS]
    return Sample(
        ranks[chosen],
        np.concatenate([sample.rows + start for start, sample in samples])[chosen],
        np.concatenate([sample.texts for _, sample in samples])[chosen],
        np.concatenate([sample.shapes for _, sample in samples])[chosen],
    )
