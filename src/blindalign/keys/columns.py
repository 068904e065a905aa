"""One key column of one block, from its cells to the texts that are compared. Every rule is applied here, in turn."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from blindalign.keys import forms, strays
from blindalign.keys.forms import Scanned
from blindalign.keys.kinds import reader_of
from blindalign.keys.kinds.integers import read_integers
from blindalign.keys.nulls import HASHES_OF_NOTHING, KEY_MARKERS, NULL_MARKERS
from blindalign.keys.survey import LEAST_CUT, Question, Seen, Survey
from blindalign.keys.texts import CASES, Texts, pack
from blindalign.options import KeyOptions
from blindalign.options.kinds import DEFAULT_RULE, KINDS, Kind

if TYPE_CHECKING:
    from blindalign.tables.rows import Rows

#: Not through `_listed`, which would load Polars in every run for those beyond ASCII.
_KEY_MARKERS = tuple(marker.encode() for marker in KEY_MARKERS)


@dataclass(frozen=True)
class KeyColumn:
    """A column of the table, by its place and its name in the header, and the name of its kind."""

    index: int
    name: str
    kind: str | None

    @property
    def rules(self) -> Kind | None:
        return KINDS[self.kind] if self.kind else None

    def described(self, options: KeyOptions) -> dict[str, str]:
        """The column's entry in a report."""
        sentences = [self.rules.rule if self.rules else DEFAULT_RULE]
        if self.rules and (hint := self.rules.hint) and (value := getattr(options, hint.option)):
            sentences.append(f"It was read with the {hint.option.replace('_', ' ')} {value}.")
        sentences += [f"It is then replaced by its {options.hash} hash."] if options.hash else []
        return {"name": self.name, "kind": self.kind or "none", "rule": " ".join(sentences)}


@dataclass(frozen=True, repr=False)
class Cells:
    texts: Texts
    #: Whether we spelled the texts ourselves from a typed column.
    from_numbers: bool = False
    from_dates: bool = False


def read_cells(rows: Rows, column: KeyColumn, survey: Survey) -> Cells:
    """The column as it is written."""
    if (text := rows.text_column(column.index)) is not None:
        return Cells(Texts.from_offsets(*text))
    import polars as pl

    from blindalign.keys.typed import as_text

    series = rows.frame([column.index]).to_series().alias(column.name)
    if column.rules and column.rules.by_day and series.dtype == pl.Datetime:
        series = series.dt.date()
    return Cells(Texts.from_series(as_text(series, survey)), series.dtype.is_numeric(), series.dtype.is_temporal())


def read_column(cells: Cells, column: KeyColumn, options: KeyOptions, survey: Survey) -> Texts:
    """The texts as they are compared. What is no key, or cannot be read, is counted in `survey` and made blank."""
    kind = column.rules
    if kind and not kind.module:
        texts = _as_they_stand(cells, options, survey)
    else:
        scanned = _without_cut(_without_strays(values_of(cells, column, options, survey), survey), survey)
        texts = _without_fractions(scanned, survey, always=bool(kind and kind.numeric))
        if kind:
            stated = replace(options, date_format=None) if cells.from_dates else options
            texts = reader_of(kind).read(texts, stated, survey)
            survey.count(Seen.INVALID if kind.holds else Seen.MARKER, (scanned.forms != 0) & ~texts.filled)
        if nulls := _nulls_as_compared(column.kind, options):
            named = forms.scan(Texts.from_offsets(*pack([texts])), nulls).forms & forms.LISTED != 0
            survey.count(Seen.MARKER, named)
            texts = texts.only(~named)
    survey.counts[Seen.KEPT] = int(np.count_nonzero(texts.filled))
    return texts


def values_of(cells: Cells, column: KeyColumn, options: KeyOptions, survey: Survey) -> Scanned:
    """The first steps of `read_column`: the default rule, and blanks for markers and for visibly damaged keys."""
    compatible = column.kind is not None
    listed = _listed((*NULL_MARKERS, *HASHES_OF_NOTHING, *options.null), compatible) + _KEY_MARKERS
    scanned = forms.default_rule(cells.texts, listed, compatible)
    rounded = 0 if cells.from_numbers else forms.ROUNDED
    for seen, found in (
        (Seen.MARKER, forms.LISTED | forms.PUNCTUATION),
        (Seen.MASKED, forms.MASKED),
        (Seen.ROUNDED, rounded),
    ):
        rows = scanned.rows(found)
        survey.count(seen, rows)
        scanned = scanned.without(rows)
    return _with_header_as_word(scanned, column.name, compatible)


def _as_they_stand(cells: Cells, options: KeyOptions, survey: Survey) -> Texts:
    """The kind `exact`. It still heeds what the user called no value, and the type of a column changes no key."""
    scanned = forms.default_rule(cells.texts, _listed(options.null, False))
    survey.count(Seen.MARKER, named := scanned.rows(forms.LISTED))
    scanned = scanned.without(named)
    return _without_fractions(scanned, survey) if cells.from_numbers else cells.texts.only(scanned.forms != 0)


def _with_header_as_word(scanned: Scanned, name: str, compatible: bool) -> Scanned:
    """A repeated header such as `sha256` is a word, though it has digits. One such as `c1` could well be a key."""
    if not any(map(str.isdigit, name)) or sum(map(str.isalpha, name)) < 2 or not scanned.present & forms.NOT_WHOLE:
        return scanned
    headers = forms.scan(scanned.texts, _listed((name,), compatible)).rows(forms.LISTED)
    scanned.forms[headers] |= forms.WORD
    return replace(scanned, present=scanned.present | forms.WORD)


def _without_strays(scanned: Scanned, survey: Survey) -> Scanned:
    odd = scanned.count(strays.ODD)
    survey.counts[Seen.ORDINARY] = scanned.count(forms.FILLED) - odd
    if odd and not strays.counts_up(scanned) and (found := survey.answer(Question.STRAYS)):
        survey.count(Seen.STRAY, rows := found.rows(scanned))
        return scanned.without(rows)
    return scanned


def _without_cut(scanned: Scanned, survey: Survey) -> Scanned:
    survey.counts[Seen.LONG] = scanned.count(forms.LONG)
    if not survey.count(Seen.CUT, rows := scanned.rows(forms.CUT)):
        return scanned
    if len(rows) == survey.counts[Seen.LONG]:
        survey.cut = scanned.texts.some_distinct(rows, LEAST_CUT)
    return scanned.without(rows) if survey.answer(Question.ALL_CUT) else scanned


def _without_fractions(scanned: Scanned, survey: Survey, always: bool = False) -> Texts:
    """42.0 as 42, if every key is a whole number: beside 250.1, the code 250.0 is not 250."""
    survey.counts[Seen.NOT_WHOLE] = scanned.count(forms.NOT_WHOLE)
    floats = scanned.rows(forms.WHOLE_FLOAT)
    if len(floats) and (always or survey.answer(Question.ALL_WHOLE)):
        return scanned.texts.overwrite(floats, read_integers(scanned.texts.take(floats)))
    return scanned.texts


@lru_cache(maxsize=64)
def _listed(texts: tuple[str, ...], compatible: bool) -> tuple[bytes, ...]:
    """Texts as the default rule leaves them."""
    written = Texts.from_list([text.encode(errors="replace") for text in texts])
    ruled = forms.default_rule(written, (), compatible).texts
    # Not by `pack`, whose kernel a plain run would load only for this.
    data, spans = ruled.data.tobytes(), zip(ruled.starts, ruled.ends, ruled.cases, strict=True)  # type: ignore[arg-type]
    return tuple(data[start:end].translate(CASES[case].tobytes()) for start, end, case in spans)


@lru_cache(maxsize=64)
def _nulls_as_compared(kind: str | None, options: KeyOptions) -> tuple[bytes, ...]:
    """The user's spellings of no value once the kind has read them, so that 1900-01-01 stands for 1 Jan 1900 too."""
    found = []
    for null in options.null:
        survey = Survey()
        cells = Cells(Texts.from_list([null.encode(errors="replace")]))
        texts = read_column(cells, KeyColumn(0, "", kind), replace(options, null=()), survey)
        if not survey.counts[Seen.EITHER_FIRST]:
            found += forms.scan(Texts.from_offsets(*pack([texts]))).texts.to_list()
    return tuple(filter(None, found))
