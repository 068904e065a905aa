"""The listening port. Keeps strangers few and short-lived, so that they cannot crowd out a guest."""

import asyncio
import socket
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import cast

from websockets.http11 import Request, Response
from websockets.server import ServerProtocol

from blindalign.net.limits import LARGEST_FRAME
from blindalign.net.transport.link import NO_LOG

# Counted apart, so that a flood of idle connections cannot displace a handshake under way.
MOST_IDLE, MOST_SPEAKING = 128, 64
HANDSHAKE_SECONDS = 30
_LONGEST_REQUEST = 8192
_REFUSAL_SECONDS = 2


class Caller(asyncio.Protocol):
    """A connection from the end of its TLS handshake to the answer to its request."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.websocket = ServerProtocol(max_size=LARGEST_FRAME + 1024, logger=NO_LOG)
        self.request: Request | None = None
        self.accepted = False
        self.spoke, self.gone = asyncio.Event(), asyncio.Event()
        self._received = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self.request is not None or self._received > _LONGEST_REQUEST:
            self.transport.abort()
            return
        self.websocket.receive_data(data)
        events = self.websocket.events_received()
        if self.websocket.handshake_exc is not None:
            self.transport.abort()
        elif events:
            self.request = cast(Request, events[0])
            self.spoke.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone.set()
        self.spoke.set()

    def header(self, name: str) -> str:
        return ",".join(self.request.headers.get_all(name)) if self.request else ""

    def accept(self) -> bool:
        """Complete the opening handshake, if the request is a valid one and the caller is still there."""
        if self.request is not None and not self.gone.is_set():
            response = self.websocket.accept(self.request)
            if response.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
                self._answer(response)
                self.accepted = True
        return self.accepted

    async def refuse(self, status: HTTPStatus, headers: Mapping[str, str] | None = None) -> None:
        response = self.websocket.reject(status, "")
        response.headers.update(headers or {})
        self._answer(response)
        await asyncio.wait_for(self.gone.wait(), _REFUSAL_SECONDS)

    def _answer(self, response: Response) -> None:
        self.websocket.send_response(response)
        self.transport.write(b"".join(self.websocket.data_to_send()))


class Door:
    """Calls `admit` with each caller that gets as far as a request, and hangs up unless it was accepted."""

    def __init__(
        self, server: socket.socket, context: ssl.SSLContext, admit: Callable[[Caller], Awaitable[None]]
    ) -> None:
        self._server, self._context, self._admit = server, context, admit
        self._idle: dict[asyncio.Task[None], str] = {}
        self._speaking: dict[asyncio.Task[None], str] = {}

    async def serve(self) -> None:
        while True:
            await _readable(self._server)
            try:
                connection, source = self._server.accept()
            except OSError:
                # The caller has gone already, or the process is out of descriptors.
                _make_room(self._idle, 1)
                await asyncio.sleep(0.01)
                continue
            _make_room(self._idle, MOST_IDLE)
            self._greet(connection, source[0])

    def _greet(self, connection: socket.socket, source: str) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            self._idle.pop(task, None)
            self._speaking.pop(task, None)
            # Does nothing once a transport has the descriptor.
            connection.close()

        task = asyncio.create_task(self._receive(connection, source))
        task.add_done_callback(forget)
        self._idle[task] = source

    async def _receive(self, connection: socket.socket, source: str) -> None:
        task, caller = cast(asyncio.Task[None], asyncio.current_task()), Caller()
        with suppress(OSError):
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                # TLS buffers are large, so they wait for the first byte.
                await _readable(connection)
                del self._idle[task]
                _make_room(self._speaking, MOST_SPEAKING)
                self._speaking[task] = source
                # Spelled out: asyncio turns Nagle's delay off only for a socket whose protocol says TCP.
                owned = socket.socket(connection.family, connection.type, socket.IPPROTO_TCP, connection.detach())
                await asyncio.get_running_loop().connect_accepted_socket(lambda: caller, owned, ssl=self._context)
                try:
                    await caller.spoke.wait()
                    if not caller.gone.is_set():
                        await self._admit(caller)
                finally:
                    if not caller.accepted:
                        caller.transport.abort()


def _make_room(callers: dict[asyncio.Task[None], str], most: int) -> None:
    """Drop the oldest connection of the address that has the most."""
    if len(callers) >= most:
        [(busiest, _)] = Counter(callers.values()).most_common(1)
        oldest = next(task for task, source in callers.items() if source == busiest)
        del callers[oldest]
        oldest.cancel()


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
