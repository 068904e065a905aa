"""Operations on 32 bytes at once, for kernels. LLVM picks the processor's instructions.

Each may touch all 32 bytes from its index, so arrays carry that much padding.
"""

from typing import Any

from blindalign.kernels import intrinsic, ir, types

WIDTH = 32


def _word(value: int) -> Any:
    return ir.IntType(64)(value)


def _vector() -> Any:
    return ir.VectorType(ir.IntType(8), WIDTH)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _vector().as_pointer())


def _repeated(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_vector()(None), builder.trunc(byte, ir.IntType(8)), _word(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def matches(_: Any, data: Any, index: Any, byte: Any) -> Any:
    """Bit k is set where data[index + k] == byte."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, data, args[0], args[1]), align=1)
        equal = builder.icmp_unsigned("==", vector, _repeated(builder, args[2]))
        return builder.zext(builder.bitcast(equal, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(data, types.int64, types.int64), generate


@intrinsic
def copy(_: Any, target: Any, to: Any, data: Any, index: Any, old: Any, new: Any) -> Any:
    """target[to + k] = data[index + k], with the byte `old` replaced by `new`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, data, args[2], args[3]), align=1)
        equal = builder.icmp_unsigned("==", vector, _repeated(builder, args[4]))
        replaced = builder.select(equal, _repeated(builder, args[5]), vector)
        builder.store(replaced, _address(context, builder, target, args[0], args[1]), align=1)
        return context.get_dummy_value()

    return types.none(target, types.int64, data, types.int64, types.int64, types.int64), generate


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """The number of set bits."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def first(_: Any, mask: Any) -> Any:
    """The index of the lowest set bit, or WIDTH if there is none."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(builder.or_(args[0], _word(1 << WIDTH)), ir.IntType(1)(1))

    return types.int64(types.int64), generate
