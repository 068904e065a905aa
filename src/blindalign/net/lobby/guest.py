"""A guest's side of the lobby. It takes nothing on the centre's word that it can check for itself."""

import asyncio
from typing import TYPE_CHECKING

from blindalign.errors import PeerError
from blindalign.net.invites.invite import Invite
from blindalign.net.limits import LARGEST_CENTRE_NOTICE, is_name
from blindalign.net.lobby.base import Lobby
from blindalign.net.roster import compare_terms
from blindalign.net.transport.dialling import Unreachable, dial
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
    from blindalign.net.session import Session

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.05, 2.0
# Even the shortest --wait leaves time to reach a host that is there.
_LEAST_WAIT = 1.0
_LOOK_SECONDS = 0.1


class Dialer(Lobby):
    """Dials from `arrive` on, again and again until the host answers or --wait is over."""

    _link: Link

    def __init__(self, invite: Invite, network: NetworkOptions, progress: Progress) -> None:
        super().__init__(invite.name, invite.coordinator, network, progress)
        self._invite = invite
        self._centre = "coordinator" if invite.coordinator else "host"
        self._waiting = Waiting([], [])
        self._own: Ready | None = None
        self._roster: dict[str, Ready] | None = None
        self._agreed: Session | None = None
        self._running = self._done = self._committed = False

    async def _connect(self) -> None:
        deadline = asyncio.get_running_loop().time() + max(self._network.wait, _LEAST_WAIT)
        await self._dial_until(deadline)
        await asyncio.sleep(deadline - asyncio.get_running_loop().time())
        while self._roster is None:
            if absent := ", ".join(self._waiting.absent):
                raise PeerError(
                    f"{absent} did not arrive within --wait ({self._network.wait:g} s). "
                    "Run again when everyone is ready."
                )
            await asyncio.sleep(_LOOK_SECONDS)

    async def _dial_until(self, deadline: float) -> None:
        address, pause, cause = self._invite.address, _FIRST_RETRY_SECONDS, "no answer"
        try:
            async with asyncio.timeout_at(deadline):
                while True:
                    try:
                        connection = await dial(self._invite, self._centre)
                        break
                    except Unreachable as unreachable:
                        cause = str(unreachable)
                    if pause == _FIRST_RETRY_SECONDS:
                        self._progress.note(
                            f"Cannot reach the {self._centre} at {address} yet ({cause}). Still trying."
                        )
                    await asyncio.sleep(pause)
                    pause = min(pause * 1.5, _LAST_RETRY_SECONDS)
        except TimeoutError:
            raise PeerError(
                f"Could not reach the {self._centre} at {address} within --wait ({self._network.wait:g} s): {cause}.\n"
                "Check that it is running, and that firewalls and any proxy in HTTPS_PROXY let this machine through."
            ) from None
        with self._monitor.changed:
            if self._monitor.failure is not None:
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
                self._waiting = notice
            case Terms() if self._roster is None:
                self._take_terms(notice.stated)
            case Roster() if self._own is not None and self._roster is None:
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
        if error := compare_terms(stated, self.coordinator):
            self._fail(error)
        else:
            self._stated = stated

    def on_lost(self, link: Link, cause: Cause) -> None:
        self._fail(Stop([link.peer], cause).error())

    def _gather(self, own: Ready) -> dict[str, Ready]:
        # Not even this party's size goes out before the terms are known to be the same.
        self._monitor.wait(lambda: self._stated, self._awaited)
        self.check()
        self._own = own
        self._link.send(own)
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
