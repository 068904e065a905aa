"""Parties of the network layer, each in a thread of its own, over real loopback sockets."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from blindalign.errors import PeerError
from blindalign.net.invites.invite import Invite
from blindalign.net.lobby.base import Lobby
from blindalign.net.lobby.guest import Dialer
from blindalign.net.lobby.host import Listener
from blindalign.net.session import Session
from blindalign.options import NetworkOptions
from blindalign.progress import Progress

LIMIT = 40
TERMS = {"--protocol": "vole"}


class Watcher(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self.rosters: list[tuple[list, str]] = []

    def note(self, text):
        self.notes.append(text)

    def roster(self, parties, fingerprint):
        self.rosters.append((list(parties), fingerprint))

    def saw(self, words: str) -> bool:
        return any(words in note for note in self.notes)


def listener(*guests: str, progress=None, wait=LIMIT, timeout=LIMIT, max_peer_keys=None, confirm=None, **place):
    return Listener(
        guests,
        NetworkOptions(wait=wait, timeout=timeout, max_peer_keys=max_peer_keys, confirm=confirm),
        progress or Progress(),
        **place,
    )


def dialer(code: str, *, progress=None, via: str | None = None, wait=LIMIT, timeout=LIMIT, **network) -> Dialer:
    invite = Invite.parse(code)
    options = NetworkOptions(wait=wait, timeout=timeout, **network)
    return Dialer(replace(invite, address=via or invite.address), options, progress or Progress())


def port_of(host: Listener) -> int:
    return int(host.address.rsplit(":", 1)[1])


def in_thread(work: Callable[[], Any]) -> Future:
    future: Future = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def greet(session: Session) -> Session:
    """The smallest whole protocol: a message each way on every channel, then the commit."""
    for channel in session.channels.values():
        channel.send("greeting", session.transcript)
        assert channel.receive("greeting", 32).tobytes() == session.transcript
    session.commit()
    return session


def wait_for_ever(session: Session) -> None:
    next(iter(session.channels.values())).receive("nothing", 1)


def play(lobby: Lobby, role: Callable[[Session], Any] = greet, *, terms=TERMS, keys=10, offer=None) -> Future:
    def run() -> Any:
        with lobby:
            lobby.arrive(terms)
            return role(lobby.start(keys, offer))

    return in_thread(run)


def succeed(*parties: Future) -> list:
    return [party.result(LIMIT) for party in parties]


def failure(party: Future) -> str:
    error = party.exception(LIMIT)
    assert isinstance(error, PeerError), repr(error)
    return str(error)


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + LIMIT
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
