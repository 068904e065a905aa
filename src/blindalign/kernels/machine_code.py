"""Loads a compiled kernel into this process with LLVM, and calls it through ctypes.

A kernel follows Numba's calling convention: `status = f(&result, &exception, *arguments)`, in which a tuple is passed
as its members, and an array as (no owner, no parent, size, item size, data, *shape, *strides).
"""

import ctypes
import os
import struct
import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding as llvm

#: The statuses of a kernel that returned a value, and of one that returned None.
_SUCCESS = 0, -2
_lock = threading.Lock()


class Code(NamedTuple):
    """An object file with one function, and the `struct` format of its result, in brackets if that is a tuple."""

    name: str
    result: str
    object_file: bytes


class Loaded:
    """A kernel for one kind of arguments, of which `example` is an instance."""

    def __init__(self, code: Code, example: tuple[Any, ...]) -> None:
        with _lock:
            engine = _engine()
            engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
            engine.finalize_object()
            address = engine.get_function_address(code.name)
        pointer = ctypes.c_void_p
        self._function = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, *_c_types(example))(address)
        self._name, self._returns_tuple = code.name, code.result.startswith("(")
        self._result = struct.Struct(code.result.strip("()"))
        self._room = ctypes.c_uint64 * (self._result.size // 8 + 1)

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        result, exception = self._room(), self._room()
        if self._function(result, exception, *_flattened(arguments, [])) not in _SUCCESS:
            raise RuntimeError(f"the kernel {self._name} raised an exception")
        values = self._result.unpack_from(result)
        return values if self._returns_tuple else values[0] if values else None


def kind_of(value: Any) -> object:
    """All that a kernel's machine code assumes about an argument. Whether an array is read-only is not part of it."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), *map(kind_of, value)
    if isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return value.restype, *value.argtypes
    return _c_types(value)[0] if type(value) is int else type(value)


@cache
def processor() -> tuple[str, str, str]:
    """The system, processor and features to compile for. Numba's own variables can name others."""
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else llvm.get_host_cpu_features().flatten())
    return llvm.get_process_triple(), name, features


def target_machine() -> Any:
    triple, name, features = processor()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


def _c_types(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return [ctypes.c_ssize_t] * (5 + 2 * value.ndim)
    if isinstance(value, tuple):
        return [c_type for member in value for c_type in _c_types(member)]
    if isinstance(value, np.generic):
        return [np.ctypeslib.as_ctypes_type(value.dtype.str)]
    if isinstance(value, bool):
        return [ctypes.c_bool]
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise OverflowError("a kernel's integers have 64 bits")
        return [ctypes.c_int64 if value < 2**63 else ctypes.c_uint64]
    if isinstance(value, float):
        return [ctypes.c_double]
    if value is None or isinstance(value, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return [ctypes.c_void_p]
    raise TypeError(f"a kernel takes no {type(value).__name__}")


def _flattened(values: tuple[Any, ...], words: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, np.ndarray):
            words += 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        elif isinstance(value, tuple):
            _flattened(value, words)
        else:
            words.append(value.item() if isinstance(value, np.generic) else value)
    return words
