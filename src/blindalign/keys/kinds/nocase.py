"""The kind `nocase`: any text, in lower case."""

from blindalign.keys.survey import Survey
from blindalign.keys.texts import LOWER, Texts
from blindalign.options import KeyOptions


def read(texts: Texts, options: KeyOptions, survey: Survey) -> Texts:
    # By way of capitals, so that ß meets SS and both sigmas meet.
    return texts.beyond_ascii(
        lambda wide: wide.str.to_lowercase().str.to_uppercase().str.to_lowercase().str.normalize("NFKC")
    ).in_case(LOWER)
