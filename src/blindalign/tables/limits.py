"""The stated limits of a table, and the libraries that only some formats need."""

import importlib
from typing import Any

from blindalign.errors import InputError, spell

ROW_BYTES = 16 << 20
COLUMNS = 50_000
#: The header must lie within both of these, from the top of the file.
HEAD_ROWS = 100
HEAD_BYTES = 2 << 20
WORKBOOK_BYTES = 2 * 10**9
#: A sheet is held as a full rectangle, empty cells included.
WORKBOOK_CELLS = 30_000_000
#: Every run has room for a reader that holds this much at once.
HELD_FREELY = 150 * 10**6


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"The table has more than {COLUMNS:,} columns, which is the limit.", "Keep fewer columns.")


def require_memory(held: int, memory: int | None, what: str, remedy: str) -> None:
    """Refuse `what`, which cannot be read in parts, if the `held` bytes that it takes would exceed the run's memory."""
    if held <= HELD_FREELY:
        return
    from blindalign.engines.resources import FIXED_BYTES, WORKER_BYTES, available_memory

    needed = FIXED_BYTES + WORKER_BYTES + held - HELD_FREELY
    if needed > (memory or available_memory()):
        megabytes = -(-needed // (50 * 10**6)) * 50
        more = f"Give {spell('memory', f'{megabytes}MB')}" if memory else "Use a machine with that much free"
        raise InputError(
            f"{what} cannot be read in parts, and needs about {megabytes:,} MB of memory.", f"{more}, or {remedy}."
        )


def extra(module: str, name: str) -> Any:
    """Import a library that the extra of that name installs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        cure = f"In blindalign's folder, run: pip install '.[{name}]'"
        raise InputError(f"This table needs the extra `{name}`.", cure) from None
