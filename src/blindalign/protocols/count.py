"""Two parties learn the size of their overlap by `ecdh`, and neither learns which keys are in it.

Nothing is bucketed by digest, since a count for each bucket would tell about the keys in it.
    guest -> host   all its digests, blinded and sorted by value: an order that owes nothing to the digests'
    host -> guest   all of them under its secret key, sorted by value again, which unties them from the questions
    host -> guest   a Bloom filter of F of its own digests, for each bucket of F values
    guest -> host   the number of its F values that are in the filters
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from blindalign.engines import Ref
from blindalign.errors import PeerError
from blindalign.keysets.buckets import Bucket
from blindalign.keysets.distinct import Distinct, distinct_keys
from blindalign.keysets.shards import KeySet, Part, sorted_set
from blindalign.protocols import confirmation
from blindalign.protocols.bucket_filters import Filters
from blindalign.protocols.context import Run, blaming
from blindalign.protocols.lists import receive_number, recut, send_number, sizes_of
from blindalign.protocols.oprf import schemes
from blindalign.protocols.oprf.blind import CHUNK


def lead(run: Run, keys: KeySet) -> int:
    (guest,), engine = run.guests, run.engine
    key, channel, sizes = schemes.new_key(run.options, run.seed("key")), run.channel(guest), _chunks(run, guest)
    run.progress.expect(run.sizes[guest] + keys.size)
    # First, while the guest is busy blinding.
    buckets = run.fill(_distinct(run, lambda chunk: (key.evaluate, chunk), _digests(run, keys)).keys)
    questions = (channel.receive_array("questions", (size, key.width), np.uint8) for size in sizes)
    for answers in _sorted(run, lambda chunk: (blaming, guest, key.answer, chunk), questions):
        channel.send("answers", answers)
    filters = Filters.of(run, run.me, run.padded(guest))
    for built in run.each(lambda bucket: engine.run(filters.build, bucket), buckets):
        channel.send("filter", built)
    common = receive_number(run, guest)
    confirmation.check(run, guest, common)
    return common


def follow(run: Run, keys: KeySet) -> int:
    host, engine = run.centre, run.engine
    blinder, channel = schemes.meet(run, host), run.channel(host)
    run.progress.expect(2 * keys.size)
    for questions in _sorted(run, lambda chunk: (_blind, blinder, chunk), _digests(run, keys)):
        channel.send("questions", questions)
    answers = (channel.receive_array("answers", (size, blinder.width), np.uint8) for size in _chunks(run, run.me))
    values = _distinct(run, lambda chunk: (blaming, host, blinder.finish, None, None, chunk), answers)
    if values.duplicate_rows:
        raise PeerError(f"{host} gave two equal answers. Ask it to run an unmodified blindalign.")
    filters = Filters.of(run, host, run.padded(run.me))
    pairs = ((bucket, channel.receive("filter", filters.shape.nbytes)) for bucket in run.fill(values.keys))
    common = sum(run.each(lambda pair: engine.run(blaming, host, _count, *pair, filters), pairs))
    send_number(run, [host], common)
    confirmation.claim(run, [host], common)
    return common


def _chunks(run: Run, name: str) -> list[int]:
    return sizes_of(run.sizes[name], CHUNK)


def _digests(run: Run, keys: KeySet) -> Iterator[np.ndarray]:
    return recut((run.engine.get(shard)[:, :2] for shard in keys.shards), _chunks(run, run.me))


Task = Callable[[np.ndarray], tuple[Any, ...]]


def _apply(run: Run, task_for: Task, chunks: Iterator[np.ndarray]) -> list[tuple[Ref[np.ndarray], int, int]]:
    """Each chunk's result, as a block for `distinct_keys`. No row is ever looked up, so all start at position 0."""

    def lane(chunk: np.ndarray) -> tuple[Ref[np.ndarray], int, int]:
        result = run.engine.put(run.engine.run(*task_for(chunk)), spill=True)
        run.progress.advance(len(chunk))
        return result, 0, len(chunk)

    return list(run.each(lane, chunks))


def _distinct(run: Run, task_for: Task, chunks: Iterator[np.ndarray]) -> Distinct:
    return distinct_keys(run.engine, _apply(run, task_for, chunks), keep_last=False)


def _sorted(run: Run, task_for: Task, chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """The resulting points in chunks of the same sizes, sorted across all of them."""
    parts = [Part(count, _as_words, (points,)) for points, _, count in _apply(run, task_for, chunks)]
    return recut(map(run.engine.get, sorted_set(run.engine, parts).shards), [part.count for part in parts])


def _blind(blinder: schemes.Blinder, digests: np.ndarray) -> np.ndarray:
    """The curve's blinder holds its one scalar, and needs no seed."""
    return blinder.blind(digests, b"")[0]


def _as_words(points: np.ndarray) -> np.ndarray:
    return points.view(np.uint64)


def _count(bucket: Bucket, received: np.ndarray, filters: Filters) -> int:
    return int(np.count_nonzero(filters.contains(received, bucket)[: len(bucket.rows)]))
