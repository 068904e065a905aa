"""`bloom`: a coordinator that holds no table and no key finds what all its guests have in common.

    first guest -> others   a fresh group key, sealed under their pairwise keys and relayed by the coordinator
Each guest turns its digests into tags under that key. For each bucket of tags:
    smallest guest -> coordinator   its tags, sorted: the candidates
    other guests -> coordinator     a Bloom filter of their tags
After the last bucket:
    coordinator -> guests   the candidates that passed every filter, or only their number. Never a filter.
"""

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.engines import Ref
from blindalign.errors import PeerError
from blindalign.kernels import sorting
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.matches import Overlap
from blindalign.keysets.shards import HI, LO, KeySet, Part, sorted_set
from blindalign.protocols import confirmation
from blindalign.protocols.bucket_filters import Filters
from blindalign.protocols.context import Run, blaming
from blindalign.protocols.lists import hear, receive_number, send_list, send_number

_SEALED_BYTES = 32
#: Each sealing key seals one message.
_NONCE = bytes(12)


def coordinate(run: Run) -> int:
    """The number of common keys."""
    first, *others = run.guests
    for other in others:
        run.channel(other).send("group key", run.channel(first).receive("group key", _SEALED_BYTES))
    smallest, filters = _roles(run)
    engine = run.engine
    run.progress.expect(run.padded(smallest))

    def lane(index: int) -> tuple[Ref[np.ndarray], int]:
        candidates = engine.put(run.stream(smallest, index).receive_array("candidates", (run.bounds[smallest], 2)))
        passed = None
        for guest, theirs in filters.items():
            received = run.stream(guest, index).receive("filter", theirs.shape.nbytes)
            passed = engine.submit(blaming, guest, _narrow, candidates, passed, theirs, received)
        survivors, count = engine.split(2, _survivors, candidates, passed, spill=True)
        run.progress.advance(run.bounds[smallest])
        return survivors, engine.get(count)

    survivors, counts = zip(*run.each_bucket(lane), strict=True)
    if run.options.reveal == "count":
        send_number(run, run.guests, sum(counts))
    else:
        send_list(run, run.guests, counts, map(engine.get, survivors))
    confirmation.relay(run, smallest)
    return sum(counts)


def take_part(run: Run, keys: KeySet) -> Overlap | int:
    engine, group_key = run.engine, _agree_on_key(run)
    smallest, filters = _roles(run)
    tag_key, count = derive(group_key, "tags", size=16), len(keys.shards)
    parts = [Part(keys.size // count, _tagged, (keys.shards.pop(), tag_key)) for _ in range(count)]
    tags = KeySet(sorted_set(engine, parts).shards, keys.size)
    del parts
    buckets = run.fill(tags)
    run.progress.expect(run.padded(run.me))

    def lane(index: int) -> None:
        kind, task = ("candidates", _candidates) if run.me == smallest else ("filter", filters[run.me].build)
        run.stream(run.centre, index).send(kind, engine.run(task, buckets[index]))
        run.progress.advance(run.bounds[run.me])

    list(run.each_bucket(lane))
    result: Overlap | int = receive_number(run, run.centre) if run.options.reveal == "count" else hear(run, buckets)
    # Under a key that the coordinator lacks, since it could search a plain hash.
    confirmation.confirm_through_centre(run, smallest, result, group_key)
    return result


def _roles(run: Run) -> tuple[str, dict[str, Filters]]:
    smallest = min(run.guests, key=run.sizes.__getitem__)
    return smallest, {guest: Filters.of(run, guest, run.padded(smallest)) for guest in run.guests if guest != smallest}


def _agree_on_key(run: Run) -> bytes:
    (first, *others), channel = run.guests, run.channel(run.centre)
    seals = {name: AESGCM(derive(key, "group key seal")) for name, key in run.session.pair_keys.items()}
    if run.me == first:
        for other in others:
            channel.send("group key", seals[other].encrypt(_NONCE, run.seed("group key"), None))
        return run.seed("group key")
    try:
        return seals[first].decrypt(_NONCE, channel.receive("group key", _SEALED_BYTES).tobytes(), None)
    except InvalidTag:
        raise PeerError(f"The group key from {first} was altered on its way through {run.centre}.") from None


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
