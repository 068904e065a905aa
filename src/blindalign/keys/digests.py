"""One block of rows to its keys' digests. Parties run different releases, so what is hashed here must never change."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from blindalign.crypto.sha256 import digest_rows
from blindalign.keys.columns import KeyColumn, read_cells, read_column
from blindalign.keys.sample import Sample, draw_sample
from blindalign.keys.spec import Pass
from blindalign.keys.survey import Answers, Survey
from blindalign.keys.texts import Texts, pack
from blindalign.options import KeyOptions

if TYPE_CHECKING:
    from blindalign.tables.rows import Rows

#: Short, so that a key of up to 47 bytes takes one block of SHA-256.
LABEL = b"ba1/key:"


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
    """What a block keeps of its key columns in a run of several passes, so that each column is read only once."""

    #: By the pass's number, for the keys that the user spelled out: the digests, and the rows without a blank in it.
    #: A row with some blanks has a digest too, which tells whether it repeats another.
    keys: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    #: The first key's columns as data and offsets, if there are passes over subsets of them.
    columns: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for pair in (*self.keys.values(), *self.columns) for array in pair)

    def digests(self, number: int, one: Pass, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Some rows' digests in the pass with this number, counted from 1. A row with a blank in it has (0, 0)."""
        if one.subset:
            columns = [Texts.from_offsets(*self.columns[index]).take(rows) for index in one.columns]
            return digest_rows(_label(number), *pack(columns))
        digests, complete = self.keys[number]
        return digests[rows] * complete[rows, None]


def digest_block(rows: Rows, recipe: Recipe, answers: Sequence[Answers]) -> tuple[np.ndarray, Compared, BlockSurvey]:
    """Each row's digest, (0, 0) for a blank key, given the whole columns' answers as far as they are known.

    With several passes the digest covers all key columns, is blank if no pass can use the row, and serves only to find
    the table's own repeats. The passes take theirs from `Compared`.
    """
    surveys = [Survey(settled) for settled in answers]
    columns = [
        read_column(read_cells(rows, column, survey), column, recipe.options, survey)
        for column, survey in zip(recipe.columns, surveys, strict=True)
    ]
    keys = [_hashed(texts, recipe.options.hash) for texts in columns] if recipe.options.hash else columns
    if len(recipe.passes) == 1:
        data, offsets = pack(keys)
        digests, usable, compared = digest_rows(LABEL, data, offsets), offsets[1:] != offsets[:-1], Compared()
    else:
        usable, compared = _for_passes(keys, recipe.passes)
        digests = reduce(np.bitwise_xor, (some for some, _ in compared.keys.values()))
    blank_keys = len(digests) - int(np.count_nonzero(usable))
    return digests, compared, BlockSurvey(blank_keys, surveys, draw_sample(digests, columns))


def _for_passes(columns: Sequence[Texts], passes: Sequence[Pass]) -> tuple[np.ndarray, Compared]:
    """The rows that some pass can use, and what the passes need."""
    filled = np.array([texts.filled for texts in columns])
    complete = [np.logical_and.reduce(filled[list(one.columns)]) for one in passes]
    usable = reduce(np.logical_or, complete)
    keys = {
        number: (digest_rows(_label(number), *pack([columns[i] for i in one.columns], usable)), complete[number - 1])
        for number, one in enumerate(passes, 1)
        if not one.subset
    }
    packed = (pack([columns[index]]) for index in passes[0].columns if passes[1].subset)
    # Copies, since a column may be a small view of a large array, which would stay alive unaccounted.
    return usable, Compared(keys, [(data.copy(), offsets) for data, offsets in packed])


def _label(number: int) -> bytes:
    """Each pass has its own, so that values of different passes never meet."""
    return LABEL if number == 1 else b"ba1/key%d:" % number


def _hashed(texts: Texts, name: str) -> Texts:
    """Lower-case hex, which is how the default rule reads a partner's hashes."""
    function = getattr(hashlib, name)
    hashes = b"".join([function(text, usedforsecurity=False).digest() for text in texts.to_list()])
    width = 2 * function(usedforsecurity=False).digest_size
    return Texts.from_lengths(hashes.hex().encode(), np.full(len(texts), width)).only(texts.filled)
