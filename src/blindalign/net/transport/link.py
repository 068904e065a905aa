"""One open WebSocket to one peer: it carries notices and a run's frames, sends heartbeats, and notices silence."""

import asyncio
import logging
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol as WebSocket

from blindalign.net.limits import LARGEST_FRAME
from blindalign.net.transport import notices
from blindalign.net.transport.notices import Cause, Commit, Notice, Pulse, Stop, Violation

if TYPE_CHECKING:
    from blindalign.net.transport.flow import Flow

# At debug level the library logs headers and frames, which hold secrets. No configuration reaches this logger.
NO_LOG = logging.Logger("blindalign.net", logging.CRITICAL + 1)
WIRE_HEADER, RELEASE_HEADER = "Blindalign-Wire", "Blindalign-Release"

# One pace suits every peer's `timeout`, so the sides need not agree on theirs.
_BEAT_SECONDS = 0.2
_LEAST_TIMEOUT = 1.0
# A gap this long between two beats means that this process was held up, perhaps past a peer's `timeout`.
_HELD_UP_SECONDS = 0.7
_SMALLEST_FRAME = 2**14
_UNSENT_IN_KERNEL = 2**17
_SLOW_FRAME_SECONDS = 0.1


class Owner(Protocol):
    """Called on the event loop."""

    def on_notice(self, link: "Link", notice: Notice) -> None: ...

    def on_lost(self, link: "Link", cause: Cause) -> None: ...

    def on_error(self, link: "Link", error: Exception) -> None: ...


class Link(asyncio.BufferedProtocol):
    """Takes a connection over once its opening handshake is done. `send`, `finish` and `carry` suit any thread."""

    def __init__(
        self,
        transport: asyncio.Transport,
        websocket: WebSocket,
        peer: str,
        owner: Owner,
        timeout: float,
        largest_notice: int,
    ) -> None:
        self.peer = peer
        #: When any byte last came in, when a run's frame last went either way, and when the peer last said it worked.
        self.heard = self.carried_at = self.peer_worked_at = time.monotonic()
        #: What this side's heartbeats say, and what the peer's last one said.
        self.pulse, self.peer_pulse = Pulse(True, []), Pulse(True, [])
        self._looked = self._caught_up = self.heard
        self._transport, self._websocket, self._owner = transport, websocket, owner
        self._timeout, self._largest_notice = max(timeout, _LEAST_TIMEOUT), largest_notice
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self._flow: Flow | None = None
        self._notices: deque[bytes] = deque()
        self._buffer = memoryview(bytearray(LARGEST_FRAME))
        self._frame_bytes = _SMALLEST_FRAME
        self._paused_since: float | None = None
        self._write_due = False
        self._spoke: float | None = None
        self._finishing = False
        self._last_word: bytes | None = None
        self._deadline = float("inf")

        transport.set_protocol(self)
        # Whatever is handed down can no longer be overtaken, so little is.
        transport.set_write_buffer_limits(_SMALLEST_FRAME)
        with suppress(AttributeError, OSError):  # Windows has no such option.
            # By its number on Linux, since conda's Pythons lack the name.
            option = 25 if sys.platform == "linux" else socket.TCP_NOTSENT_LOWAT
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, option, _UNSENT_IN_KERNEL)
        self._beating = self._loop.create_task(self._beat())

    def send(self, notice: Notice) -> None:
        if not self._finishing:
            self._notices.append(notices.encode(notice))
            self._wake()

    def carry(self, flow: "Flow") -> None:
        """The run has begun: from now on, pass frames between the peer and `flow`."""
        self._flow, flow.wake = flow, self._wake

    def finish(self, last_word: Stop | Commit, patience: float) -> None:
        """Say the last word and let the peer hang up, for closing first could destroy the word on its way."""
        if not self._finishing:
            self._last_word, self._finishing = notices.encode(last_word), True
            self._deadline = time.monotonic() + patience
            self._wake()

    def alive_since(self, moment: float) -> bool:
        """Whether the peer was heard after `moment`. What piled up while this process was held up proves nothing."""
        return time.monotonic() - self._looked < _HELD_UP_SECONDS and self.heard >= max(moment, self._caught_up)

    def close(self) -> None:
        if not self.closed.done():
            self.closed.set_result(None)
            self._beating.cancel()
            self._transport.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        try:
            self._websocket.receive_data(self._buffer[:nbytes])  # type: ignore[arg-type]
            for frame in self._websocket.events_received():
                if not isinstance(frame, Frame) or frame.opcode is not Opcode.BINARY or not frame.fin:
                    raise Violation("a malformed frame")
                if frame.data and not self.closed.done():
                    self._take(memoryview(frame.data))
            if self._websocket.parser_exc is not None:
                raise Violation("a frame that is malformed or too long")
        except Exception as error:
            self._owner.on_error(self, error)
            if self._websocket.close_expected():
                self.close()
        # Last, so that whoever finds the peer newly heard also finds all that it said.
        self.heard = time.monotonic()

    def connection_lost(self, exc: Exception | None) -> None:
        self._lose("lost")

    def pause_writing(self) -> None:
        self._paused_since = time.monotonic()

    def resume_writing(self) -> None:
        if self._paused_since is not None and time.monotonic() - self._paused_since > _SLOW_FRAME_SECONDS:
            self._frame_bytes = max(self._frame_bytes // 4, _SMALLEST_FRAME)
        self._paused_since = None
        self._wake()

    def _take(self, data: memoryview) -> None:
        if data[:1] == notices.MARK:
            if len(data) > self._largest_notice:
                raise Violation("a message that is too long")
            notice = notices.decode(data)
            if isinstance(notice, Pulse):
                self.peer_pulse = notice
                if notice.working:
                    self.peer_worked_at = time.monotonic()
            elif not self._finishing:
                self._owner.on_notice(self, notice)
            if isinstance(notice, Stop | Commit):
                self.close()
        elif not self._finishing:
            if self._flow is None:
                raise Violation("a message before the run began")
            self._flow.feed(data)
            self.carried_at = time.monotonic()

    def _wake(self) -> None:
        if not self._write_due and not self.closed.done():
            self._write_due = True
            with suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(self._write)

    def _write(self) -> None:
        """Hand down about one frame's worth, then let the loop read."""
        self._write_due = False
        if self._paused_since is not None or self.closed.done() or self._transport.is_closing():
            return
        size = 0
        try:
            while size < self._frame_bytes and (frame := self._next_frame()) is not None:
                self._websocket.send_binary(frame)
                size += len(frame) + 1
        except Exception as error:
            self._owner.on_error(self, error)
            self.close()
            return
        if size >= self._frame_bytes:
            # Large frames cost least, but on a slow link they hold up everything else. They grow slowly, since
            # empty buffers make any link look fast for its first megabyte.
            self._frame_bytes = min(self._frame_bytes * 33 // 32, LARGEST_FRAME)
            self._wake()
        if size:
            self._spoke = time.monotonic()
            self._transport.writelines(self._websocket.data_to_send())

    def _next_frame(self) -> bytes | None:
        if self._notices:
            return self._notices.popleft()
        # Read first: whatever was sent before `finish` is then sure to go before the last word.
        finishing = self._finishing
        frame = self._flow.next_frame(self._frame_bytes, bulk=not finishing) if self._flow else None
        if frame is not None:
            self.carried_at = time.monotonic()
        elif finishing:
            frame, self._last_word = self._last_word, None
        return frame

    async def _beat(self) -> None:
        """Beat when idle, and judge silence by the last bytes heard, since a heartbeat may queue behind bulk data."""
        overdue = False
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            now = time.monotonic()
            if now - self._looked >= _HELD_UP_SECONDS:
                self._caught_up = now + _BEAT_SECONDS
            self._looked = now
            # It takes two looks: if this process was the one held up, the peer's bytes are waiting to be read.
            was_overdue, overdue = overdue, now - self.heard > self._timeout
            if (was_overdue and overdue) or now > self._deadline:
                self._lose("silent")
            elif self._spoke is not None and now - self._spoke > _BEAT_SECONDS / 2 and not self._notices:
                self._notices.append(notices.encode(self.pulse))
                self._wake()

    def _lose(self, cause: Cause) -> None:
        expected = self._finishing or self.closed.done()
        self.close()
        if not expected:
            self._owner.on_lost(self, cause)
