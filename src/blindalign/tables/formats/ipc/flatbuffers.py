"""Reads and patches the FlatBuffers in which Arrow describes its data. Slots are numbered as in Arrow's .fbs files."""

from dataclasses import dataclass
from struct import pack, pack_into, unpack_from

import numpy as np


@dataclass(frozen=True)
class Table:
    """A table within `data`. Patching needs a bytearray, and changes no size."""

    data: bytes | bytearray
    at: int

    @classmethod
    def root(cls, data: bytes | bytearray, start: int = 0) -> "Table":
        return cls(data, start + unpack_from("<I", data, start)[0])

    def number(self, slot: int, code: str, default: int = 0) -> int:
        """A scalar, whose type is the `struct` module's `code`."""
        return unpack_from(f"<{code}", self.data, place)[0] if (place := self._place(slot)) else default

    def set_number(self, slot: int, code: str, value: int) -> None:
        """Only for a scalar that is stored, which one is unless it has its default."""
        assert isinstance(self.data, bytearray) and self._place(slot)
        pack_into(f"<{code}", self.data, self._place(slot), value)

    def has(self, slot: int) -> bool:
        return bool(self._place(slot))

    def table(self, slot: int) -> "Table":
        if not self.has(slot):
            raise LookupError("a table is missing")
        return Table.root(self.data, self._place(slot))

    def vector(self, slot: int) -> tuple[int, int]:
        """Where a vector's or a string's items start, and how many there are. The count stands just before them."""
        if not self.has(slot):
            return 0, 0
        start = self.table(slot).at
        return start + 4, unpack_from("<I", self.data, start)[0]

    def tables(self, slot: int) -> list["Table"]:
        start, count = self.vector(slot)
        return [Table.root(self.data, start + 4 * i) for i in range(count)]

    def text(self, slot: int) -> str:
        start, count = self.vector(slot)
        return self.data[start : start + count].decode()

    def longs(self, slot: int, width: int) -> np.ndarray:
        """A vector of structs of `width` 64-bit numbers, as a view."""
        start, count = self.vector(slot)
        return np.frombuffer(self.data, "<i8", count * width, start).reshape(count, width)

    def _place(self, slot: int) -> int:
        slots = self.at - unpack_from("<i", self.data, self.at)[0]
        if 4 + 2 * slot >= unpack_from("<H", self.data, slots)[0]:
            return 0
        offset: int = unpack_from("<H", self.data, slots + 4 + 2 * slot)[0]
        return offset and self.at + offset


def schema_message(schema: Table, version: int) -> bytes:
    """The message that opens a stream, for a schema that stands in a file's footer."""
    # The root's offset; the slots of the version, the kind and the header; and a table of those three.
    start = pack("<I5H2xihBxI4x", 16, 10, 12, 4, 6, 8, 12, version, 1, 8 + schema.at)
    message = start + schema.data + bytes(-len(schema.data) % 8)
    return pack("<iI", -1, len(message)) + message
