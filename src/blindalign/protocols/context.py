"""What a protocol works with: a `Run` for its set-up, and a `Pass` for each set of keys that it matches.

Using secret randomness twice leaks keys and still gives right results. So a protocol never touches the session. It
takes every seed, key, nonce and stream from one of these two. Each pass has its own, and is made only once.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakSet

from blindalign.crypto.derive import derive
from blindalign.crypto.misconduct import Misconduct
from blindalign.engines import Engine, Ref
from blindalign.keysets.buckets import Bucket, Layout, bucket_count, fill_buckets
from blindalign.keysets.matches import Overlap, Receipt
from blindalign.keysets.shards import KeySet
from blindalign.net.channel import Channel
from blindalign.net.session import Session
from blindalign.options import ProtocolOptions
from blindalign.progress import Progress

T = TypeVar("T")
Item = TypeVar("Item")

#: Buckets in flight beyond those being computed, which hide a long round trip.
_SPARE_LANES = 6
#: A pass's number stands above this many bits in its nonces and in its streams' numbers.
_PASS_SHIFT = 40

_sessions_with_a_run: WeakSet[Session] = WeakSet()


@dataclass
class Scope:
    """The parties, and the randomness of one part of a run: its set-up, or one pass."""

    engine: Engine
    options: ProtocolOptions
    progress: Progress
    me: str
    centre: str
    guests: list[str]
    #: The public number of keys of each party that holds a table, in the roster's order.
    sizes: dict[str, int]
    is_prepared: bool
    #: The run's passes, which share its odds of a false match and of an overflow.
    passes: int
    _channels: dict[str, Channel]
    _secret: bytes
    _public: bytes
    _pair_keys: dict[str, bytes]

    __repr__ = object.__repr__

    def seed(self, purpose: str, *parts: int | str) -> bytes:
        """Secret, and the same whenever it is asked for: a task that is run again must not give a second message."""
        return derive(self._secret, purpose, *parts, size=16)

    def public_key(self, purpose: str, *parts: int | str, size: int = 16) -> bytes:
        """Known to all parties, and new in every run and pass."""
        return derive(self._public, purpose, *parts, size=size)

    def pair_keys(self, purpose: str) -> dict[str, bytes]:
        """A guest's secret key with each other guest."""
        return {guest: derive(key, purpose, size=16) for guest, key in self._pair_keys.items()}

    def channel(self, peer: str) -> Channel:
        """For messages that are not about one bucket."""
        return self._channels[peer]

    def each(self, lane: Callable[[Item], T], items: Iterable[Item], width: int | None = None) -> Iterator[T]:
        """Call `lane` on several items at once. Peers take their items in one order, so the oldest can always go on."""
        if isinstance(items, range | list) and len(items) == 1:
            return map(lane, items)
        if width:
            return self.engine.each(lane, items, width)
        return self.engine.each_light(lane, items, self.engine.workers + _SPARE_LANES)


class Run(Scope):
    """One alignment over a session. Its own randomness and channels serve the set-up and the confirmation."""

    def __init__(
        self, session: Session, engine: Engine, options: ProtocolOptions, progress: Progress, passes: int = 1
    ) -> None:
        if session in _sessions_with_a_run:
            raise RuntimeError("A session serves one run, since a second would repeat its keys.")
        _sessions_with_a_run.add(session)
        sizes = {party.name: party.keys for party in session.parties if party.keys is not None}
        is_prepared = "prepared" in session.parties[0].offer and session.centre in sizes
        roles = session.me, session.centre, session.guests
        keys = os.urandom(32), session.transcript, session.pair_keys
        super().__init__(engine, options, progress, *roles, sizes, is_prepared, passes, session.channels, *keys)
        self._numbers = iter(range(passes))

    def next_pass(self, matched: int, progress: Progress) -> "Pass":
        """The next pass, for the keys that are left once `matched` have gone from every set."""
        number = next(self._numbers, None)
        if number is None:
            raise RuntimeError("The run has no further pass.")
        return Pass(self, number, {name: size - matched for name, size in self.sizes.items()}, progress)


@dataclass(frozen=True)
class Filled:
    """A party's keys with their dummies, cut both ways. The two lists are one where its groups are the buckets."""

    buckets: list[Ref[Bucket]]
    groups: list[Ref[Bucket]]


class Pass(Scope):
    """One exact alignment, and its public layout. `Run.next_pass` makes it.

    All parties cut their keys into the buckets that suit the largest set. Whatever lets a party test keys (its
    questions, tables and filters) goes by its groups instead, which are as many as suit its own set. A group is a power
    of two of neighbouring buckets. By bucket, a small party would have spare room in each, for keys it never declared.
    """

    def __init__(self, run: Run, number: int, sizes: dict[str, int], progress: Progress) -> None:
        self._first = number << _PASS_SHIFT
        channels = {peer: channel.stream(self._first) for peer, channel in run._channels.items()}
        secret, public = (derive(key, "pass", number) for key in (run._secret, run._public))
        pair_keys = {guest: derive(key, "pass", number) for guest, key in run._pair_keys.items()}
        roles, keys = (run.me, run.centre, run.guests), (secret, public, pair_keys)
        super().__init__(run.engine, run.options, progress, *roles, sizes, run.is_prepared, run.passes, channels, *keys)

        self.bucket_count = bucket_count(sizes[run.centre] if run.is_prepared else max(sizes.values()), run.is_prepared)
        self.buckets: dict[str, Layout] = {}
        self.groups: dict[str, Layout] = {}
        for name, size in sizes.items():
            counts = self.bucket_count, min(bucket_count(size), self.bucket_count)
            shares = run.passes * len(set(counts))
            self.buckets[name], self.groups[name] = (Layout.of(size, count, shares) for count in counts)

    def span(self, name: str) -> int:
        """The buckets in each of a party's groups."""
        return self.bucket_count // self.groups[name].count

    def fill(self, keys: KeySet) -> Filled:
        """Pad this party's keys to the public layout. This uses up `keys`."""
        kept = KeySet(list(keys.shards), keys.size) if self.span(self.me) > 1 else None
        buckets = fill_buckets(self.engine, keys, self.buckets[self.me], lambda index: self.seed("dummies", index))
        if kept is None:
            return Filled(buckets, buckets)
        groups = fill_buckets(self.engine, kept, self.groups[self.me], lambda index: self.seed("group dummies", index))
        return Filled(buckets, groups)

    def nonce(self, index: int) -> int:
        """For key streams whose keys come from the set-up: no other index or pass has this number."""
        return self._first + index

    def under(self, key: bytes, purpose: str) -> bytes:
        """This pass's own key, from a secret that the set-up agreed on."""
        return derive(key, purpose, self._first, size=16)

    def stream(self, peer: str, bucket: int) -> Channel:
        """For the messages about one bucket, or about the group that starts with it."""
        return self.channel(peer).stream(self._first + 2 * bucket + 2)

    def chunk_stream(self, peer: str, chunk: int) -> Channel:
        """For the messages about one chunk of questions."""
        return self.channel(peer).stream(self._first + 2 * chunk + 1)

    def each_bucket(self, lane: Callable[[int], T], width: int | None = None) -> Iterator[T]:
        return self.each(lane, range(self.bucket_count), width)

    def require_possible(self, common: int, among: Iterable[str], announcer: str | None = None) -> None:
        """Refuse an overlap that is larger than the smallest of the sets that it is `among`."""
        smallest = min(among, key=self.sizes.__getitem__)
        if common <= self.sizes[smallest]:
            return
        if announcer:
            raise Misconduct("announced more common keys than there can be", party=announcer)
        raise Misconduct("matched more keys than it declared", party=smallest)


class Matcher(ABC):
    """One party's side of a protocol, after the set-up that serves all passes. A protocol's `set_up` makes it."""

    @abstractmethod
    def match(self, pass_: Pass, keys: KeySet | None) -> Overlap | int:
        """The pass's common keys, or their number where this party may learn no more. A coordinator has no `keys`.

        Every party must get the same count, whatever a modified one announces, since the next pass is sized by it.
        """

    @abstractmethod
    def confirm(self, receipt: Receipt) -> None:
        """Raise PeerError unless the peers agree with the result of all passes, which `receipt` sums up."""


def blaming(peer: str, check: Callable[..., T], *args: Any) -> T:
    """Call a function on what `peer` sent, and name the peer if that turns out to be wrong."""
    try:
        return check(*args)
    except Misconduct as error:
        raise Misconduct(error.deed, party=peer) from None
