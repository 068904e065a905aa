"""The frames that carry a protocol's messages and their flow control: a type, the run's tag, then fixed fields."""

import hashlib
import struct
from functools import lru_cache
from typing import NamedTuple

from blindalign.net.limits import LARGEST_FRAME, LARGEST_MESSAGE
from blindalign.net.transport.notices import Violation


class Part(NamedTuple):
    """The head of a part of a message, whose bytes follow. `wanted`: it answers a Want, outside the window."""

    stream: int
    sequence: int
    kind: bytes
    size: int
    offset: int
    wanted: bool


class Credit(NamedTuple):
    """The receiver has read this much more of what was sent within the window."""

    amount: int


class Want(NamedTuple):
    """The receiver is waiting for this very message, and has room for it."""

    stream: int
    sequence: int
    kind: bytes
    least: int
    most: int


Frame = Part | Credit | Want
TAG_BYTES = 8
_TYPES: dict[int, type[Frame]] = {1: Part, 2: Credit, 3: Want}
_CODES = {frame_type: code for code, frame_type in _TYPES.items()}
_LAYOUTS = {
    frame_type: struct.Struct(f"!B{TAG_BYTES}s{fields}")
    for frame_type, fields in ((Part, "qQ8sQQ?"), (Credit, "Q"), (Want, "qQ8sQQ"))
}


def tag_of(transcript: bytes, sender: str, receiver: str) -> bytes:
    """Ties a frame to one direction of one pair in one run. Names hold no slash."""
    return hashlib.sha256(b"blindalign frame tag v1" + transcript + f"{sender}/{receiver}".encode()).digest()[
        :TAG_BYTES
    ]


@lru_cache(maxsize=256)
def kind_code(kind: str) -> bytes:
    """Stands for a message's kind on the wire."""
    return hashlib.sha256(b"blindalign message kind v1" + kind.encode()).digest()[:8]


def encode(tag: bytes, frame: Frame, payload: bytes | memoryview = b"") -> bytes:
    return _LAYOUTS[type(frame)].pack(_CODES[type(frame)], tag, *frame) + payload


def decode(tag: bytes, data: bytes | memoryview) -> tuple[Frame, memoryview]:
    """A frame's head and its payload. Raises Violation."""
    frame_type = _TYPES.get(data[0]) if data else None
    if frame_type is None or len(data) < (layout := _LAYOUTS[frame_type]).size:
        raise Violation("a malformed frame")
    _, their_tag, *fields = layout.unpack_from(data)
    if their_tag != tag:
        raise Violation("a message from another run")
    frame, payload = frame_type._make(fields), memoryview(data)[layout.size :]
    if isinstance(frame, Part):
        if len(payload) > LARGEST_FRAME or not frame.offset + len(payload) <= frame.size <= LARGEST_MESSAGE:
            raise Violation("a message of an impossible length")
    elif payload:
        raise Violation("a malformed frame")
    return frame, payload
