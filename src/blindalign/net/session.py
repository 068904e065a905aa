"""A run that every party has agreed to: who takes part, and the channels to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from blindalign.net.channel import Channel
from blindalign.net.roster import fingerprint_of, passes_in
from blindalign.net.transport.flow import Flow
from blindalign.net.transport.monitor import Monitor
from blindalign.net.transport.notices import Ready


@dataclass(frozen=True)
class Party:
    """One entry of the roster. `keys` is its declared size, and `offer` what else it announced."""

    name: str
    keys: int | None
    offer: dict[str, str] = field(default_factory=dict)
    #: HOST:PORT as this party saw it. A guest knows only the centre's, and the centre's own is the one in its invites.
    address: str | None = None


class Session:
    """The centre has a channel to each guest. A guest has one to the centre, and a key with each other guest."""

    def __init__(
        self,
        me: str,
        ready: Mapping[str, Ready],
        transcript: bytes,
        pair_keys: dict[str, bytes],
        monitor: Monitor,
        barrier: Callable[[], None],
        addresses: Mapping[str, str] | None = None,
        terms: Mapping[str, str] | None = None,
    ) -> None:
        #: What all parties agreed on, and how many keys of each row that makes them compare.
        self.terms = dict(terms or {})
        self.passes = passes_in(self.terms)
        self.me = me
        self.centre, *self.guests = ready
        self.is_centre = me == self.centre
        self.parties = [
            Party(name, entry.keys, entry.offer, (addresses or {}).get(name)) for name, entry in ready.items()
        ]
        self.transcript = transcript
        self.fingerprint = fingerprint_of(transcript)
        self.pair_keys = pair_keys
        peers = self.guests if self.is_centre else [self.centre]
        self.flows = {peer: Flow(monitor, transcript, me, peer) for peer in peers}
        self.channels = {peer: Channel(flow) for peer, flow in self.flows.items()}
        self._monitor, self._barrier = monitor, barrier

    @property
    def bytes_sent(self) -> int:
        """Of protocol messages alone: no framing, TLS, heartbeats or credits."""
        return sum(flow.bytes_sent for flow in self.flows.values())

    @property
    def bytes_received(self) -> int:
        return sum(flow.bytes_received for flow in self.flows.values())

    def check(self) -> None:
        """Raise if the run has failed. Call it between the steps of long work that neither sends nor receives."""
        self._monitor.check()

    def commit(self) -> None:
        """Return once every party has called this and has read all that it was sent. A lost link is then no failure."""
        for flow in self.flows.values():
            flow.require_all_read()
        self._barrier()
