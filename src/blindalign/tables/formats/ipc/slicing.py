"""Makes a small record batch out of some rows of a large one, reading only the bytes of those rows."""

from collections.abc import Iterator

import numpy as np

from blindalign.kernels.vectors import WIDTH
from blindalign.storage import InputFile
from blindalign.tables.formats.ipc.flatbuffers import Table
from blindalign.tables.formats.ipc.schema import (
    BODY_LENGTH,
    CHILDREN,
    DICTIONARY,
    FIELDS,
    HEADER,
    TYPE,
    TYPE_ID,
    Type,
    schema_of,
)
from blindalign.tables.rows.lines import gathered

#: The slots of a RecordBatch.
LENGTH, NODES, BUFFERS, COMPRESSION, _VIEW_BUFFERS = range(5)
_OFFSETS = {
    **dict.fromkeys((Type.BINARY, Type.UTF8, Type.LIST, Type.MAP), "<i4"),
    **dict.fromkeys((Type.LARGE_BINARY, Type.LARGE_UTF8, Type.LARGE_LIST), "<i8"),
}
#: A view holds a text of up to this many bytes itself.
_INLINE = 12


class TooLargeError(Exception):
    """The rows that were asked for take more bytes than were allowed."""


class BatchSlice:
    """Rows `start` to `stop` of an uncompressed batch, whose body starts at `body` in the file, as a `message`."""

    def __init__(
        self, file: InputFile, schema: bytes, metadata: bytes, body: int, start: int, stop: int, most_bytes: float
    ) -> None:
        self._file, self._body, self._room = file, body, most_bytes
        patched = bytearray(metadata)
        root = Table.root(patched, 8)
        batch = root.table(HEADER)
        # Both come in the order of the fields, depth first, and are rewritten as they are passed.
        self._nodes: Iterator[np.ndarray] = iter(batch.longs(NODES, 2))
        self._buffers: Iterator[np.ndarray] = iter(batch.longs(BUFFERS, 2))
        self._view_buffers = iter(batch.longs(_VIEW_BUFFERS, 1)[:, 0].tolist())
        self._parts: list[bytes] = []
        self._size = 0
        for field in schema_of(schema).tables(FIELDS):
            self._add(field, start, stop)
        batch.set_number(LENGTH, "q", stop - start)
        if root.has(BODY_LENGTH):
            root.set_number(BODY_LENGTH, "q", self._size)
        self.message = b"".join([patched, *self._parts])

    def _add(self, field: Table, start: int, stop: int) -> None:
        kind, details, children = Type(field.number(TYPE_ID, "B")), field.table(TYPE), field.tables(CHILDREN)
        node, count = next(self._nodes), stop - start
        if kind == Type.NULL and not field.has(DICTIONARY):
            node[:] = count
            return
        if node[1]:
            node[1] = count - self._add_bits(start, stop)
        else:
            self._put(next(self._buffers), b"")
        node[0] = count
        if field.has(DICTIONARY):
            encoding = field.table(DICTIONARY)
            self._add_bytes(start, stop, encoding.table(1).number(0, "i") // 8 if encoding.has(1) else 4)
        elif kind in _OFFSETS:
            first, last = self._add_offsets(start, stop, np.dtype(_OFFSETS[kind]))
            self._add(children[0], first, last) if children else self._add_bytes(first, last, 1)
        elif kind in (Type.STRUCT, Type.FIXED_LIST):
            size = details.number(0, "i") if kind == Type.FIXED_LIST else 1
            for child in children:
                self._add(child, start * size, stop * size)
        elif kind in (Type.BINARY_VIEW, Type.UTF8_VIEW):
            self._add_views(start, stop)
        elif kind == Type.BOOL:
            self._add_bits(start, stop)
        else:
            self._add_bytes(start, stop, _item_bytes(kind, details))

    def _add_bytes(self, start: int, stop: int, item: int) -> None:
        buffer = next(self._buffers)
        self._put(buffer, self._read(buffer, start * item, stop * item))

    def _add_bits(self, start: int, stop: int) -> int:
        """Returns how many are set."""
        buffer = next(self._buffers)
        packed = np.frombuffer(self._read(buffer, start // 8, (stop + 7) // 8), np.uint8)
        bits = np.unpackbits(packed, bitorder="little")[start % 8 :][: stop - start]
        self._put(buffer, np.packbits(bits, bitorder="little").tobytes())
        return int(np.count_nonzero(bits))

    def _add_offsets(self, start: int, stop: int, dtype: np.dtype) -> tuple[int, int]:
        """Returns the range of the items that these rows hold."""
        buffer = next(self._buffers)
        text = self._read(buffer, start * dtype.itemsize, (stop + 1) * dtype.itemsize) if stop > start else None
        offsets = np.frombuffer(text or bytes(dtype.itemsize), dtype)
        self._put(buffer, (offsets - offsets[0]).tobytes())
        return int(offsets[0]), int(offsets[-1])

    def _add_views(self, start: int, stop: int) -> None:
        """A view is a text's length, its first bytes, the number of the buffer that has it, and its place there."""
        own = next(self._buffers)
        views = np.frombuffer(self._read(own, 16 * start, 16 * stop), "<i4").reshape(-1, 4).copy()
        buffers = [next(self._buffers) for _ in range(next(self._view_buffers))]
        long = np.flatnonzero((views[:, 0] > _INLINE) & (views[:, 2] >= 0) & (views[:, 2] < len(buffers)))
        long = long[np.argsort(views[long, 2], kind="stable")]
        self._spend(int(views[long, 0].sum(dtype=np.int64)))
        texts = [b""] * len(buffers)
        for users in np.split(long, np.flatnonzero(np.diff(views[long, 2])) + 1) if len(long) else ():
            number, places, sizes = views[users[0], 2], views[users, 3].astype(np.int64), views[users, 0]
            least = int(places.min())
            stretch = self._read(buffers[number], least, int((places + sizes).max()), counted=False) + bytes(WIDTH)
            data, offsets = gathered(np.frombuffer(stretch, np.uint8), places - least, sizes)
            texts[number], views[users, 3] = data[: offsets[-1]].tobytes(), offsets[:-1]
        for buffer, text in zip([own, *buffers], [views.tobytes(), *texts], strict=True):
            self._put(buffer, text)

    def _read(self, buffer: np.ndarray, start: int, stop: int, counted: bool = True) -> bytes:
        if not 0 <= start <= stop <= buffer[1] or buffer[0] < 0 or self._body + buffer[0] + stop > self._file.size:
            raise ValueError("a range lies outside its buffer")
        self._spend(counted * (stop - start))
        return self._file.read(self._body + int(buffer[0]) + start, stop - start)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLargeError

    def _put(self, buffer: np.ndarray, data: bytes) -> None:
        buffer[:] = self._size, len(data)
        self._parts += [data, bytes(-len(data) % 16)]
        self._size += len(data) + -len(data) % 16


def _item_bytes(kind: Type, details: Table) -> int:
    match kind:
        case Type.INT:
            return details.number(0, "i") // 8
        case Type.FLOAT:
            return 2 << details.number(0, "h")
        case Type.DECIMAL:
            return details.number(2, "i", 128) // 8
        case Type.DATE:
            return 4 << details.number(0, "h", 1)
        case Type.TIME:
            return details.number(1, "i", 32) // 8
        case Type.FIXED_BINARY:
            return details.number(0, "i")
    return 8
