"""Has Numba turn a kernel into machine code that needs no Numba to run. Imported only when the cache misses."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from blindalign.kernels.machine_code import Code, target_machine

# Without Numba's runtime, nothing counts references to arrays and nothing can allocate one.
_jit: Any = functools.partial(
    numba.njit, error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True, _nrt=False
)
#: How the names start of what exists only in a process that has imported Numba.
_NUMBAS_OWN = ("numba_", "NRT_", "__svml", "numba.dynamic.globals")


def compile_kernel(function: Callable[..., Any], example: tuple[Any, ...], name: str) -> Code:
    """The function for arguments like `example`, as an object file that exports nothing but `name`."""
    signature, dispatcher = tuple(map(_type_of, example)), _jit(function)
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    module = llvm.parse_assembly(dispatcher.inspect_llvm(signature))
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name.startswith(_NUMBAS_OWN):
            raise TypeError(f"the kernel {function.__name__} needs {symbol.name}: pass it what it needs instead")
        if symbol.name == compiled.fndesc.mangled_name:
            symbol.name = name
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    return Code(name, _format_of(compiled.signature.return_type), target_machine().emit_object(module))


def type_of_step(function: Callable[..., Any]) -> Any:
    return types.Dispatcher(_kept(_jit(forceinline=True)(function)))


def type_of_intrinsic(definition: Callable[..., Any]) -> Any:
    operation = _kept(intrinsic(definition))
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(operation)


@functools.cache
def _kept(value: Any) -> Any:
    """Numba's types hold only weak references."""
    return value


def _type_of(value: Any) -> Any:
    """A read-only array passes for a writable one, which is safe since kernels write to their outputs alone."""
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, value)), type(value))
    kind = numba.typeof(value)
    return kind.copy(readonly=False) if isinstance(value, np.ndarray) else kind


def _format_of(result: Any) -> str:
    if hasattr(result, "types"):
        return f"({''.join(map(_format_of_number, result.types))})"
    return "" if result == types.none else _format_of_number(result)


def _format_of_number(kind: Any) -> str:
    kind = types.unliteral(kind)
    if not isinstance(kind, types.Integer | types.Float | types.Boolean):
        raise TypeError(f"a kernel returns None, a number or a tuple of numbers, and not {kind}")
    return as_dtype(kind).char
