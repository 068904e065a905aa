"""Ordered streams of messages to and from one peer, with bounded memory. No I/O: frames in, frames out.

A message may go out unasked while the receiver's unread messages, each with a fixed charge added, fit a window.
Otherwise it waits for credit, or for the receiver to want that very message. The second way is what keeps parties
with different numbers of threads from deadlock: the window may be full of buckets that the receiver has not started.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from blindalign.net.limits import LARGEST_MESSAGE
from blindalign.net.transport import frames
from blindalign.net.transport.frames import Credit, Part, Want
from blindalign.net.transport.monitor import Monitor
from blindalign.net.transport.notices import Stop, Violation

WINDOW = 16 * 2**20
CHARGE = 1024
MOST_WANTS = 4096
_CREDIT_BATCH = WINDOW // 8
# Messages up to this size overtake other streams' bulk.
_SMALL = 4096
# Larger messages are sent from the caller's own memory, so their `send` returns only once they are out.
_LARGEST_COPIED = 4 * 2**20
# A Want sent after this long exposes a sender that is stuck on a message of another size than the one expected.
_PATIENCE_SECONDS = 1.0
# What senders wait on. A reader waits on its stream.
_SENDING = "sending"


@dataclass
class _Message:
    head: Part
    data: np.ndarray
    moved: int = 0

    @property
    def whole(self) -> bool:
        return self.moved == self.head.size


@dataclass
class _Stream:
    """One direction of a stream: its messages on their way, and how many have ever joined them."""

    queue: deque[_Message] = field(default_factory=deque)
    count: int = 0


class Flow:
    """`send` and `receive` block the caller. The transport calls `feed`, and `next_frame` after each `wake()`."""

    def __init__(self, monitor: Monitor, transcript: bytes, me: str, peer: str) -> None:
        self.peer = peer
        self.wake: Callable[[], None] = lambda: None
        self.peer_finished = False
        self.bytes_sent = self.bytes_received = self.messages_sent = self.messages_read = 0
        self._monitor = monitor
        self._own_tag, self._peer_tag = frames.tag_of(transcript, me, peer), frames.tag_of(transcript, peer, me)

        self._outgoing: defaultdict[int, _Stream] = defaultdict(_Stream)
        self._turns: list[tuple[bool, int]] = []  # A heap of (is bulk, stream), for each stream with a message queued.
        self._signals: deque[Credit | Want] = deque()
        self._room = WINDOW
        self._their_wants: dict[int, Want] = {}

        self._incoming: defaultdict[int, _Stream] = defaultdict(_Stream)
        self._their_room = WINDOW
        self._credit_owed = 0
        self._expected: dict[int, Want] = {}  # What blocked readers wait for, until it starts to arrive.
        self._asked: set[int] = set()  # Those of their streams about which the peer has been told.

    def send(self, stream: int, kind: str, data: np.ndarray) -> None:
        """`data`, a flat array of bytes, is the caller's again on return."""
        size, code = len(data), frames.kind_code(kind)
        if size > LARGEST_MESSAGE:
            raise ValueError(f"a message holds at most {LARGEST_MESSAGE} bytes")
        borrowed = size > _LARGEST_COPIED
        data = data if borrowed else data.copy()
        with self._monitor.changed:
            self._monitor.check()
            self._wait(_SENDING, lambda: stream in self._their_wants or size + CHARGE <= self._room)
            want = self._their_wants.pop(stream, None)
            if want is None:
                self._room -= size + CHARGE
            elif not _fits(want, code, size):
                raise Violation(f"a request for something other than the '{kind}' that is due").error(self.peer)
            line = self._outgoing[stream]
            message = _Message(Part(stream, line.count, code, size, 0, want is not None), data)
            line.count += 1
            line.queue.append(message)
            if len(line.queue) == 1:
                heapq.heappush(self._turns, (size > _SMALL, stream))
            self.bytes_sent += size
            self.messages_sent += 1
            self.wake()
            if borrowed:
                self._wait(_SENDING, lambda: message.whole)

    def receive(self, stream: int, kind: str, least: int, most: int) -> np.ndarray:
        """The stream's next message. One that arrived before the run failed is still delivered."""
        with self._monitor.changed:
            line = self._incoming[stream]
            want = Want(stream, line.count, frames.kind_code(kind), least, most)

            def arrived() -> bool:
                return bool(line.queue) and line.queue[0].whole

            if not line.queue:
                self._expected[stream] = want
                self._ask_for_what_cannot_come_unasked()
                if not self._wait(stream, arrived, _PATIENCE_SECONDS) and stream in self._expected:
                    self._ask(stream)
            self._wait(stream, arrived)
            message = line.queue.popleft()
            if not _fits(want, message.head.kind, message.head.size):
                raise Violation(f"another kind or length of message than the '{kind}' that is due").error(self.peer)
            self.bytes_received += message.head.size
            self.messages_read += 1
            if not message.head.wanted:
                self._give_credit(message.head.size + CHARGE)
            return message.data

    def require_all_read(self) -> None:
        with self._monitor.changed:
            if any(line.queue for line in self._incoming.values()):
                raise Violation("more messages than the protocol has").error(self.peer)

    def next_frame(self, most: int, bulk: bool = True) -> bytes | None:
        """Flow control first, then small messages, then up to `most` bytes of the lowest stream."""
        with self._monitor.changed:
            if self._signals:
                return frames.encode(self._own_tag, self._signals.popleft())
            if not self._turns or (self._turns[0][0] and not bulk):
                return None
            stream = self._turns[0][1]
            queue = self._outgoing[stream].queue
            message = queue[0]
            payload = message.data[message.moved : message.moved + most]
            frame = frames.encode(self._own_tag, message.head._replace(offset=message.moved), payload.data)
            message.moved += len(payload)
            if message.whole:
                queue.popleft()
                heapq.heappop(self._turns)
                if queue:
                    heapq.heappush(self._turns, (queue[0].head.size > _SMALL, stream))
                if message.head.size > _LARGEST_COPIED:
                    self._monitor.notify((self.peer, _SENDING))
            return frame

    def feed(self, data: bytes | memoryview) -> None:
        """Take one frame from the peer. Raises Violation."""
        frame, payload = frames.decode(self._peer_tag, data)
        with self._monitor.changed:
            if isinstance(frame, Part):
                if self._take_part(frame, payload):
                    self._monitor.notify((self.peer, frame.stream))
                return
            if isinstance(frame, Want):
                self._take_want(frame)
            elif self._room + frame.amount > WINDOW:
                raise Violation("credit for more than it was sent")
            else:
                self._room += frame.amount
            self._monitor.notify((self.peer, _SENDING))

    def _take_part(self, part: Part, payload: memoryview) -> bool:
        """Whether this part completes its message."""
        line = self._incoming[part.stream]
        starts = not line.queue or line.queue[-1].whole
        message = self._admit(line, part) if starts else line.queue[-1]
        if part != message.head._replace(offset=message.moved):
            raise Violation("the parts of a message out of order")
        message.data.data[part.offset : part.offset + len(payload)] = payload
        message.moved += len(payload)
        if starts:
            self._ask_for_what_cannot_come_unasked()
        return message.whole

    def _admit(self, line: _Stream, head: Part) -> _Message:
        """Make every check that can be made, and only then take memory."""
        if head.sequence != line.count or head.offset:
            raise Violation("a message out of order")
        want = self._expected.get(head.stream)
        if want is not None and not _fits(want, head.kind, head.size):
            raise Violation("another kind or length of message than the one that is due")
        if not (head.stream in self._asked if head.wanted else head.size + CHARGE <= self._their_room):
            raise Violation("more than it was asked for")
        if not head.wanted:
            self._their_room -= head.size + CHARGE
        self._expected.pop(head.stream, None)
        self._asked.discard(head.stream)
        line.count += 1
        line.queue.append(_Message(head, np.empty(head.size, np.uint8)))
        return line.queue[-1]

    def _take_want(self, want: Want) -> None:
        due = self._outgoing[want.stream].count if want.stream in self._outgoing else 0
        if want.sequence > due or len(self._their_wants) >= MOST_WANTS:
            raise Violation("a request out of order")
        # An earlier sequence is no fault: the request crossed its message on the way.
        if want.sequence == due:
            self._their_wants[want.stream] = want

    def _ask_for_what_cannot_come_unasked(self) -> None:
        # Over a copy: in memory, a Want is answered before `_ask` returns.
        for stream in list(self._expected):
            if stream in self._expected and self._expected[stream].most + CHARGE > self._their_room:
                self._ask(stream)

    def _ask(self, stream: int) -> None:
        if stream not in self._asked:
            self._asked.add(stream)
            self._signals.append(self._expected[stream])
            self.wake()

    def _give_credit(self, amount: int) -> None:
        self._credit_owed += amount
        if self._credit_owed >= _CREDIT_BATCH:
            self._signals.append(Credit(self._credit_owed))
            self._their_room += self._credit_owed
            self._credit_owed = 0
            self.wake()

    def _wait(self, topic: int | str, ready: Callable[[], bool], patience: float | None = None) -> bool:
        in_time = self._monitor.wait(
            lambda: ready() or self.peer_finished, lambda: [self.peer], patience, (self.peer, topic)
        )
        if in_time and not ready():
            self._monitor.check()
            raise Stop([self.peer], "stopped").error()
        return in_time


def _fits(want: Want, kind: bytes, size: int) -> bool:
    return want.kind == kind and want.least <= size <= want.most
