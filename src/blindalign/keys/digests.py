"""One block of rows to its keys' digests. Parties run different releases, so what is hashed here must never change."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blindalign.crypto.sha256 import digest_rows
from blindalign.keys import forms
from blindalign.keys.kinds.dates import read_dates
from blindalign.keys.kinds.integers import read_integers
from blindalign.keys.lookalikes import Sample, draw_sample
from blindalign.keys.survey import Question, Seen, Survey, all_whole_floats
from blindalign.keys.texts import Texts, pack
from blindalign.options import KeyOptions

if TYPE_CHECKING:
    from blindalign.tables.rows import Rows

#: Short, so that a key of up to 47 bytes takes one block of SHA-256.
LABEL = b"ba1/key:"

Answers = Sequence[Mapping[Question, bool]]


@dataclass(frozen=True)
class KeyColumn:
    index: int
    name: str
    kind: str | None


@dataclass(frozen=True)
class Recipe:
    """The key's columns as found in the table, and the options that say how to read them."""

    columns: tuple[KeyColumn, ...]
    options: KeyOptions


@dataclass(frozen=True)
class BlockSurvey:
    rows: int
    blank_keys: int
    columns: list[Survey]
    sample: Sample


def digest_block(rows: Rows, recipe: Recipe, answers: Answers) -> tuple[np.ndarray, BlockSurvey]:
    surveys = [Survey(settled) for settled in answers]
    columns = [
        read_column(rows, column, recipe.options, survey)[1]
        for column, survey in zip(recipe.columns, surveys, strict=True)
    ]
    data, offsets = pack([_hashed(columns[0], recipe.options.hash)] if recipe.options.hash else columns)
    digests = digest_rows(LABEL, data, offsets)
    unruled = [None if column.kind else texts for column, texts in zip(recipe.columns, columns, strict=True)]
    blank_keys = int(np.count_nonzero(offsets[1:] == offsets[:-1]))
    return digests, BlockSurvey(len(digests), blank_keys, surveys, draw_sample(digests, unruled))


def read_column(rows: Rows, column: KeyColumn, options: KeyOptions, survey: Survey) -> tuple[Texts, Texts]:
    """A column's texts as written and as compared. One that its kind cannot read is counted, and compared as blank."""
    written, typed = _written(rows, column, survey)
    kind = column.kind
    texts, found = forms.default_rule(written, compatible=kind not in (None, "exact"))
    filled = found != forms.BLANK
    survey.count(Seen.FILLED, filled)
    if kind == "exact" and typed != "number":
        return written, written.only(filled)
    if kind is None and not typed:
        survey.count(Seen.ROUNDED, found == forms.ROUNDED)
    whole_floats = found == forms.WHOLE_FLOAT
    if kind in ("phone", "date"):
        # Here a fraction of zeros can mean nothing else, and must not be read as more digits.
        if len(floats := np.flatnonzero(whole_floats)):
            texts = texts.overwrite(floats, read_integers(texts.take(floats)))
    elif kind == "int" or (survey.count(Seen.WHOLE_FLOAT, whole_floats) and survey.answer(all_whole_floats)):
        texts = read_integers(texts)
    if kind == "nocase":
        texts = forms.without_case(texts)
    elif kind == "date":
        texts = read_dates(texts, None if typed == "date" else options.date_format, survey)
    elif kind == "phone":
        from blindalign.keys.kinds.phones import read_phones

        texts = read_phones(texts.only(found != forms.ROUNDED), options.region)
    survey.count(Seen.INVALID, filled & ~texts.filled)
    return written, texts


def _written(rows: Rows, column: KeyColumn, survey: Survey) -> tuple[Texts, str | None]:
    """The cells as text, and whether we spelled them ourselves from a "number" or a "date"."""
    if (text := rows.text_column(column.index)) is not None:
        return Texts.from_offsets(*text), None
    import polars as pl

    from blindalign.keys.typed import as_text

    series = rows.frame([column.index]).to_series().alias(column.name)
    if column.kind == "date" and series.dtype == pl.Datetime:
        series = series.dt.date()
    typed = "number" if series.dtype.is_numeric() else "date" if series.dtype.is_temporal() else None
    return Texts.from_series(as_text(series, survey)), typed


def _hashed(texts: Texts, name: str) -> Texts:
    """Lower-case hex, which is how the default rule reads a partner's hashes."""
    function = getattr(hashlib, name)
    hashes = b"".join([function(text, usedforsecurity=False).digest() for text in texts.to_list()])
    width = 2 * function(usedforsecurity=False).digest_size
    return Texts.from_lengths(hashes.hex().encode(), np.full(len(texts), width)).only(texts.filled)
