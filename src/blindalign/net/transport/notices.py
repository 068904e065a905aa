"""The typed messages that gather the parties, start a run and end it.

    guest                          centre
    Hello(terms)           ->
                           <-      Waiting(for whom), whenever that changes
                           <-      Terms(everyone's), once all have arrived
    Ready(size, nonce...)  ->      only if the terms are the same
                           <-      Roster(everyone's Ready)
    Agreed                 ->
                           <-      Go
              ... the protocol's frames ...
    Done                   ->
                           <-      Commit

Whenever it has nothing else to send, each side sends a Pulse, several times a second.
Either side may end with Stop at any time. It carries a cause from a fixed list, and never an error's text.
"""

from contextlib import suppress
from typing import Annotated, Literal, TypeVar

import msgspec

from blindalign.errors import PeerError, spell
from blindalign.net.limits import MOST_KEYS, MOST_PARTIES, printable

T = TypeVar("T")
Bytes32 = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
Names = Annotated[list[str], msgspec.Meta(max_length=MOST_PARTIES)]
Cause = Literal["stopped", "lost", "silent", "stalled", "broke", "absent", "declined", "limit"]

# The first byte of a notice. Other values belong to `frames`.
MARK = b"\0"

#: Each cause and its cure.
_EXPLANATIONS: dict[Cause, tuple[str, str]] = {
    "stopped": (
        "{who} stopped before the run was complete.",
        "Its operator can see why. Run again once that is put right.",
    ),
    "lost": ("The connection to {who} was lost: its program ended, or the network failed.", "Run again."),
    "silent": ("{who} was silent for longer than {timeout}: its machine froze, or the network failed.", "Run again."),
    "stalled": (
        "{who} stalled: still connected, but without progress for longer than {wait}.",
        "Ask its operator what holds it up. If it is only slow, give every party a longer {wait}.",
    ),
    "broke": ("{who} sent something that the protocol does not allow.", "Check that it runs an unmodified release."),
    "absent": ("{who} did not arrive within the host's {wait}.", "Run again when everyone is ready."),
    "declined": ("The operator of {who} did not agree to the roster and the fingerprint.", ""),
    "limit": ("{who} stopped because another party declares more keys than its {max_peer_keys} allows.", ""),
}


class _Notice(msgspec.Struct, tag=True, forbid_unknown_fields=True):
    pass


class Hello(_Notice):
    terms: dict[str, str]


class Waiting(_Notice):
    absent: Names
    busy: Names


class Terms(_Notice):
    """By party: the centre first, then the guests in its order."""

    stated: Annotated[dict[str, dict[str, str]], msgspec.Meta(min_length=2, max_length=MOST_PARTIES)]


class Ready(_Notice):
    keys: Annotated[int, msgspec.Meta(ge=0, le=MOST_KEYS)] | None
    offer: dict[str, str]
    nonce: Bytes32
    public_key: Bytes32


class Roster(_Notice):
    ready: Annotated[dict[str, Ready], msgspec.Meta(max_length=MOST_PARTIES)]


class Agreed(_Notice):
    transcript: Bytes32


class Go(_Notice):
    transcript: Bytes32


class Done(_Notice):
    """With the numbers of messages sent and read, so that the centre can tell that none is left over."""

    transcript: Bytes32
    sent: int
    read: int


class Commit(_Notice):
    transcript: Bytes32


class Pulse(_Notice):
    """The heartbeat: whether the sender has worked lately, or else whom it waits for. It never holds an amount."""

    working: bool
    awaited: Names


class Stop(_Notice):
    """The run is over, because of these parties."""

    parties: Names
    cause: Cause

    def error(self) -> PeerError:
        names = [printable(name, 64) for name in self.parties]
        options = {option: spell(option) for option in ("wait", "timeout", "max_peer_keys")}
        cause, cure = (text.format(who=", ".join(names), **options) for text in _EXPLANATIONS[self.cause])
        return PeerError(cause, cure, party=names[0] if names else None)


Notice = Hello | Waiting | Terms | Ready | Roster | Agreed | Go | Done | Commit | Pulse | Stop
_DECODER: msgspec.msgpack.Decoder[Notice] = msgspec.msgpack.Decoder(Notice)


class Violation(Exception):
    """The peer broke the rules. The text completes "NAME sent ...", and quotes nothing that it sent."""

    def error(self, peer: str) -> PeerError:
        return PeerError(
            f"{peer} sent {self}.", "Check that every party runs the same, unmodified release.", party=peer
        )


def encode(notice: Notice) -> bytes:
    return MARK + msgspec.msgpack.encode(notice)


def decode(frame: bytes | memoryview) -> Notice:
    return decode_with(_DECODER, frame[len(MARK) :])


def decode_with(decoder: "msgspec.msgpack.Decoder[T]", data: bytes | memoryview) -> T:
    """A typed message from a peer's bytes. Raises Violation."""
    # The library's own error may quote the peer's bytes, so it is neither shown nor chained.
    with suppress(msgspec.DecodeError, ValueError, RecursionError, OverflowError):
        return decoder.decode(data)
    raise Violation("a message that is malformed or beyond the limits")
