"""Kernels: loops over arrays that NumPy cannot express, written in Python and compiled to machine code by Numba.

Mark a function with `kernel` if Python calls it, and with `step` if only kernels do. A kernel is compiled on its first
call and kept on disk. Later runs load the machine code without importing Numba, which would take longer than all the
work of a small run. So no module imports Numba or `llvmlite.ir` when it loads: use `types` and `ir` from here.
"""

import functools
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from blindalign.kernels.cache import Cache, announcing_compilation
from blindalign.kernels.machine_code import Loaded, kind_of

__all__ = ["announcing_compilation", "intrinsic", "ir", "kernel", "step", "types"]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL.

    It takes arrays, numbers, ctypes functions and tuples of those, and returns None, a number or a tuple of numbers.
    It cannot allocate, so its caller passes the outputs and any scratch space. Nothing checks its indices, so its
    caller checks the shapes.
    """
    cache, lock = Cache(function), threading.Lock()
    variants: dict[object, Loaded] = {}

    def load(kinds: object, arguments: tuple[Any, ...]) -> Loaded:
        with lock:
            if kinds not in variants:
                code = cache.fetch(repr(kinds), lambda name: _compiler().compile_kernel(function, arguments, name))
                variants[kinds] = Loaded(code, arguments)
            return variants[kinds]

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = kind_of(arguments)
        return (variants.get(kinds) or load(kinds, arguments))(arguments)

    return cast(Function, call)


def step(function: Function) -> Function:
    """Mark a function that only kernels call, and that is inlined into them."""
    return cast(Function, _Deferred(lambda: _compiler().type_of_step(function)))


def intrinsic(definition: Callable[..., Any]) -> Any:
    """As `numba.extending.intrinsic`: an operation for kernels that is given as LLVM instructions."""
    return _Deferred(lambda: _compiler().type_of_intrinsic(definition))


class _Deferred:
    """Stands in for one of Numba's objects until a kernel that names it is compiled."""

    def __init__(self, make_type: Callable[[], Any]) -> None:
        self._make_type = make_type

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return self._make_type()


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        # Tools that look for special attributes, as pytest and pickle do, must not cause the import.
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return getattr(import_module(self._name), attribute)


def _compiler() -> Any:
    import blindalign.kernels.compiler as compiler

    return compiler


#: Numba's types and LLVM's instructions, for use inside an intrinsic's definition.
types: Any = _LazyModule("numba.core.types")
ir: Any = _LazyModule("llvmlite.ir")
