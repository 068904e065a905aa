"""The stated limits of a table, and the libraries that only some formats need."""

import importlib
from typing import Any

from blindalign.errors import InputError

ROW_BYTES = 16 << 20
COLUMNS = 50_000
#: The header must lie within both of these, from the top of the file.
HEAD_ROWS = 100
HEAD_BYTES = 2 << 20
WORKBOOK_BYTES = 2 * 10**9
#: A sheet is held as a full rectangle, empty cells included.
WORKBOOK_CELLS = 30_000_000


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"The table has more than {COLUMNS:,} columns, which is the limit. Keep fewer columns.")


def extra(module: str, name: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"This table needs the extra `{name}`: pip install 'blindalign[{name}]'") from None
