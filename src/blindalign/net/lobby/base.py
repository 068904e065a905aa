"""What the centre and a guest share: the background thread, the steps to a Session, and leaving."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import TracebackType
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self

from blindalign.activity import waiting_outside
from blindalign.errors import InputError, PeerError, spell
from blindalign.forks import NETWORK_THREAD
from blindalign.net import roster
from blindalign.net.limits import LARGEST_GUEST_NOTICE
from blindalign.net.lobby.stalls import StallWatch
from blindalign.net.transport import notices
from blindalign.net.transport.link import Link
from blindalign.net.transport.monitor import Monitor
from blindalign.net.transport.notices import Cause, Hello, Notice, Ready, Stop, Violation
from blindalign.options import NetworkOptions
from blindalign.progress import Progress

if TYPE_CHECKING:
    from blindalign.net.session import Session

# How long a party that stops waits for the others to hear of it.
FAREWELL_SECONDS = 3.5
# How often the clocks of `wait` are read.
LOOK_SECONDS = 0.1


class Lobby(ABC):
    """One party's side of one run. Enter it, `arrive`, read the table, `start`, run the protocol, commit, leave.

    The network lives on an event loop in a thread of its own, so a party is heard however busy it is, and the
    caller may have a loop running. Leaving before the commit tells the others that this party stopped, but not why.
    """

    _is_centre: ClassVar[bool]

    def __init__(self, name: str, coordinator: bool, network: NetworkOptions, progress: Progress) -> None:
        if not (network.wait >= 0 and network.timeout > 0):
            raise InputError(f"{spell('wait')} and {spell('timeout')} must be positive numbers of seconds.")
        self.name = name
        self.coordinator = coordinator
        self._network, self._progress = network, progress
        self._monitor = Monitor(progress)
        self._links: set[Link] = set()
        self._stalls = StallWatch(name, self._is_centre, network.wait, progress)
        #: By when everyone must be here, on the monotonic clock.
        self._deadline = float("inf")
        self._addresses: dict[str, str] = {}
        self._terms: dict[str, str] = {}
        self._stated: dict[str, dict[str, str]] = {}
        self._transcript: bytes | None = None
        self._thread: threading.Thread | None = None
        self._leaving = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        """Leave the run, and wait a moment for the others to hear of it."""
        self._fail(PeerError("This party has left the run."))
        loop, self._loop = self._loop, None
        if loop is not None and self._thread is not None:
            loop.call_soon_threadsafe(self._leaving.set)
            self._thread.join()

    def arrive(self, terms: Mapping[str, str]) -> None:
        """State this party's terms, and connect in the background."""
        _require_short(Hello(dict(terms)))
        with self._monitor.changed:
            if self._thread is not None or self._monitor.failure is not None:
                raise InputError("These invites have served their one run.", "Start again with a new host.")
            self._terms = dict(terms)
            # The selector loop, on every system: `door` watches sockets that it does not read.
            loop = self._loop = asyncio.SelectorEventLoop()
            # Failures reach the caller through the monitor. What asyncio would print is strangers' noise.
            loop.set_exception_handler(lambda loop, context: None)
            self._thread = threading.Thread(target=self._run_loop, args=(loop,), name=NETWORK_THREAD, daemon=True)
            self._thread.start()

    def check(self) -> None:
        """Raise if the run has failed. Cheap, and safe from any thread."""
        self._monitor.check()

    def start(self, keys: int | None, offer: Mapping[str, str] | None = None) -> "Session":
        """Declare this party's size, and block until every party has declared its own and agreed to the roster."""
        from blindalign.net.session import Session

        if self._thread is None:
            raise RuntimeError("arrive() comes before start()")
        own, private = roster.declare(keys, offer or {})
        _require_short(own)
        with self._monitor.changed:
            ready = self._gather(own)
            terms, most = roster.agreed_terms(self._stated), self._network.max_peer_keys
            if error := roster.check_sizes(ready, self.name, self.coordinator, most, roster.passes_in(terms)):
                self._give_up(error, "limit")
            transcript = self._transcript = roster.transcript_of(self._stated, ready, self.coordinator)
            self._announce(ready)
        pair_keys = roster.pair_keys_of(ready, self.name, private, transcript)
        session = Session(
            self.name,
            ready,
            transcript,
            pair_keys,
            self._monitor,
            lambda: self._commit(session),
            self._addresses,
            terms,
        )
        sizes = [(party.name, party.keys) for party in session.parties]
        self._progress.roster(sizes, session.fingerprint)
        with waiting_outside():
            agreed = self._network.confirm is None or self._network.confirm(sizes, session.fingerprint)
        if not agreed:
            self._give_up(PeerError("The roster was not agreed to, so nothing about any key was sent."), "declined")
        with self._monitor.changed:
            self._agree(session)
        return session

    def on_notice(self, link: Link, notice: Notice) -> None:
        with self._monitor.changed:
            self._take(link, notice)
            self._monitor.changed.notify_all()

    def on_error(self, link: Link, error: Exception) -> None:
        if isinstance(error, Violation):
            self._fail(error.error(link.peer), Stop([link.peer], "broke"))
        else:
            self._fail(error)

    @abstractmethod
    def on_lost(self, link: Link, cause: Cause) -> None: ...

    @abstractmethod
    async def _connect(self) -> None:
        """Make the links, and hold the others to the deadline. Cancelled on leaving."""

    @abstractmethod
    def _absent(self) -> list[str]:
        """The parties that are known not to be connected."""

    @abstractmethod
    def _take(self, link: Link, notice: Notice) -> None:
        """Act on a notice, or raise Violation if it is not due."""

    @abstractmethod
    def _gather(self, own: Ready) -> dict[str, Ready]:
        """Block until every party's entry is known."""

    @abstractmethod
    def _announce(self, ready: dict[str, Ready]) -> None:
        """Pass on a roster whose sizes this party accepts."""

    @abstractmethod
    def _agree(self, session: "Session") -> None:
        """Block until every party has agreed to the roster."""

    @abstractmethod
    def _commit(self, session: "Session") -> None: ...

    def _fail(self, error: Exception, told: Stop | None = None) -> None:
        """End the run here, and tell the others at once, whatever this party's own threads are busy with."""
        with self._monitor.changed:
            if self._monitor.fail(error):
                for link in self._links:
                    link.finish(told or Stop([self.name], "stopped"), FAREWELL_SECONDS)

    def _allow_time_to_return(self) -> None:
        """A connection was lost in the lobby. Dialling again takes a moment, even if `wait` is over."""
        self._deadline = max(self._deadline, time.monotonic() + self._network.timeout)

    def _give_up(self, error: PeerError, cause: Cause) -> NoReturn:
        self._fail(error, Stop([self.name], cause))
        raise error

    def _run_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            loop.run_until_complete(self._live())
        finally:
            loop.close()

    async def _live(self) -> None:
        duties = asyncio.create_task(self._connect()), asyncio.create_task(self._end_a_stalled_run())
        for duty in duties:
            duty.add_done_callback(self._note_crash)
        await self._leaving.wait()
        if self._links:
            await asyncio.wait([link.closed for link in self._links])
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        # An aborted transport closes its socket on the loop's next turn.
        await asyncio.sleep(0)

    async def _end_a_stalled_run(self) -> None:
        while True:
            await asyncio.sleep(2 * LOOK_SECONDS)
            with self._monitor.changed:
                if self._stalls.look(self._links, self._monitor.awaited(), excused=bool(self._absent())):
                    stop = Stop(self._stalls.culprits, "stalled")
                    return self._fail(stop.error(), stop)

    def _note_crash(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._fail(error)


def _require_short(notice: Notice) -> None:
    if len(notices.encode(notice)) > LARGEST_GUEST_NOTICE:
        raise InputError(
            f"This party's settings take more than {LARGEST_GUEST_NOTICE:,} bytes.", "Use fewer or shorter names."
        )
