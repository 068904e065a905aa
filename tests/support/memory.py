"""Every party of a run in one process, with the real channels and no socket."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import numpy as np

from blindalign.errors import PeerError
from blindalign.net import roster
from blindalign.net.limits import LARGEST_FRAME
from blindalign.net.session import Session
from blindalign.net.transport.flow import Flow
from blindalign.net.transport.monitor import Monitor
from blindalign.net.transport.notices import Stop, Violation
from blindalign.progress import Progress

T = TypeVar("T")
# (sender, receiver, stream, kind, data) -> other data, or None to leave it. A channel's own stream is -1.
Tap = Callable[[str, str, int, str, bytes], bytes | None]


def run_together(
    roles: Mapping[str, Callable[[Session], T]],
    keys: Mapping[str, int | None],
    *,
    offers: Mapping[str, Mapping[str, str]] | None = None,
    tap: Tap | None = None,
) -> dict[str, T | BaseException]:
    """Run each role in a thread, the first as the centre, and return what each returned or raised."""
    room = _Room({name: keys[name] for name in roles}, offers or {}, tap)
    results: dict[str, T | BaseException] = {}

    def play(name: str) -> None:
        try:
            results[name] = roles[name](room.sessions[name])
        except BaseException as error:
            results[name] = error
            room.stop(name)
        room.finish(name)

    threads = [threading.Thread(target=play, args=(name,), name=name, daemon=True) for name in roles]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        for monitor in room.monitors.values():
            monitor.fail(PeerError("The run has ended."))
    return {name: results[name] for name in roles}


class _Room:
    """The parties share one lock, so a frame passes from sender to receiver within the sender's call."""

    def __init__(
        self, keys: Mapping[str, int | None], offers: Mapping[str, Mapping[str, str]], tap: Tap | None
    ) -> None:
        self._changed = threading.Condition()
        self._committing: set[str] = set()
        self._finished: set[str] = set()
        self.monitors = {name: Monitor(Progress(), self._changed) for name in keys}
        declared = {name: roster.declare(size, offers.get(name, {})) for name, size in keys.items()}
        ready = {name: entry for name, (entry, _) in declared.items()}
        transcript = roster.transcript_of({name: {} for name in keys}, ready, coordinator=False)
        self.sessions: dict[str, Session] = {}
        for name, (_, private) in declared.items():
            pair_keys = roster.pair_keys_of(ready, name, private, transcript)
            barrier = partial(self._commit, name)
            self.sessions[name] = Session(name, ready, transcript, pair_keys, self.monitors[name], barrier)
        for name, session in self.sessions.items():
            for peer, flow in session.flows.items():
                flow.wake = partial(self._deliver, flow, self.sessions[peer].flows[name])
                if tap:
                    flow.send = partial(_send_tapped, flow.send, partial(tap, name, peer))

    def stop(self, name: str) -> None:
        with self._changed:
            for monitor in self.monitors.values():
                monitor.fail(Stop([name], "stopped").error())

    def finish(self, name: str) -> None:
        """Whoever still waits for this party would wait for ever."""
        with self._changed:
            self._finished.add(name)
            for peer in self.sessions[name].flows:
                self.sessions[peer].flows[name].peer_finished = True
                self.monitors[peer].notify_all()
            self._changed.notify_all()

    def _deliver(self, sender: Flow, receiver: Flow) -> None:
        while (frame := sender.next_frame(LARGEST_FRAME)) is not None:
            try:
                receiver.feed(frame)
            except Violation as violation:
                self.monitors[sender.peer].fail(violation.error(receiver.peer))

    def _commit(self, name: str) -> None:
        with self._changed:
            self.monitors[name].check()
            self._committing.add(name)
            self._changed.notify_all()
            self.monitors[name].wait(
                lambda: self._finished - self._committing or len(self._committing) == len(self.sessions), list
            )
            if gone := sorted(self._finished - self._committing):
                self.monitors[name].check()
                raise Stop(gone, "stopped").error()
            for session in self.sessions.values():
                for flow in session.flows.values():
                    flow.require_all_read()


def _send_tapped(send: Callable, tap: Callable, stream: int, kind: str, data: np.ndarray) -> None:
    altered = tap(stream, kind, data.tobytes())
    send(stream, kind, data if altered is None else np.frombuffer(altered, np.uint8))
