"""A guest's side of the lobby. It takes nothing on the centre's word that it can check for itself."""

import asyncio
import time
from typing import TYPE_CHECKING

from blindalign.errors import PeerError, spell
from blindalign.net.invites.invite import Invite
from blindalign.net.limits import LARGEST_CENTRE_NOTICE, is_name
from blindalign.net.lobby.base import LOOK_SECONDS, Lobby
from blindalign.net.roster import compare_terms
from blindalign.net.transport.dialling import NotListening, SeatTaken, Unreachable, dial
from blindalign.net.transport.link import Link
from blindalign.net.transport.notices import (
    Agreed,
    Cause,
    Commit,
    Done,
    Go,
    Hello,
    Notice,
    Ready,
    Roster,
    Stop,
    Terms,
    Violation,
    Waiting,
)
from blindalign.options import NetworkOptions
from blindalign.progress import Progress

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from blindalign.net.session import Session

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.05, 2.0
# Even the shortest wait leaves time to reach a host that is there.
_LEAST_WAIT = 1.0


class Dialer(Lobby):
    """Dials from `arrive` on until the centre answers, and again if the connection is lost before the run begins."""

    _is_centre = False
    _link: Link

    def __init__(self, invite: Invite, network: NetworkOptions, progress: Progress) -> None:
        super().__init__(invite.name, invite.coordinator, network, progress)
        self._invite = invite
        self._centre = "coordinator" if invite.coordinator else "host"
        self._waiting = Waiting([], [])
        self._own: Ready | None = None
        self._roster: dict[str, Ready] | None = None
        self._agreed: Session | None = None
        self._lost_at: float | None = None
        self._declared = self._running = self._done = self._committed = False

    async def _connect(self) -> None:
        self._deadline = time.monotonic() + max(self._network.wait, _LEAST_WAIT)
        while self._roster is None and self._monitor.failure is None:
            if not self._links:
                self._enter(await self._dial_in_time())
            elif self._waiting.absent and time.monotonic() > self._deadline:
                raise PeerError(
                    f"{', '.join(self._waiting.absent)} did not arrive within {self._wait_option()}.",
                    "Run again when everyone is ready.",
                    party=self._waiting.absent[0],
                )
            await asyncio.sleep(LOOK_SECONDS)

    async def _dial_in_time(self) -> "ClientConnection":
        address, pause, cause = self._invite.address, _FIRST_RETRY_SECONDS, "no answer"
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()):
                while True:
                    try:
                        return await dial(self._invite, self._centre)
                    except SeatTaken:
                        # The centre may not have noticed yet that the earlier connection is dead.
                        if self._lost_at is None or self._lost_long_ago():
                            raise
                    except Unreachable as unreachable:
                        if isinstance(unreachable, NotListening) and self._lost_long_ago():
                            raise Stop([self._centre], "lost").error() from None
                        cause = str(unreachable)
                    if pause == _FIRST_RETRY_SECONDS and self._lost_at is None:
                        self._progress.note(
                            f"Cannot reach the {self._centre} at {address} yet ({cause}). Still trying."
                        )
                    await asyncio.sleep(pause)
                    pause = min(pause * 1.5, _LAST_RETRY_SECONDS)
        except TimeoutError:
            raise PeerError(
                f"Could not reach the {self._centre} at {address} within {self._wait_option()}: {cause}.",
                "Check that it is running, and that firewalls and any proxy in HTTPS_PROXY let this machine through.",
                party=self._centre,
            ) from None

    def _lost_long_ago(self) -> bool:
        return self._lost_at is not None and time.monotonic() - self._lost_at > self._network.timeout

    def _wait_option(self) -> str:
        return f"{spell('wait')} ({self._network.wait:g} s)"

    def _enter(self, connection: "ClientConnection") -> None:
        with self._monitor.changed:
            if self._monitor.failure is not None or connection.transport.is_closing():
                return connection.transport.abort()
            timeout = self._network.timeout
            self._link = Link(
                connection.transport, connection.protocol, self._centre, self, timeout, LARGEST_CENTRE_NOTICE
            )
            self._links.add(self._link)
            self._link.send(Hello(self._terms))

    def _take(self, link: Link, notice: Notice) -> None:
        match notice:
            case Waiting() if all(map(is_name, notice.absent + notice.busy)):
                if notice.absent and self._stated and not self._waiting.absent:
                    self._allow_time_to_return()
                self._waiting = notice
            case Terms() if self._roster is None:
                self._take_terms(notice.stated)
            case Roster() if self._declared and self._roster is None:
                if list(notice.ready) != list(self._stated) or notice.ready[self.name] != self._own:
                    raise Violation("a roster that misstates the parties")
                self._roster = notice.ready
            case Go() if self._agreed and notice.transcript == self._transcript and not self._running:
                link.carry(self._agreed.flows[self._centre])
                self._running = True
            case Commit() if self._done and notice.transcript == self._transcript:
                self._committed = True
            case Stop():
                self._fail(notice.error())
            case _:
                raise Violation("a message out of order or from another run")

    def _take_terms(self, stated: dict[str, dict[str, str]]) -> None:
        """Comes again whenever a guest has left and come back."""
        centre, *guests = stated
        if not all(map(is_name, stated)) or self.name not in guests or stated[self.name] != self._terms:
            raise Violation("terms that misstate the parties")
        self._centre = self._link.peer = centre
        self._addresses = {centre: self._invite.address}
        if error := compare_terms(stated, self.coordinator):
            self._fail(error)
        else:
            self._stated = stated
            self._declare_when_due()

    def _declare_when_due(self) -> None:
        """Once on each connection. Not even this party's size goes out before the terms are known to be the same."""
        if self._own is not None and self._stated and not self._declared:
            self._declared = True
            self._link.send(self._own)

    def on_lost(self, link: Link, cause: Cause) -> None:
        with self._monitor.changed:
            if self._roster is not None:
                return self._fail(Stop([link.peer], cause).error())
            self._links.remove(link)
            self._stated, self._waiting, self._declared = {}, Waiting([], []), False
            self._lost_at = time.monotonic()
            self._allow_time_to_return()
            self._progress.note(f"Lost the connection to {link.peer} before the run began. Dialling again.")

    def _absent(self) -> list[str]:
        return self._waiting.absent if self._links else [self._centre]

    def _gather(self, own: Ready) -> dict[str, Ready]:
        self.check()
        self._own = own
        self._declare_when_due()
        self._monitor.wait(lambda: self._roster, self._awaited)
        assert self._roster is not None
        return self._roster

    def _announce(self, ready: dict[str, Ready]) -> None:
        """Only the centre passes a roster on."""

    def _agree(self, session: "Session") -> None:
        self._agreed = session
        self._link.send(Agreed(session.transcript))
        self._monitor.wait(lambda: self._running, self._awaited)

    def _commit(self, session: "Session") -> None:
        flow = session.flows[self._centre]
        with self._monitor.changed:
            self._done = True
            self._link.send(Done(session.transcript, sent=flow.messages_sent, read=flow.messages_read))
            self._monitor.wait(lambda: self._committed, lambda: [self._centre])
            flow.require_all_read()

    def _awaited(self) -> list[str]:
        return [name for name in self._waiting.absent or self._waiting.busy if name != self.name] or [self._centre]
