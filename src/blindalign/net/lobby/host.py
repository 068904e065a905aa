"""The centre's side of the lobby: one port, and one seat for each guest."""

import asyncio
import copy
import hmac
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from blindalign.errors import InputError, PeerError, spell
from blindalign.net.address import Address, bind
from blindalign.net.invites import standing as standing_invites
from blindalign.net.invites.identity import Identity
from blindalign.net.invites.invite import SECRET_BYTES, Invite, write_invites
from blindalign.net.limits import LARGEST_GUEST_NOTICE, WIRE_VERSION, check_names, releases_differ
from blindalign.net.lobby.base import LOOK_SECONDS, Lobby
from blindalign.net.roster import compare_terms
from blindalign.net.transport.door import Caller, Door
from blindalign.net.transport.link import RELEASE_HEADER, WIRE_HEADER, Link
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
from blindalign.version import __version__

if TYPE_CHECKING:
    from blindalign.net.session import Session

# Longer than the gap between two heartbeats.
_FRESH_SECONDS = 0.5


@dataclass
class _Seat:
    """A connected guest, and how far it has come."""

    link: Link
    terms: dict[str, str] | None = None
    saw_terms: bool = False
    ready: Ready | None = None
    agreed: bool = False
    done: Done | None = None


class Listener(Lobby):
    """Listens from the moment it is made, and admits guests from `arrive` on.

    With `standing`, the address and the secrets come from that folder, and no `guests` means all of its guests.
    It serves one run, and `renewed` gives a Listener for another on the same port.
    """

    _is_centre = True

    def __init__(
        self,
        guests: Sequence[str],
        network: NetworkOptions,
        progress: Progress,
        *,
        address: str | None = None,
        listen: str | None = None,
        standing: Path | None = None,
        name: str = "host",
        coordinator: bool = False,
    ) -> None:
        super().__init__(name, coordinator, network, progress)
        if standing is None:
            check_names(name, guests, coordinator)
            identity, secrets = Identity.fresh(), {guest: os.urandom(SECRET_BYTES) for guest in guests}
        else:
            kept = standing_invites.load(Path(standing), guests)
            _check_standing(kept, address, coordinator)
            check_names(name, list(kept.secrets), coordinator)
            identity, secrets, address = kept.identity, kept.secrets, kept.address
        self._secrets = secrets
        self._context = identity.server_context()
        self._server, public = bind(address, listen)
        self.address, self.loopback = str(public), public.loopback
        self.invites = {
            guest: Invite(guest, self.address, coordinator, identity.pin, secret).code
            for guest, secret in secrets.items()
        }
        self._clear_seats()

    def _clear_seats(self) -> None:
        self._seats: dict[str, _Seat] = {}
        self._excuses: dict[str, str] = {}
        self._addresses = {self.name: self.address}
        self._own_ready = self._begun = self._running = False

    def write_invites(self, folder: Path) -> None:
        write_invites(Path(folder), self.invites)

    def renewed(self) -> "Listener":
        """Close this Listener, and return one that has its port and honours its invites. Call it in place of `close`.

        It is a new object, so that threads left over from the run that ended still find that run failed.
        """
        super().close()
        successor = copy.copy(self)
        Lobby.__init__(successor, self.name, self.coordinator, self._network, self._progress)
        successor._clear_seats()
        successor._server = self._server.dup()
        self._server.close()
        return successor

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._server.close()

    async def _connect(self) -> None:
        await asyncio.gather(Door(self._server, self._context, self._admit).serve(), self._enforce_wait())

    async def _enforce_wait(self) -> None:
        self._deadline = time.monotonic() + self._network.wait
        # A guest that is here may read its table for as long as it takes.
        while not self._begun:
            with self._monitor.changed:
                if time.monotonic() >= self._deadline and (absent := self._absent()):
                    lines = [f"{', '.join(absent)} did not arrive within {spell('wait')} ({self._network.wait:g} s)."]
                    lines += [self._excuses[guest] for guest in absent if guest in self._excuses]
                    cure = f"Check that each guest has this run's invite and can reach {self.address}."
                    return self._fail(PeerError("\n".join(lines), cure, party=absent[0]), Stop(absent, "absent"))
            await asyncio.sleep(LOOK_SECONDS)

    async def _admit(self, caller: Caller) -> None:
        guest = self._holder_of(caller.header("Authorization"))
        if guest is None:
            return await caller.refuse(HTTPStatus.FORBIDDEN)
        if (wire := caller.header(WIRE_HEADER)) != str(WIRE_VERSION):
            self._excuse(guest, str(releases_differ(guest, caller.header(RELEASE_HEADER), wire)))
            ours = {WIRE_HEADER: str(WIRE_VERSION), RELEASE_HEADER: __version__}
            return await caller.refuse(HTTPStatus.UPGRADE_REQUIRED, ours)
        if seat := self._seats.get(guest):
            # The guest may be back before its dead connection has timed out. A live one soon shows itself.
            heard = seat.link.heard
            while seat.link.heard == heard and not seat.link.closed.done():
                await asyncio.sleep(LOOK_SECONDS)
        with self._monitor.changed:
            over = self._monitor.failure is not None
            if not (over or self._begun or guest in self._seats):
                if caller.accept():
                    link = Link(
                        caller.transport, caller.websocket, guest, self, self._network.timeout, LARGEST_GUEST_NOTICE
                    )
                    self._seats[guest] = _Seat(link)
                    self._addresses[guest] = str(Address.of_peer(caller.transport.get_extra_info("peername")))
                    self._links.add(link)
                return None
        await caller.refuse(HTTPStatus.GONE if over else HTTPStatus.CONFLICT)

    def _holder_of(self, authorization: str) -> str | None:
        """Every secret is compared, each in constant time."""
        shown = authorization.encode(errors="replace")
        holders = [
            guest
            for guest, secret in self._secrets.items()
            if hmac.compare_digest(shown, f"Bearer {secret.hex()}".encode())
        ]
        return holders[0] if holders else None

    def _take(self, link: Link, notice: Notice) -> None:
        seat = self._seats[link.peer]
        match notice:
            case Hello() if seat.terms is None:
                seat.terms = notice.terms
                self._excuses.pop(link.peer, None)
                self._progress.note(f"{link.peer} has arrived.")
                self._tell_who_is_awaited()
                if not self._absent():
                    self._settle_terms()
            case Ready() if seat.saw_terms and seat.ready is None:
                seat.ready = notice
                self._tell_who_is_awaited()
            case Agreed() if notice.transcript == self._transcript and not seat.agreed:
                seat.agreed = True
                self._tell_who_is_awaited()
            case Done() if notice.transcript == self._transcript and self._running and seat.done is None:
                seat.done = notice
            case Stop(cause="stalled") if self._stalls.culprits:
                # The guest ran out of patience first. Who is to blame is for the centre to say.
                stop = Stop(self._stalls.culprits, "stalled")
                self._fail(stop.error(), stop)
            case Stop():
                # A guest speaks only for itself.
                self.on_lost(link, notice.cause if notice.cause in ("declined", "limit") else "stopped")
            case _:
                raise Violation("a message out of order or from another run")

    def on_lost(self, link: Link, cause: Cause) -> None:
        with self._monitor.changed:
            if self._begun:
                stop = Stop([link.peer], cause)
                self._fail(stop.error(), stop)
            else:
                del self._seats[link.peer]
                self._links.remove(link)
                if cause != "stopped":
                    self._allow_time_to_return()
                self._excuse(link.peer, f"{link.peer} left before the run began. Its invite is still good.")
                self._tell_who_is_awaited()

    def _settle_terms(self) -> None:
        self._stated = {self.name: self._terms} | {guest: self._seats[guest].terms or {} for guest in self._secrets}
        for seat in self._seats.values():
            seat.saw_terms = True
        self._broadcast(Terms(self._stated))
        if error := compare_terms(self._stated, self.coordinator):
            self._fail(error)

    def _gather(self, own: Ready) -> dict[str, Ready]:
        self._own_ready = True
        self._tell_who_is_awaited()
        # Beginning with a guest whose connection is dead would end the run, where waiting lets that guest return.
        self._monitor.wait(lambda: not (self._behind() or self._quiet_since(time.monotonic())), self._behind)
        self.check()
        self._begun, self._own_ready = True, False
        return {self.name: own} | {guest: ready for guest in self._secrets if (ready := self._seats[guest].ready)}

    def _announce(self, ready: dict[str, Ready]) -> None:
        self._broadcast(Roster(ready))
        self._tell_who_is_awaited()

    def _agree(self, session: "Session") -> None:
        self._own_ready = True
        self._tell_who_is_awaited()
        self._wait_for_guests()
        self._running = True
        for guest, seat in self._seats.items():
            seat.link.carry(session.flows[guest])
        self._broadcast(Go(session.transcript))

    def _commit(self, session: "Session") -> None:
        with self._monitor.changed:
            self._wait_for_guests()
            self._wait_for_signs_of_life()
            for guest, seat in self._seats.items():
                flow = session.flows[guest]
                flow.require_all_read()
                if seat.done != Done(session.transcript, sent=flow.messages_read, read=flow.messages_sent):
                    raise Violation("or read another number of messages than the protocol has").error(guest)
            for link in self._links:
                link.finish(Commit(session.transcript), self._network.timeout)

    def _wait_for_guests(self) -> None:
        self._monitor.wait(lambda: not self._behind(), self._behind)
        self.check()

    def _wait_for_signs_of_life(self) -> None:
        """A guest may have been lost, or have given up, since it was done. With healthy links this does not wait."""
        quiet = partial(self._quiet_since, time.monotonic())
        self._monitor.wait(lambda: not quiet(), quiet)
        self.check()

    def _quiet_since(self, moment: float) -> list[str]:
        """The guests that have not been heard since just before `moment`."""
        return [guest for guest, seat in self._seats.items() if not seat.link.alive_since(moment - _FRESH_SECONDS)]

    def _absent(self) -> list[str]:
        return [guest for guest in self._secrets if guest not in self._seats or self._seats[guest].terms is None]

    def _behind(self) -> list[str]:
        """The guests that hold up the present step."""
        if self._running:
            return [guest for guest in self._secrets if self._seats[guest].done is None]
        if self._begun:
            return [guest for guest in self._secrets if not self._seats[guest].agreed]
        return self._absent() or [guest for guest in self._secrets if self._seats[guest].ready is None]

    def _tell_who_is_awaited(self) -> None:
        self._broadcast(Waiting(self._absent(), ([] if self._own_ready else [self.name]) + self._behind()))

    def _broadcast(self, notice: Notice) -> None:
        # A guest speaks first: only then is it sure to be listening.
        for seat in self._seats.values():
            if seat.terms is not None:
                seat.link.send(notice)

    def _excuse(self, guest: str, text: str) -> None:
        self._excuses[guest] = text
        self._progress.note(text)


def _check_standing(kept: standing_invites.Standing, address: str | None, coordinator: bool) -> None:
    if address is not None and str(Address.parse(address)) != kept.address:
        raise InputError(
            f"These standing invites are for {kept.address}.",
            f"Leave out {spell('address')}; {spell('listen')} binds elsewhere.",
        )
    if kept.coordinator != coordinator:
        made, needed = ("coordinator", "host") if kept.coordinator else ("host", "coordinator")
        raise InputError(f"These standing invites were made for a {made}.", f"Make others for a {needed}.")
