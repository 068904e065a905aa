"""One block of rows to its keys' digests. Parties run different releases, so what is hashed here must never change."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blindalign.crypto.sha256 import digest_rows
from blindalign.keys.columns import KeyColumn, read_cells, read_column
from blindalign.keys.sample import Sample, draw_sample
from blindalign.keys.spec import Pass
from blindalign.keys.survey import Answers, Survey
from blindalign.keys.texts import Texts, all_filled, pack
from blindalign.options import KeyOptions

if TYPE_CHECKING:
    from blindalign.tables.rows import Rows

#: Short, so that a key of up to 47 bytes takes one block of SHA-256.
LABEL = b"ba1/key:"
#: For digests that find a table's own repeats, and never leave the party.
_OWN_LABEL = b"ba1/own:"


@dataclass(frozen=True)
class Recipe:
    """The key columns as found in the table, the passes over them, and the options that say how to read them."""

    columns: tuple[KeyColumn, ...]
    passes: tuple[Pass, ...]
    options: KeyOptions

    @property
    def named(self) -> list[int]:
        """The columns in the order of the options, which is the same at every party. One may occur twice."""
        return [index for one in self.passes if not one.subset for index in one.columns]

    def names(self, one: Pass) -> list[str]:
        return [self.columns[index].name for index in one.columns]


@dataclass(frozen=True)
class BlockSurvey:
    """What the driver learns of a block's keys."""

    blank_keys: int
    columns: list[Survey]
    sample: Sample


@dataclass(frozen=True, repr=False)
class Compared:
    """A block's key columns as they are compared, each as data and offsets. Every pass takes its digests from these."""

    columns: list[tuple[np.ndarray, np.ndarray]]

    @property
    def nbytes(self) -> int:
        return sum(data.nbytes + offsets.nbytes for data, offsets in self.columns)

    def texts(self, columns: Sequence[int]) -> list[Texts]:
        return [Texts.from_offsets(*self.columns[index]) for index in columns]


def digest_block(rows: Rows, recipe: Recipe, answers: Sequence[Answers]) -> tuple[np.ndarray, Compared, BlockSurvey]:
    """Each row's digest, (0, 0) for a blank key, given the whole columns' answers as far as they are known.

    With several passes the digest covers all key columns, is blank if no pass can use the row, and serves only to find
    repeats. The columns are then returned too.
    """
    surveys = [Survey(settled) for settled in answers]
    columns = [
        read_column(read_cells(rows, column, survey), column, recipe.options, survey)
        for column, survey in zip(recipe.columns, surveys, strict=True)
    ]
    keys = [_hashed(texts, recipe.options.hash) for texts in columns] if recipe.options.hash else columns
    compared = Compared([])
    if len(recipe.passes) == 1:
        data, offsets = pack(keys)
        digests, usable = digest_rows(LABEL, data, offsets), offsets[1:] != offsets[:-1]
    else:
        filled = np.array([texts.filled for texts in keys])
        usable = np.logical_or.reduce([filled[list(one.columns)].all(axis=0) for one in recipe.passes])
        digests, compared = own_digests(keys, usable), Compared([pack([texts]) for texts in keys])
    blank_keys = len(digests) - int(np.count_nonzero(usable))
    return digests, compared, BlockSurvey(blank_keys, surveys, draw_sample(digests, columns))


def pass_digests(number: int, columns: Sequence[Texts], wanted: np.ndarray | None = None) -> np.ndarray:
    """The digests of one pass, numbered from 1. Each has its own label, so values of different passes never meet."""
    label = LABEL if number == 1 else b"ba1/key%d:" % number
    return digest_rows(label, *pack(columns, None if wanted is None else wanted & all_filled(columns)))


def own_digests(columns: Sequence[Texts], wanted: np.ndarray) -> np.ndarray:
    """Digests that are equal where rows are equal in these columns, blanks included."""
    return digest_rows(_OWN_LABEL, *pack(columns, wanted))


def _hashed(texts: Texts, name: str) -> Texts:
    """Lower-case hex, which is how the default rule reads a partner's hashes."""
    function = getattr(hashlib, name)
    hashes = b"".join([function(text, usedforsecurity=False).digest() for text in texts.to_list()])
    width = 2 * function(usedforsecurity=False).digest_size
    return Texts.from_lengths(hashes.hex().encode(), np.full(len(texts), width)).only(texts.filled)
