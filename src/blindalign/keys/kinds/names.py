"""The kind `name`: a person's or a place's name, as its letters and digits in lower case, without accents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from blindalign.keys.survey import Survey
from blindalign.keys.texts import LOWER, Texts
from blindalign.options import KeyOptions

if TYPE_CHECKING:
    import polars as pl

#: Letters that Unicode does not take apart, as an ASCII keyboard writes them. A final sigma is final only by position.
_PLAIN_LETTERS = dict(zip("øłđðħŧŋəς", "olddhtnaσ", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
#: Elsewhere a mark makes another letter: й is not и, and a Devanagari vowel is a mark.
_ACCENTED = r"([\p{Latin}\p{Greek}])\p{Mn}+"
#: Unicode files the apostrophes of Hawaiian and of transliterated Arabic as letters.
_NO_LETTER = r"(?:[^\p{L}\p{M}\p{N}]\p{M}*|[\u02b9-\u02cf])+"


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    return texts.beyond_ascii(_plain_letters).alphanumeric(LOWER)


def _plain_letters(texts: pl.Series) -> pl.Series:
    # By way of capitals, so that ß meets SS and a Turkish dotless i meets I.
    lowered = texts.str.replace_all(_NO_LETTER, "").str.to_lowercase().str.to_uppercase().str.to_lowercase()
    bare = lowered.str.normalize("NFD").str.replace_all(_ACCENTED, "$1")
    return bare.str.replace_many(_PLAIN_LETTERS).str.normalize("NFC")
