"""SIMD for kernels: a few 64-bit words that are loaded, combined and stored as one value.

Numba vectorises long loops only, and ours are a cache line wide. LLVM maps these values to whatever vectors the
processor has. An index counts 64-bit words from the start of a C-ordered array, whatever its shape.
"""

import operator
from functools import cache
from typing import Any

from blindalign.kernels import intrinsic, ir, types

_INSTRUCTIONS = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.xor: "xor",
    operator.and_: "and_",
    operator.lshift: "shl",
    operator.rshift: "lshr",
}


@cache
def _words_type() -> Any:
    """Teaches Numba the type `Words(count)` and its operators. Called only while a kernel is being compiled."""
    from numba.core.types import Type
    from numba.extending import models, register_model

    class Words(Type):
        def __init__(self, count: int) -> None:
            self.count = count
            super().__init__(name=f"Words({count})")

    @register_model(Words)
    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, words: Words) -> None:
            super().__init__(manager, words, ir.VectorType(ir.IntType(64), words.count))

    for symbol, instruction in _INSTRUCTIONS.items():
        _define(Words, symbol, instruction)
    return Words


def _pointer(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), ir.VectorType(ir.IntType(64), count).as_pointer())


def _loader(count: int) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_pointer(context, builder, signature, args, count), align=8)

        return _words_type()(count)(array, types.int64), emit

    return intrinsic(load)


load2, load8 = _loader(2), _loader(8)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the words of `value` to the array, from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args, value.count), align=8)

    return types.void(array, types.int64, value), emit


def _define(words_type: type, symbol: Any, instruction: str) -> None:
    """`words OP words` works word by word, and `words OP number` with that number in every place."""
    from numba.extending import overload

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector, other = args
            if right != left:
                first = builder.insert_element(vector, other, ir.IntType(32)(0))
                other = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), left.count)(None))
            return getattr(builder, instruction)(vector, other)

        return left(left, right if right == left else types.uint64), emit

    @overload(symbol, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's.
        return (lambda left, right: apply(left, right)) if isinstance(left, words_type) else None


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The position of a word's lowest set bit, or 64 for zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), emit
