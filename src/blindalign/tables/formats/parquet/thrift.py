"""Thrift's compact encoding, in which Parquet writes its footer and the header of each page.

A struct is a dict: the value of field n stands under n, and its type under -n. A list's type includes its items'.
"""

from collections.abc import Callable
from typing import Any

Struct = dict[int, Any]

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, _, STRUCT = range(1, 13)
STRUCTS = LIST | STRUCT << 4


class Encoded(bytes):
    """A struct that is encoded already."""


def read_struct(
    data: bytes, at: int, lists: dict[int, Callable[[Struct, int, int], Any]] | None = None
) -> tuple[Struct, int]:
    """The struct at data[at:], and where it ends.

    `lists` gives, for some fields that are lists of structs, what to keep of each item, from the item and its range.
    """
    struct: Struct = {}
    field = 0
    while byte := data[at]:
        kind, at = byte & 15, at + 1
        if byte > 15:
            field += byte >> 4
        else:
            field, at = _read_value(data, at, I16)
        if kind in (LIST, SET):
            struct[field], items, at = _read_list(data, at, lists.get(field) if lists else None)
            kind |= items << 4
        elif kind <= FALSE:
            struct[field] = kind == TRUE
        else:
            struct[field], at = _read_value(data, at, kind)
        struct[-field] = kind
    return struct, at + 1


def encode(struct: Struct) -> Encoded:
    data = bytearray()
    _write_value(data, struct, STRUCT)
    return Encoded(data)


def _read_unsigned(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, at
    raise ValueError("a number is too long")


def _read_value(data: bytes, at: int, kind: int) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        number, at = (data[at], at + 1) if data[at] < 128 else _read_unsigned(data, at)
        return (number >> 1) ^ -(number & 1), at
    if kind == STRUCT:
        return read_struct(data, at)
    if kind == BINARY:
        size, at = _read_unsigned(data, at)
    elif kind <= BYTE or kind == DOUBLE:
        size = 8 if kind == DOUBLE else 1
    else:
        raise ValueError("Parquet has no such type")
    if at + size > len(data):
        raise IndexError("a value is cut")
    return data[at : at + size], at + size


def _read_list(data: bytes, at: int, keep: Callable[[Struct, int, int], Any] | None) -> tuple[list[Any], int, int]:
    kind, count, at = data[at] & 15, data[at] >> 4, at + 1
    if count == 15:
        count, at = _read_unsigned(data, at)
    items = []
    for _ in range(count):
        item, end = _read_value(data, at, kind)
        items.append(keep(item, at, end) if keep else item)
        at = end
    return items, kind, at


def _write_unsigned(data: bytearray, number: int) -> None:
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    data.append(number)


def _write_value(data: bytearray, value: Any, kind: int) -> None:
    if I16 <= kind <= I64:
        _write_unsigned(data, (value << 1) ^ (value >> 63))
    elif isinstance(value, dict):
        last = 0
        for field in sorted(field for field in value if field > 0):
            kind = value[-field]
            if field - last < 16:
                data.append((field - last) << 4 | kind & 15)
            else:
                data.append(kind & 15)
                _write_value(data, field, I16)
            if kind > FALSE:
                _write_value(data, value[field], kind)
            last = field
        data.append(0)
    elif isinstance(value, list):
        data.append(min(len(value), 15) << 4 | kind >> 4)
        if len(value) >= 15:
            _write_unsigned(data, len(value))
        for item in value:
            _write_value(data, item, kind >> 4)
    else:
        if kind == BINARY:
            _write_unsigned(data, len(value))
        data += value
