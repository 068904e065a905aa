"""Masked sums over a session: the guests' end and the coordinator's. Both know every size beforehand."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from blindalign.crypto.masks import CHUNK, WIDE_BYTES, Masks, narrow_sum, wide_sum
from blindalign.errors import PeerError
from blindalign.net.channel import Channel
from blindalign.net.session import Session
from blindalign.progress import Progress


class Uploader:
    """A guest's end."""

    def __init__(self, session: Session) -> None:
        self.channel = session.channels[session.centre]
        self.parties = len(session.guests)
        self.masks = Masks(session.me, session.guests, session.pair_keys, session.transcript)

    def add_wide(self, values: Sequence[Fraction]) -> None:
        self.channel.send("masked statistics", self.masks.wide(values))

    def add_narrow(self, values: np.ndarray, weight: float) -> None:
        for chunk in self.masks.narrow(values, weight):
            self.channel.send("masked parameters", chunk)

    def hear(self, kind: str, size: int) -> np.ndarray:
        """What the coordinator announces to all. Later masks depend on it."""
        return receive_floats(self.channel, kind, size, self.masks.observe)


class Adder:
    """The coordinator's end. It takes the guests in turn, a chunk at a time, and so never holds a whole upload."""

    def __init__(self, session: Session, progress: Progress) -> None:
        self.channels = [session.channels[guest] for guest in session.guests]
        self._progress = progress

    def wide(self, count: int) -> list[Fraction]:
        return wide_sum(each.receive("masked statistics", count * WIDE_BYTES).tobytes() for each in self.in_turn())

    def narrow(self, size: int) -> np.ndarray:
        total = np.empty(size)
        for part in _chunks(total):
            narrow_sum((each.receive_array("masked parameters", part.shape) for each in self.in_turn()), part)
        return total

    def announce(self, kind: str, values: np.ndarray) -> None:
        send_floats(self.channels, kind, values)

    def in_turn(self) -> Iterator[Channel]:
        for channel in self.channels:
            self._progress.waiting_for([channel.peer])
            yield channel
        self._progress.waiting_for([])


def send_floats(channels: Sequence[Channel], kind: str, values: np.ndarray) -> None:
    for part in _chunks(values):
        for channel in channels:
            channel.send(kind, part)


def receive_floats(
    channel: Channel, kind: str, size: int, observe: Callable[[np.ndarray], None] = lambda _: None
) -> np.ndarray:
    values = np.empty(size)
    for part in _chunks(values):
        part[:] = channel.receive_array(kind, part.shape, np.float64)
        if not np.isfinite(part).all():
            raise PeerError(f"The {kind} from {channel.peer} holds a number that is not finite.")
        observe(part)
    return values


def _chunks(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + CHUNK] for start in range(0, len(values), CHUNK))
