"""The options for reading a table, and for the files that a run writes."""

from collections.abc import Sequence
from os import PathLike
from typing import Annotated, Literal, TypedDict, get_args

from blindalign.options import checks
from blindalign.options.checks import OneOf, Several
from blindalign.options.declaring import Option, Options

#: A path, as callers give it.
Place = str | PathLike[str]
Quoting = Literal["csv", "backslash", "none"]


class ReadKeywords(TypedDict, total=False):
    encoding: Annotated[
        str | None,
        Option("Reading", checks.text, "NAME", "The code page of text that is not UTF-8, such as cp1252 or gb18030."),
    ]
    separator: Annotated[
        str | None, Option("Reading", checks.text, "CHAR", "The character between cells, if it is not found by itself.")
    ]
    quoting: Annotated[
        Quoting | None,
        Option("Reading", OneOf(get_args(Quoting)), None, "How text protects its separators, where it leaves doubt."),
    ]
    sheet: Annotated[str | int | None, Option("Reading", checks.name, "NAME", "The sheet of a workbook.")]
    no_header: Annotated[
        bool | None, Option("Reading", checks.switch, None, "The first row is data. Columns are named 1, 2, ...", False)
    ]
    query: Annotated[
        str | None, Option("Reading", checks.text, "SQL", "The query to run when the table is a database URL.")
    ]


class MemoryKeywords(TypedDict, total=False):
    memory: Annotated[
        str | int | None,
        Option("Resources", checks.size, "SIZE", "The memory to use, such as 4GB; the rest spills to disk."),
    ]


class NullKeywords(TypedDict, total=False):
    null: Annotated[
        str | Sequence[str] | None,
        Option("Reading", Several(checks.text, ordered=False), "TEXT", "One more spelling of 'no value'.", ()),
    ]


class ForceKeywords(TypedDict, total=False):
    force: Annotated[
        bool | None, Option("Output", checks.switch, None, "Replace files that exist, though never an input.", False)
    ]


class ReportKeywords(ForceKeywords, total=False):
    report: Annotated[
        Place | Sequence[Place] | None,
        Option("Output", Several(checks.location), "FILE", "A report: .json for programs, .html for people.", ()),
    ]
    purpose: Annotated[
        str | None, Option("Output", checks.text, "TEXT", "Why the run is made, for this party's report.")
    ]


class _RowFileKeywords(TypedDict, total=False):
    out: Annotated[
        Place | None,
        Option("Output", checks.location, "FILE", "Where the aligned rows go. The format follows the extension."),
    ]
    unmatched: Annotated[
        Place | None, Option("Output", checks.location, "FILE", "Where this party's remaining rows go.")
    ]


class OutputKeywords(_RowFileKeywords, ForceKeywords):
    pass


class _ReaderKeywords(ReadKeywords, MemoryKeywords, total=False):
    pass


class ReadOptions(Options, keywords=_ReaderKeywords):
    """What a file cannot say for itself, and the memory that reading it may take."""


class OutputOptions(Options, keywords=OutputKeywords):
    """Where an alignment's rows go."""


class ReportOptions(Options, keywords=ReportKeywords):
    """Where a run is recorded."""
