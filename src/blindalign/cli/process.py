"""What the command does to its own process, and a library must not: signals, streams, the allocator and the exit."""

import faulthandler
import gc
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from blindalign.allocator import reuse_freed_memory
from blindalign.errors import set_interface

#: How long an interrupted run may take to tell the others and write its report.
GRACE_SECONDS = 4
#: Imports make many objects and little garbage, so a short run does without the collector: 4% fewer instructions.
UNCOLLECTED_SECONDS = 2


def run_process(command: Callable[[], int]) -> NoReturn:
    """Run `command` and end the process with its exit code, or with the code and the words of its failure."""
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        # A second signal would cut the cleaning up short.
        if not interrupted.is_set():
            interrupted.set()
            raise KeyboardInterrupt

    set_interface("command")
    gc.disable()
    reuse_freed_memory()
    _steady_streams()
    _silence_libraries()
    try:
        try:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, interrupt)
            threading.Thread(target=_bound_the_exit, args=(interrupted,), name="grace", daemon=True).start()
            code = command()
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
    except BaseException as error:
        # A library may have turned the interrupt into an error of its own.
        code = _tell(KeyboardInterrupt() if interrupted.is_set() else error)
    _leave(code)


def _steady_streams() -> None:
    """A scheduler may close a standard stream, and a console may lack the letters of a column's name."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r" if name == "stdin" else "w"))
        getattr(sys, name).reconfigure(errors="backslashreplace")


def _silence_libraries() -> None:
    """Warnings, logs and stray exceptions come with tracebacks, and may quote a cell."""
    warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())
    sys.unraisablehook = lambda _: None
    threading.excepthook = lambda failure: failure.exc_value and _tell(failure.exc_value)
    # Native code, such as a panic in Polars, writes to descriptor 2 itself. So do Python's own diagnostics.
    if not (sys._xoptions or faulthandler.is_enabled() or os.environ.get("PYTHONPROFILEIMPORTTIME")):
        sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, sys.stderr.errors)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)


def _bound_the_exit(interrupted: threading.Event) -> None:
    """Turn the collector back on, and end the process if an interrupted run overstays its grace."""
    interrupted.wait(UNCOLLECTED_SECONDS)
    # What the imports made lives on, and need not be looked at again.
    gc.collect()
    gc.freeze()
    gc.enable()
    interrupted.wait()
    time.sleep(GRACE_SECONDS)
    _leave(_tell(KeyboardInterrupt()))


def _tell(error: BaseException) -> int:
    from blindalign.cli.display import say
    from blindalign.reports.failures import describe, exit_code

    say(describe(error) if isinstance(error, KeyboardInterrupt) else f"Error: {describe(error)}")
    return exit_code(error)


def _leave(code: int) -> NoReturn:
    """Everything is written by now, and taking the interpreter apart would be a large part of a small run."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)
