"""The options for reading cells, which training and scoring share. Light to import."""

from typing import Annotated, Literal, get_args

from blindalign.options.checks import OneOf
from blindalign.options.declaring import Option
from blindalign.options.tables import NullKeywords

DecimalMark = Literal["point", "comma"]


class CellKeywords(NullKeywords, total=False):
    decimal: Annotated[
        DecimalMark | None,
        Option(
            "Reading",
            OneOf(get_args(DecimalMark)),
            None,
            "The decimal mark, where a column such as 1,250 leaves doubt.",
        ),
    ]
