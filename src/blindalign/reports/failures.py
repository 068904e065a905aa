"""Any exception in plain words that are safe to print and to keep."""

import os
import re
import traceback
from pathlib import PurePath

from blindalign.errors import Error, InputError, spell

INTERRUPTED = 130
_SECRETS = (
    (re.compile(r"ba\d-[\w-]{8,}", re.IGNORECASE), "(an invite)"),
    (re.compile(r"(:/{1,2}[^:/\s]*):[^\n]*@"), r"\1:***@"),
    (re.compile(r"\b(password|pwd)=[^&;\s]+", re.IGNORECASE), r"\1=***"),
)


def describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, Error):
        return without_secrets(str(error))
    if isinstance(error, MemoryError):
        return f"This machine ran out of memory. Give a smaller {spell('memory')}, so that more goes to disk."
    # Only the system's own words: a library's OSError has no number, and may quote a cell.
    if isinstance(error, OSError) and error.errno:
        place = f" ({error.filename})" if isinstance(error.filename, str | PurePath) else ""
        return without_secrets(f"The system refused a step: {os.strerror(error.errno)}{place}.")
    return (
        f"A fault in blindalign: {type(error).__name__} at {_location(error)}.\n"
        "Its text is withheld, as it could hold a cell. Please report these two lines."
    )


def exit_code(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    if isinstance(error, Error):
        return error.exit_code
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
        return InputError.exit_code
    return Error.exit_code


def without_secrets(text: str) -> str:
    """Hide an invite or a database password that was typed in the wrong place and so got quoted."""
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


def _location(error: BaseException) -> str:
    """The innermost lines of this package that the exception passed."""
    package = PurePath(__file__).parent.parent
    frames = [(PurePath(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    ours = [f"{path.relative_to(package).as_posix()}:{line}" for path, line in frames if path.is_relative_to(package)]
    return ", from ".join(reversed(ours[-3:])) or "an unknown place"
