"""Tells a run that is merely slow from one in which a connected party has stopped making progress.

Each heartbeat is a `Pulse` with one bit: whether its sender has worked lately. The centre's bit stands for the whole
run, so nobody gives up while any party works. Once all are idle, a pulse also names whom its sender is waiting for,
and following those names leads to the party that waits for nobody.
"""

import time
from collections.abc import Collection, Sequence

from blindalign.activity import Activity
from blindalign.net.transport.link import Link
from blindalign.net.transport.notices import Pulse
from blindalign.progress import Progress

#: Long enough to span a few heartbeats, so that none misses a moment of work.
_LATELY_SECONDS = 0.7
#: Even the shortest wait leaves time for a busy party's pulse to arrive.
_LEAST_PATIENCE = 2.0


class StallWatch:
    """One party's view of the run's progress. Only the network's thread uses it."""

    def __init__(self, me: str, is_centre: bool, patience: float, progress: Progress) -> None:
        self._me, self._is_centre, self._patience = me, is_centre, max(patience, _LEAST_PATIENCE)
        self._activity = Activity(progress)
        self._worked = time.monotonic()
        #: Who holds the run up, or nobody while it moves.
        self.culprits: list[str] = []

    def look(self, links: Collection[Link], awaited: Sequence[str], excused: bool) -> bool:
        """Set the links' pulses, and say whether to give up.

        `awaited` names those for whom this party's threads are blocked. `excused` is for waits that have a limit of
        their own, such as that for a guest's arrival.
        """
        now = time.monotonic()
        idle = not awaited and now - self._worked > _LATELY_SECONDS / 2
        if self._activity.has_worked() or excused or (idle and self._activity.children_have_worked()):
            self._worked = now
        here = max([self._worked, *(link.carried_at for link in links)])
        anywhere = max([here, *(link.peer_worked_at for link in links)])
        self.culprits = self._find_culprits(links, awaited) if now - anywhere > _LATELY_SECONDS else []
        if self._is_centre:
            pulse = Pulse(not self.culprits, self.culprits)
        else:
            # A guest must not echo the centre's bit, or the two would keep each other going.
            working = now - here <= _LATELY_SECONDS
            pulse = Pulse(working, [link.peer for link in links if awaited and not working])
        for link in links:
            link.pulse = pulse
        return bool(awaited) and now - anywhere > self._patience

    def _find_culprits(self, links: Collection[Link], awaited: Sequence[str]) -> list[str]:
        if not awaited:
            return [self._me]
        if self._is_centre:
            idle = [link.peer for link in links if not link.peer_pulse.awaited]
            # Where everyone waits, any party may be the one that owes a message.
            return idle or list(dict.fromkeys([*awaited, *sorted(link.peer for link in links), self._me]))
        named = [name for link in links for name in link.peer_pulse.awaited if name != self._me]
        return named or [link.peer for link in links]
