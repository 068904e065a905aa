"""`bloom`: a coordinator that holds no table and no key finds what all its guests have in common.

    first guest -> others   a fresh shared key, sealed under their pairwise keys and relayed by the coordinator
In each pass, each guest turns its digests into tags under a key derived from that one. For each of its groups of tags:
    smallest guest -> coordinator   its tags, sorted: the candidates
    other guests -> coordinator     a Bloom filter of their tags
After the last bucket:
    coordinator -> guests   the candidates that passed every filter, or only their number. Never a filter.
"""

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from blindalign.crypto import aes
from blindalign.engines import Ref
from blindalign.errors import PeerError
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Overlap, Receipt
from blindalign.keysets.shards import HI, LO, KeySet, Part, cut, sorted_set
from blindalign.protocols.context import Matcher, Pass, Run, Scope, blaming
from blindalign.protocols.steps import confirmation
from blindalign.protocols.steps.filters import Filters
from blindalign.protocols.steps.lists import hear, receive_number, send_list, send_number
from blindalign.protocols.steps.nesting import PerGroup

_SEALED_BYTES = 32
#: Each sealing key seals one message.
_NONCE = bytes(12)


def set_up(run: Run, prepared: object) -> Matcher:
    """This party's side of the protocol, once the guests have their shared key."""
    return _Coordinator(run) if run.me == run.centre else _Guest(run)


class _Coordinator(Matcher):
    def __init__(self, run: Run) -> None:
        self.run, (first, *others) = run, run.guests
        for other in others:
            run.channel(other).send("shared key", run.channel(first).receive("shared key", _SEALED_BYTES))

    def match(self, pass_: Pass, keys: KeySet | None) -> int:
        engine, smallest, filters = pass_.engine, _smallest(pass_), _filters(pass_)
        span, bound = pass_.span(smallest), pass_.groups[smallest].bound
        pass_.progress.expect(pass_.buckets[smallest].padded)

        def receive_candidates(group: int) -> list[np.ndarray]:
            candidates = pass_.stream(smallest, group * span).receive_array("candidates", (bound, 2))
            return cut(candidates, group * span, span, pass_.bucket_count)

        def filter_receiver(guest: str) -> PerGroup[np.ndarray]:
            span, size = pass_.span(guest), filters[guest].shape.nbytes
            return PerGroup(span, lambda group: pass_.stream(guest, group * span).receive("filter", size))

        candidates_of, filter_of = PerGroup(span, receive_candidates), {g: filter_receiver(g) for g in filters}

        def lane(index: int) -> tuple[Ref[np.ndarray], int]:
            candidates, passed = engine.put(candidates_of(index)[index % span]), None
            for guest, theirs in filters.items():
                passed = engine.submit(blaming, guest, _narrow, candidates, passed, theirs, filter_of[guest](index))
            survivors, count = engine.split(2, _survivors, candidates, passed, spill=True)
            pass_.progress.advance(pass_.buckets[smallest].bound)
            return survivors, engine.get(count)

        survivors, counts = zip(*pass_.each_bucket(lane), strict=True)
        if pass_.options.reveal == "count":
            send_number(pass_, pass_.guests, sum(counts))
        else:
            send_list(pass_, pass_.guests, counts, map(engine.get, survivors))
        return sum(counts)

    def confirm(self, receipt: Receipt) -> None:
        confirmation.relay(self.run, _smallest(self.run))


class _Guest(Matcher):
    def __init__(self, run: Run) -> None:
        self.run, self._shared_key = run, _agree_on_key(run)

    def match(self, pass_: Pass, keys: KeySet | None) -> Overlap | int:
        assert keys
        engine, me, filters = pass_.engine, pass_.me, _filters(pass_)
        tag_key, count = pass_.under(self._shared_key, "tags"), len(keys.shards)
        parts = [Part(keys.size // count, _tagged, (keys.shards.pop(), tag_key)) for _ in range(count)]
        tags = KeySet(sorted_set(engine, parts).shards, keys.size)
        del parts
        filled = pass_.fill(tags)
        kind, task = ("filter", filters[me].build) if me in filters else ("candidates", _candidates)
        pass_.progress.expect(pass_.groups[me].padded)

        def lane(group: int) -> None:
            pass_.stream(pass_.centre, group * pass_.span(me)).send(kind, engine.run(task, filled.groups[group]))
            pass_.progress.advance(pass_.groups[me].bound)

        list(pass_.each(lane, range(len(filled.groups))))
        return receive_number(pass_, pass_.centre) if pass_.options.reveal == "count" else hear(pass_, filled.buckets)

    def confirm(self, receipt: Receipt) -> None:
        # Under a key that the coordinator lacks, since it could search a plain hash.
        if self.run.me == _smallest(self.run):
            confirmation.claim(self.run, [self.run.centre], receipt, self._shared_key)
        else:
            confirmation.check(self.run, self.run.centre, receipt, self._shared_key)


def _smallest(scope: Scope) -> str:
    return min(scope.guests, key=scope.sizes.__getitem__)


def _filters(pass_: Pass) -> dict[str, Filters]:
    """Those of every guest but the smallest."""
    smallest = _smallest(pass_)
    lookups = pass_.groups[smallest].padded
    return {guest: Filters.of(pass_, guest, lookups) for guest in pass_.guests if guest != smallest}


def _agree_on_key(run: Run) -> bytes:
    (first, *others), channel = run.guests, run.channel(run.centre)
    seals = {name: AESGCM(key) for name, key in run.pair_keys("shared key seal").items()}
    if run.me == first:
        for other in others:
            channel.send("shared key", seals[other].encrypt(_NONCE, run.seed("shared key"), None))
        return run.seed("shared key")
    try:
        return seals[first].decrypt(_NONCE, channel.receive("shared key", _SEALED_BYTES).tobytes(), None)
    except InvalidTag:
        raise PeerError(
            f"The shared key from {first} was altered on its way through {run.centre}.",
            f"Check that {run.centre} runs an unmodified blindalign.",
            party=run.centre,
        ) from None


def _tagged(records: np.ndarray, key: bytes) -> np.ndarray:
    tagged, tags = records.copy(), aes.encrypt(key, records[:, :2])
    tagged[:, HI], tagged[:, LO] = tags[:, HI], tags[:, LO]
    return tagged


def _candidates(bucket: Bucket) -> np.ndarray:
    """Sorted, so that the dummies lie among the real tags."""
    return sorting.sort(bucket.digests, LO)


def _narrow(candidates: np.ndarray, passed: np.ndarray | None, filters: Filters, received: np.ndarray) -> np.ndarray:
    """Those that failed earlier are looked up too, so that the time does not show how many are left."""
    found = filters.contains(received, candidates)
    return found if passed is None else found & passed


def _survivors(candidates: np.ndarray, passed: np.ndarray) -> tuple[np.ndarray, int]:
    survivors = sorting.take(candidates, np.flatnonzero(passed))
    return survivors, len(survivors)
