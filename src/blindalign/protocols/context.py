"""What every protocol works with: the session, the engine, the public layout of buckets, and this run's randomness."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from blindalign.crypto.derive import derive
from blindalign.engines import Engine, Ref
from blindalign.errors import PeerError
from blindalign.keysets.buckets import Bucket, bound_for, bucket_count, fill_buckets
from blindalign.keysets.shards import KeySet
from blindalign.net.channel import Channel
from blindalign.net.session import Session
from blindalign.options import ProtocolOptions
from blindalign.progress import Progress

T = TypeVar("T")
Item = TypeVar("Item")

#: Buckets in flight beyond those being computed, which hide a long round trip.
_SPARE_LANES = 6


class Run:
    def __init__(self, session: Session, engine: Engine, options: ProtocolOptions, progress: Progress) -> None:
        self.session, self.engine, self.options, self.progress = session, engine, options, progress
        self.me, self.centre, self.guests = session.me, session.centre, session.guests
        #: The parties that hold a table, in the roster's order.
        self.sizes = {party.name: party.keys for party in session.parties if party.keys is not None}
        self.is_prepared = "prepared" in session.parties[0].offer and self.centre in self.sizes
        largest = self.sizes[self.centre] if self.is_prepared else max(self.sizes.values())
        self.bucket_count = bucket_count(largest, self.is_prepared)
        self.bounds = {name: bound_for(size, self.bucket_count) for name, size in self.sizes.items()}
        self._secret = os.urandom(32)

    def seed(self, purpose: str, *parts: int | str) -> bytes:
        """Secret, and the same whenever it is asked for: a task that is run again must not give a second message."""
        return derive(self._secret, purpose, *parts, size=16)

    def public_key(self, purpose: str, *parts: int | str) -> bytes:
        """Known to all parties, and new in every run."""
        return derive(self.session.transcript, purpose, *parts, size=16)

    def fill(self, keys: KeySet) -> list[Ref[Bucket]]:
        return fill_buckets(self.engine, keys, self.bucket_count, lambda bucket: self.seed("dummies", bucket))

    def padded(self, name: str) -> int:
        return self.bucket_count * self.bounds[name]

    def channel(self, peer: str) -> Channel:
        return self.session.channels[peer]

    def stream(self, peer: str, bucket: int) -> Channel:
        return self.channel(peer).stream(2 * bucket)

    def chunk_stream(self, peer: str, chunk: int) -> Channel:
        return self.channel(peer).stream(2 * chunk + 1)

    def each(self, lane: Callable[[Item], T], items: Iterable[Item], width: int | None = None) -> Iterator[T]:
        """Lanes that talk to peers. Both ends take their items in one order, so the oldest can always go on."""
        if width:
            return self.engine.each(lane, items, width)
        return self.engine.each_light(lane, items, self.engine.workers + _SPARE_LANES)

    def each_bucket(self, lane: Callable[[int], T], width: int | None = None) -> Iterator[T]:
        return self.each(lane, range(self.bucket_count), width)


def blaming(peer: str, check: Callable[..., T], *args: Any) -> T:
    """Call a function on what `peer` sent. The cryptography knows no names, so the name is put into its errors here."""
    try:
        return check(*args)
    except PeerError as error:
        raise PeerError(str(error).replace("Another party", peer, 1)) from None
