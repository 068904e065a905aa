"""The kind `code`: postcodes, IBANs and national IDs, as their letters and digits in capitals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from blindalign.keys.survey import Survey
from blindalign.keys.texts import UPPER, Texts
from blindalign.options import KeyOptions

if TYPE_CHECKING:
    import polars as pl


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    return texts.beyond_ascii(_capitals_and_digits).alphanumeric(UPPER)


def _capitals_and_digits(texts: pl.Series) -> pl.Series:
    capitals = texts.str.to_lowercase().str.to_uppercase().str.normalize("NFKC")
    return capitals.str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "")
