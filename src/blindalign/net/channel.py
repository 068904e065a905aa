"""The Channel: how a protocol sends messages to one peer and receives that peer's."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from blindalign.net.transport.flow import Flow
from blindalign.net.transport.notices import Violation, decode_with

T = TypeVar("T", bound=msgspec.Struct)
MAIN_STREAM = -1


class Channel:
    """Messages in order, each of a kind and a length that the receiver states beforehand.

    Calls block, and raise PeerError once the run has failed. Each stream serves one reader and one writer at a time.
    Up to 16 MB may be sent ahead of the reader; beyond that, `send` waits for the matching `receive`.
    """

    def __init__(self, flow: Flow, index: int = MAIN_STREAM) -> None:
        self.peer = flow.peer
        self._flow, self._index = flow, index

    def stream(self, index: int) -> "Channel":
        """An independent ordered channel to the same peer. Lower streams go first, after the channel itself."""
        return Channel(self._flow, int(index))

    def send(self, kind: str, data: bytes | bytearray | memoryview | np.ndarray) -> None:
        """The caller may change `data` as soon as this returns."""
        if isinstance(data, np.ndarray):
            flat = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        else:
            flat = np.frombuffer(data, np.uint8)
        self._flow.send(self._index, kind, flat)

    def receive(self, kind: str, size: int) -> np.ndarray:
        """Exactly `size` bytes, in an aligned, writable array."""
        return self._flow.receive(self._index, kind, int(size), int(size))

    def receive_array(self, kind: str, shape: int | Sequence[int], dtype: DTypeLike = np.uint64) -> np.ndarray:
        count = math.prod(shape) if isinstance(shape, Sequence) else shape
        return self.receive(kind, count * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    def send_message(self, message: msgspec.Struct) -> None:
        self.send(type(message).__name__, msgspec.msgpack.encode(message))

    def receive_message(self, message_type: type[T], limit: int = 65536) -> T:
        data = self._flow.receive(self._index, message_type.__name__, 0, limit)
        try:
            return decode_with(_decoder(message_type), data.data)
        except Violation as violation:
            raise violation.error(self.peer) from None


_decoder = cache(msgspec.msgpack.Decoder)
