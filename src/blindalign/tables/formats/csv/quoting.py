"""Decides how a delimited table is quoted, or finds that only its owner can say.

Without the option a file is read as RFC 4180. A block may show signs of another dialect, and only then is the whole
file tried in that one. If it fits both and they differ, the run stops: a guess could lose rows or change cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from blindalign.errors import InputError, spell
from blindalign.kernels import kernel
from blindalign.storage import InputFile
from blindalign.tables.formats.csv.blocks import parse, row_blocks
from blindalign.tables.formats.csv.dialects import RARELY_QUOTED, Dialect, requoted
from blindalign.tables.formats.csv.layout import Layout
from blindalign.tables.formats.csv.scanning import COMMA, CR, LF, QUOTE, SPACE, cell_start
from blindalign.tables.rows.lines import TextRows
from blindalign.tables.rows.numbering import Origin, RowError
from blindalign.tables.streams import TextFile

#: What `_signs` looks for: a cell whose lines each look like a row, a quote within a bare cell, quotes that protect
#: nothing, any quoted cell, and a row without quotes.
_SWALLOWS, _BARE_QUOTE, _NEEDLESS, _QUOTED, _PLAIN_ROW = range(5)
_SEMICOLON = ord(";")
_TRIAL_BYTES = 1 << 20


@dataclass(frozen=True)
class OpenedFile:
    """A file of a table, told apart from the same file in any other run."""

    file: InputFile = field(compare=False)
    layout: Layout = field(compare=False)
    identity: tuple[str, str]


@dataclass
class _Trial:
    """What came of reading files in one dialect."""

    fits: bool = True
    rows: int = 0
    nulls: int = 0
    escapes: int = 0
    doubled_backslashes: bool = False
    signs: set[int] = field(default_factory=set)


def backslash_dialect(files: Sequence[InputFile], layout_of: Callable[[InputFile, Dialect], Layout]) -> Dialect:
    """The kind of backslash quoting that the whole table fits, or else the one that fits the most rows."""
    trials: dict[Dialect, _Trial] = {}
    for dialect in (Dialect.ESCAPED, Dialect.ENCLOSED, Dialect.SPARK):
        trial = trials[dialect] = _Trial()
        for file in files:
            try:
                layout = layout_of(file, dialect)
            except InputError:
                trial.fits, trial.rows = False, trial.rows - 1
            if not trial.fits or not _try(file, layout, trial).fits:
                break
        # Between commas, quotes around a cell are more likely to protect it than to be part of it.
        if trial.fits and (dialect.has_quotes or layout.separator in RARELY_QUOTED or not _encloses(trial)):
            return dialect
    return max(trials, key=lambda dialect: (trials[dialect].fits, trials[dialect].rows))


def check_for_doubt(body: bytes | memoryview, rows: TextRows, opened: OpenedFile) -> None:
    """Refuse a block, read as RFC 4180 into `rows`, if its file could as well be in a dialect that reads otherwise."""
    layout = opened.layout
    # A view starts where its bytes do, and searching those saves a copy.
    whole = body if isinstance(body, bytes) else body.obj
    assert isinstance(whole, bytes)
    if whole.find(b"\\", 0, len(body)) >= 0:
        _check_backslashes(bytes(body), opened)
    if layout.quoted_header or whole.find(b'"', 0, len(body)) < 0:
        return
    if layout.separator == "," and np.count_nonzero(rows.text == LF) + np.count_nonzero(rows.text == CR) == len(rows):
        return
    first = _first_rows(body, layout)
    doubts = {_SWALLOWS: "has a quote that runs on over lines which look like rows of their own."}
    if layout.separator != ",":
        doubts[_BARE_QUOTE] = "has a quote within a bare cell, though other cells begin with one."
    if layout.separator in RARELY_QUOTED:
        doubts[_NEEDLESS] = "has quotes around a cell that needs none, so they may be part of it."
    besides = {_SWALLOWS: _QUOTED, _BARE_QUOTE: _QUOTED, _NEEDLESS: _PLAIN_ROW}
    for sign, problem in doubts.items():
        if sign in first and (trial := _tried(opened, Dialect.NONE)).fits and besides[sign] in trial.signs:
            cure = (
                f"Give {spell('quoting', 'none')} if quotes are plain text in this file, "
                f"{spell('quoting', 'backslash')} if it also has escapes such as \\t and \\N, "
                f"or {spell('quoting', 'csv')} if quotes enclose cells."
            )
            raise RowError(rows.span.origin, first[sign], problem, cure)


def _check_backslashes(text: bytes, opened: OpenedFile) -> None:
    if text.count(b"\\") == text.count(b"\\N"):
        return
    escaped_quotes = b'\\"' in text
    for dialect in (Dialect.ESCAPED, Dialect.ENCLOSED, *[Dialect.SPARK] * escaped_quotes):
        trial = _tried(opened, dialect)
        # A path such as C:\temp fits by chance, so an escape alone is not enough.
        telling = trial.nulls or (trial.doubled_backslashes and opened.layout.separator in RARELY_QUOTED)
        if trial.fits and trial.escapes and (telling or (escaped_quotes and dialect.has_quotes)):
            raise InputError(
                f"{opened.file} has backslashes that look like escapes, as Spark and databases write them.",
                f"Give {spell('quoting', 'backslash')} if they are, or {spell('quoting', 'csv')} if they are text.",
            )


def _encloses(trial: _Trial) -> bool:
    return _QUOTED in trial.signs and _BARE_QUOTE not in trial.signs


@lru_cache(64)
def _tried(opened: OpenedFile, dialect: Dialect) -> _Trial:
    return _try(opened.file, replace(opened.layout, dialect=dialect), _Trial())


def _try(file: InputFile, layout: Layout, trial: _Trial) -> _Trial:
    """Add a file to the trial. Reading stops at the first block that does not fit."""
    for body in row_blocks(TextFile(file, layout.encoding), layout, _TRIAL_BYTES):
        result = requoted(body, layout.dialect, layout.separator, layout.width)
        try:
            trial.rows += len(parse(result.text.data, replace(layout, dialect=Dialect.CSV), (), Origin()))
        except RowError as error:
            trial.fits, trial.rows = False, trial.rows + error.index
        if result.odd or not trial.fits:
            trial.fits = False
            break
        trial.nulls, trial.escapes = trial.nulls + result.nulls, trial.escapes + result.escapes
        trial.doubled_backslashes |= b"\\\\" in bytes(body)
        trial.signs |= _first_rows(body, layout).keys()
    return trial


def _first_rows(body: bytes | memoryview, layout: Layout) -> dict[int, int]:
    """For each sign that these rows show, the index of the first row that does."""
    first = np.full(5, -1, np.int64)
    text = np.frombuffer(b"".join([body, b"\n\n"]), np.uint8)
    # Two lines with one comma each are too often an address.
    least = 2 if layout.separator == "," else 0
    _signs(text, len(body), ord(layout.separator), layout.width + layout.spare - 1, least, first)
    return {sign: row for sign, row in enumerate(first.tolist()) if row >= 0}


@kernel
def _signs(text: np.ndarray, size: int, separator: int, usual: int, least: int, first: np.ndarray) -> None:
    """first[sign] = the first row of text[:size], read as RFC 4180, that shows the sign. Two LFs follow the text.

    A line looks like a row if it has the `usual` number of separators. Those after the first must have `least` in all.
    """
    i = row = 0
    while i < size:
        start = i
        shown = breaks = separators = 0
        alike, inside, needed = True, False, False
        while i < size and (inside or (text[i] != LF and text[i] != CR)):
            byte = text[i]
            if byte == QUOTE and inside and text[i + 1] == QUOTE:
                needed = True
                i += 1
            elif byte == QUOTE and inside:
                inside = False
                shown |= 0 if needed else 1 << _NEEDLESS
            elif byte == QUOTE:
                inside = cell_start(text, i, separator) >= 0
                shown |= 1 << (_QUOTED if inside else _BARE_QUOTE)
                needed = text[i + 1] == QUOTE or text[i + 1] == SPACE
            elif byte == LF or (byte == CR and text[i + 1] != LF):
                alike &= separators == usual
                breaks, separators, needed = breaks + 1, 0, True
            elif byte == separator:
                separators, needed = separators + 1, True
            elif byte in (COMMA, _SEMICOLON):
                # Excel quotes these between tabs too.
                needed = True
            i += 1
        if breaks and alike and separators == usual and breaks * usual >= least:
            shown |= 1 << _SWALLOWS
        if not shown and i > start:
            shown = 1 << _PLAIN_ROW
        for sign in range(len(first)):
            if (shown >> sign) & 1 and first[sign] < 0:
                first[sign] = row
        i += 2 if text[i] == CR and text[i + 1] == LF else 1
        row += 1
