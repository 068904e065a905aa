"""The one way that array kernels are compiled: on first use, once for all processes, and without the GIL."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

#: The event of waiting this long for another process, which must then be compiling.
_HELD_UP, _HELD_UP_SECONDS = "blindalign:held-up", 0.5
_compile: Any = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


class _QuickCache(FunctionCache):
    """Numba's own cache first imports all that a compiler could need, which is a third of a small run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Nothing checks its indices, so its caller checks the shapes."""
    compiled = _compile(nogil=True)(function)
    # Numba tries the install folder, then the user's cache folder. With neither, each run compiles.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _QuickCache(function)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        args = tuple(map(_as_writable, args))
        if not compiled.signatures:
            with _one_process_at_a_time(compiled.stats.cache_path, function.__name__):
                compiled.compile(tuple(map(compiled.typeof_pyval, args)))
        return compiled(*args)

    return cast(Function, call)


def step(function: Function) -> Function:
    """Compile a function that only kernels call, and that LLVM inlines into them."""
    return cast(Function, _compile(no_cpython_wrapper=True, forceinline=True)(function))


@contextlib.contextmanager
def announcing_compilation(note: Callable[[str], None]) -> Iterator[None]:
    """Say once why this run is slow, if a kernel has to be compiled."""
    notes = ["Compiling for this machine. That takes some seconds, and happens only once."]

    class Announcer(event.Listener):
        def on_start(self, _: Any) -> None:
            if notes:
                note(notes.pop())

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()), event.install_listener(_HELD_UP, Announcer()):
        yield


def _as_writable(value: Any) -> Any:
    """Numba would compile again for a read-only array. Kernels write to their outputs alone, so an alias is safe."""
    if not isinstance(value, np.ndarray) or value.flags.writeable:
        return value
    interface = {**value.__array_interface__, "data": (value.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=value))


@contextlib.contextmanager
def _one_process_at_a_time(cache: str | None, name: str) -> Iterator[None]:
    """Of parties that start together, one compiles and the others find its result in the cache."""
    if cache is None or sys.platform == "win32":
        yield
        return
    import fcntl

    with (Path(cache) / f"{name}.lock").open("ab") as lock:
        timer = threading.Timer(_HELD_UP_SECONDS, event.start_event, [_HELD_UP])
        timer.start()
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        finally:
            timer.cancel()
        yield
