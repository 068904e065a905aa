"""A rehearsal has one set of options for several tables. This deals each table the options that concern it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from blindalign.errors import InputError, spell
from blindalign.options import ReadOptions
from blindalign.options.declaring import Checked
from blindalign.storage import location_of

if TYPE_CHECKING:
    from blindalign.tables.source import Source


def open_one(tables: Sequence[Any], index: int, options: Checked, wanted: Sequence[str]) -> "Source":
    """Open a table to see its columns. Give its party the result, since a pipe can be read only once."""
    from blindalign.tables.opening import open_source

    try:
        return open_source(tables[index], ReadOptions.of(options), wanted, options.get("temp_dir"))
    except InputError as error:
        error.table = str(location_of(tables[index]) or f"Table {index + 1}")
        raise


def holders(sources: Sequence["Source"], option: str, column: str) -> list[int]:
    """Which of the tables have a column that an option names. At least one must."""
    from blindalign.tables.headers import fold

    if found := [index for index, source in enumerate(sources) if fold(column) in map(fold, source.columns)]:
        return found
    raise InputError(f"No table has the column {column!r}, which {spell(option)} names.", "Check its spelling.")


def deal_columns(sources: Sequence["Source"], options: Sequence[dict[str, Any]], option: str) -> None:
    """Leave in each table's options only those columns of `option` that it has, and any without a name."""
    for index, own in enumerate(options):
        if option in own:
            own[option] = tuple(name for name in own[option] if not name or index in holders(sources, option, name))
