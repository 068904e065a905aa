"""Masked sums over a session. `Uploader` is a guest's end and `Adder` the coordinator's, with the same methods.

Each method takes this party's share, where the coordinator's only gives the size. It returns the total at the
coordinator and None at a guest. `announce` then tells the guests whatever the coordinator has made of the total.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from blindalign.crypto.masks import CHUNK, WIDE_BYTES, Masks, integer_sum, narrow_sum, wide_sum
from blindalign.errors import PeerError
from blindalign.net.channel import Channel
from blindalign.net.session import Session
from blindalign.progress import Progress

MOST_ROWS = 2**53


def uncancelled() -> PeerError:
    """For a total that no honest shares add up to."""
    return PeerError("The guests' masks did not cancel.", "Check that every party runs the same version.")


class Uploader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.channel = session.channels[session.centre]
        self.masks = Masks(session.me, session.guests, session.pair_keys, session.transcript)

    def words(self, values: np.ndarray) -> None:
        self.channel.send("masked counts", self.masks.words(values))

    def integers(self, values: Sequence[int]) -> None:
        self.channel.send("masked names", self.masks.integers(values))

    def wide(self, values: Sequence[int]) -> None:
        self.channel.send("masked statistics", self.masks.integers(values))

    def narrow(self, values: np.ndarray, weight: float) -> None:
        for chunk in self.masks.narrow(values, weight):
            self.channel.send("masked parameters", chunk)

    def announce(self, kind: str, values: np.ndarray | None, size: int) -> np.ndarray:
        """Hear `size` floats. Later masks depend on them."""
        return receive_floats(self.channel, kind, size, self.masks.observe)


class Adder:
    """It takes the guests in turn, and parameters a chunk at a time, so it never holds a whole upload of those."""

    def __init__(self, session: Session, progress: Progress) -> None:
        self.session = session
        self.channels = [session.channels[guest] for guest in session.guests]
        self._progress = progress

    def words(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros(len(values), np.uint64)
        for channel in self.in_turn():
            total += channel.receive_array("masked counts", len(values))
        return total

    def integers(self, values: Sequence[int]) -> list[int]:
        return integer_sum(self._wide_uploads("masked names", len(values)))

    def wide(self, values: Sequence[int]) -> list[int]:
        return wide_sum(self._wide_uploads("masked statistics", len(values)))

    def narrow(self, values: np.ndarray, weight: float = 0) -> np.ndarray:
        total = np.empty(len(values))
        for part in _chunks(total):
            narrow_sum((each.receive_array("masked parameters", part.shape) for each in self.in_turn()), part)
        return total

    def announce(self, kind: str, values: np.ndarray | None, size: int) -> np.ndarray:
        assert values is not None
        values = np.asarray(values, np.float64)
        send_floats(self.channels, kind, values)
        return values

    def in_turn(self) -> Iterator[Channel]:
        for channel in self.channels:
            self._progress.waiting_for([channel.peer])
            yield channel
        self._progress.waiting_for([])

    def _wide_uploads(self, kind: str, count: int) -> Iterator[bytes]:
        return (each.receive(kind, count * WIDE_BYTES).tobytes() for each in self.in_turn())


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
            raise PeerError(f"The {kind} from {channel.peer} holds a number that is not finite.", party=channel.peer)
        observe(part)
    return values


def _chunks(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + CHUNK] for start in range(0, len(values), CHUNK))
