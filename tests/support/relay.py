"""A TCP relay on loopback that can slow, delay, freeze or cut what passes through it.

    with Relay(host_port, Link(bits_per_second=1e6, round_trip=0.3)) as relay:
        relay.after(100_000, relay.cut)
        ...  # the host listens on host_port, and its guests dial relay.address

The relay holds at most 8 MB for each direction of a connection, so a sender feels a slow link or a slow receiver.
"""

import contextlib
import math
import queue
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

LOOPBACK = "127.0.0.1"
LARGEST_CHUNK = 1 << 16
CHUNKS_HELD = 128
CHUNK_SECONDS = 0.005  # Short enough for a slow link to trickle, long enough for a fast one to cost little CPU.
BACKLOG_SECONDS = 0.05  # A router's queue: it keeps the wire busy while the relay waits for a core.
RECEIVE_BUFFER = 1 << 18  # Left alone, the kernel would queue megabytes in front of the slowest link.


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


@dataclass
class Burst:
    """A stretch of time in which a direction never stood idle."""

    start: float
    end: float
    size: int


class Direction:
    """One direction of a link. All connections that use it share its rate."""

    def __init__(self, bytes_per_second: float, delay: float) -> None:
        self.rate = bytes_per_second
        self.delay = delay
        self.chunk = int(max(1, min(LARGEST_CHUNK, bytes_per_second * CHUNK_SECONDS)))
        self.carried = 0
        self.bursts: list[Burst] = []
        self._lock = threading.Lock()

    def book(self, size: int, now: float) -> float:
        """Queue `size` bytes for the wire, and return when the last of them leaves."""
        with self._lock:
            self.carried += size
            if math.isinf(self.rate):
                return now
            if not self.bursts or self.bursts[-1].end < now:
                self.bursts.append(Burst(now, now, 0))
            burst = self.bursts[-1]
            burst.end += size / self.rate
            burst.size += size
            return burst.end

    def fullness(self, bulk: int) -> float | None:
        """The share of the time that it was busy, from its first burst of `bulk` bytes or more to its last."""
        large = [i for i, burst in enumerate(self.bursts) if burst.size >= bulk]
        if not large:
            return None
        span = self.bursts[large[0] : large[-1] + 1]
        return sum(burst.end - burst.start for burst in span) / (span[-1].end - span[0].start)


class Link:
    """Two directions, each with the full rate and half of the round trip. `up` leads to a relay's target."""

    def __init__(self, bits_per_second: float = math.inf, round_trip: float = 0) -> None:
        self.up = Direction(bits_per_second / 8, round_trip / 2)
        self.down = Direction(bits_per_second / 8, round_trip / 2)

    @property
    def carried(self) -> int:
        return self.up.carried + self.down.carried


class Relay:
    """Forwards each connection made to `address` to a port on loopback.

    Where both ends of a link listen, give it a second relay with `backwards`, which swaps the directions.
    """

    def __init__(self, target_port: int, link: Link | None = None, *, port: int = 0, backwards: bool = False) -> None:
        self.link = link or Link()
        self._directions = (self.link.down, self.link.up) if backwards else (self.link.up, self.link.down)
        self._target = (LOOPBACK, target_port)
        self._listener = socket.create_server((LOOPBACK, port))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        self.port: int = self._listener.getsockname()[1]
        self.address = f"{LOOPBACK}:{self.port}"
        self._sockets: set[socket.socket] = set()
        self._resetting: set[socket.socket] = set()
        self._triggers: list[tuple[int, Callable[[], object]]] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._refusing = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._acceptor = _start(self._accept)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self.refuse()
        self.cut()
        self.thaw()

    def refuse(self) -> None:
        """Stop listening, as the port of a program that has ended does. Open connections go on."""
        if not self._refusing:
            self._refusing = True
            socket.create_connection((LOOPBACK, self.port)).close()  # Wakes accept().
            self._acceptor.join()
            self._listener.close()

    def freeze(self) -> None:
        """Pass nothing on, not even a close, as when a firewall starts to drop packets."""
        self._flowing.clear()

    def thaw(self) -> None:
        self._flowing.set()

    def cut(self) -> None:
        """End every open connection and drop what is in flight. New connections are still accepted."""
        with self._lock:
            _shut(*self._sockets)

    def reset(self) -> None:
        """As `cut`, but each end gets a TCP reset, as from a firewall that has forgotten the connection."""
        with self._lock:
            self._resetting |= self._sockets
            for end in self._sockets:
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RD)

    def after(self, carried: int, action: Callable[[], object]) -> None:
        """Call `action` once, before passing on the chunk that brings both directions' total to `carried` bytes."""
        with self._lock:
            self._triggers.append((carried, action))

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            if self._refusing:
                client.close()
                return
            _start(self._serve, client)

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server, contextlib.suppress(OSError):
            server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
            server.connect(self._target)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._sockets |= {client, server}
            answers = _start(self._carry, server, client, self._directions[1])
            self._carry(client, server, self._directions[0])
            answers.join()
            with self._lock:
                self._sockets -= {client, server}

    def _carry(self, source: socket.socket, sink: socket.socket, direction: Direction) -> None:
        in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue(CHUNKS_HELD)
        deliverer = _start(self._deliver, in_flight, sink)
        with contextlib.suppress(OSError):
            while data := source.recv(direction.chunk):
                leaves = direction.book(len(data), time.monotonic())
                self._pull_triggers()
                in_flight.put((leaves + direction.delay, data))
                self._sleep_until(leaves - BACKLOG_SECONDS)
        in_flight.put((time.monotonic() + direction.delay, b""))
        deliverer.join()

    def _deliver(self, in_flight: queue.Queue[tuple[float, bytes]], sink: socket.socket) -> None:
        while True:
            arrives, data = in_flight.get()
            self._sleep_until(arrives)
            self._flowing.wait()
            # A sink that has gone is noticed by the other direction, which passes the close on in its turn.
            with contextlib.suppress(OSError):
                if data:
                    sink.sendall(data)
                elif sink not in self._resetting:
                    sink.shutdown(socket.SHUT_WR)
            if not data:
                return

    def _pull_triggers(self) -> None:
        with self._lock:
            due = [trigger for trigger in self._triggers if trigger[0] <= self.link.carried]
            for trigger in due:
                self._triggers.remove(trigger)
        for _, action in due:
            action()

    def _sleep_until(self, moment: float) -> None:
        if (seconds := moment - time.monotonic()) > 0:
            self._closed.wait(seconds)


def _start(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _shut(*sockets: socket.socket) -> None:
    for end in sockets:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
