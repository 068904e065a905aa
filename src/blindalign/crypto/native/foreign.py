"""Many calls of one C function without the GIL.

A call that takes microseconds cannot be made from Python: taking the GIL back from a busy thread takes milliseconds.
"""

from typing import Any

import numpy as np

from blindalign.kernels import intrinsic, ir, kernel, types

# Every call passes this many words. C's calling conventions let a function ignore those that it does not take.
WORDS = 10


def addresses(rows: np.ndarray) -> np.ndarray:
    """Where each row of an array starts. The caller keeps the array alive for as long as these are in use."""
    return rows.ctypes.data + rows.strides[0] * np.arange(len(rows), dtype=np.int64)


def call_each(function: int, calls: int, *arguments: int | np.ndarray) -> np.ndarray:
    """Call the function at an address and return its 32-bit statuses. An argument is one word, or one for each call."""
    table = np.zeros((calls, WORDS), np.int64)
    for column, argument in enumerate(arguments):
        table[:, column] = argument
    statuses = np.empty(calls, np.uint32)
    _call_each(function, table, statuses)
    return statuses


@intrinsic
def _call(_typing: Any, function: Any, words: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        prototype = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * WORDS)
        arguments = [builder.extract_value(values[1], index) for index in range(WORDS)]
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), arguments)

    return types.uint32(function, words), generate


@kernel
def _call_each(function: int, table: np.ndarray, statuses: np.ndarray) -> None:
    for i in range(table.shape[0]):
        w = table[i]
        words = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9]
        statuses[i] = _call(function, words)
